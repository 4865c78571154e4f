#include "search/hmm_table.h"

#include <map>

namespace senone {

HmmTable::HmmTable(const Units& units)
    : num_outputs_(units.NumOutputs()),
      num_symbols_(units.NumSymbols()),
      pauses_between_words_(units.PausesBetweenWords()),
      repeats_pauses_(units.RepeatsPauses()) {
  std::map<int, int> first_states;  // An HMM is known by its first output.
  for (int context = 0; context < units.NumContexts(); ++context) {
    for (int symbol = 0; symbol < units.NumSymbols(); ++symbol) {
      const std::vector<HmmState> hmm = units.States(context, symbol);
      const int output = hmm.front().enter, phone = units.PhoneOf(symbol);
      const auto [first, is_new] = first_states.try_emplace(output, states_.size());
      entries_.push_back({first->second, output});
      if (!is_new) continue;
      for (const HmmState& state : hmm) {
        states_.push_back({.enter = state.enter,
                           .stay = state.stay,
                           .barred = state.exits_to_same ? kNoOutput : output,
                           .context = units.ContextAfter(symbol),
                           .phone = phone,
                           .is_first = &state == &hmm.front(),
                           .is_last = &state == &hmm.back(),
                           .exits = state.exits,
                           .is_blank = units.PhoneOfOutput(state.stay) != phone});
      }
    }
  }
}

}  // namespace senone
