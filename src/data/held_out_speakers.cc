#include "data/held_out_speakers.h"

#include <algorithm>
#include <map>
#include <vector>

#include "base/log.h"
#include "base/random.h"
#include "io/text_table.h"

namespace senone {

std::set<std::string> UtterancesOfHeldOutSpeakers(const std::string& utt2spk) {
  constexpr std::size_t kFewestSpeakers = 8, kInverseOfLeastShare = 30, kInverseOfMostShare = 7;
  const TextTable table(utt2spk);
  std::map<std::string, std::vector<std::string>> by_speaker;
  for (const TextLine& line : table.Lines()) {
    if (line.rest.empty()) Fail("{}: the line names no speaker", table.Where(line.key));
    by_speaker[line.rest].push_back(line.key);
  }
  std::set<std::string> held_out;
  if (by_speaker.size() < kFewestSpeakers) return held_out;
  std::vector<std::vector<std::string>> speakers;
  speakers.reserve(by_speaker.size());
  for (auto& [speaker, keys] : by_speaker) speakers.push_back(std::move(keys));
  std::ranges::shuffle(speakers, SeededRandom(0, RandomUse::kHeldOutSet));
  for (const std::vector<std::string>& keys : speakers) {
    if (held_out.size() * kInverseOfLeastShare >= table.Lines().size()) break;
    if ((held_out.size() + keys.size()) * kInverseOfMostShare <= table.Lines().size())
      held_out.insert(keys.begin(), keys.end());
  }
  return held_out;
}

}  // namespace senone
