#pragma once

#include <functional>

#include "language/symbol_graph.h"

namespace senone {

// Gives the plain inventory a variant for each context and place in a word that is common enough to be
// learnt. No tree is grown: a rare one shares the outputs of the next more general unit. `count` returns the
// model of the transcripts under given units.
Units ChooseUnits(Units::Inventory plain, const std::function<SymbolModel(const Units&)>& count);

}  // namespace senone
