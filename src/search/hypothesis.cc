#include "search/hypothesis.h"

namespace senone {

std::vector<TimedPhone> PhonesOf(std::span<const TimedState> states, const HmmTable& hmms) {
  std::vector<TimedPhone> phones;
  for (const auto& [state, begin, end] : states) {
    if (hmms[state].is_blank) continue;
    if (hmms[state].is_first || phones.empty()) phones.push_back({hmms[state].phone, begin, end});
    phones.back().end = end;
  }
  return phones;
}

std::vector<int> OutputsOf(std::span<const TimedState> states, const HmmTable& hmms) {
  std::vector<int> outputs;
  for (const auto& [state, begin, end] : states) {
    outputs.push_back(hmms[state].enter);
    outputs.insert(outputs.end(), end - begin - 1, hmms[state].stay);
  }
  return outputs;
}

}  // namespace senone
