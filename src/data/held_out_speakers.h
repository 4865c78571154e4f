#pragma once

#include <set>
#include <string>

namespace senone {

// The keys of all utterances of a few speakers, who have a thirtieth of the utterances or somewhat more. They
// are the same for every seed. Empty if there are too few speakers to spare any.
std::set<std::string> UtterancesOfHeldOutSpeakers(const std::string& utt2spk);

}  // namespace senone
