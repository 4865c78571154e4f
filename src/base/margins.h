#pragma once

namespace senone {

// Frames that stand before and after an utterance only as context for the feature transform, as TNet's
// STARTFRMEXT and ENDFRMEXT ask. They have no targets and no outputs. An empty utterance has none.
struct Margins {
  int before = 0;
  int after = 0;

  int Total() const { return before + after; }
};

}  // namespace senone
