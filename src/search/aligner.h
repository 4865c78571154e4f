// Forced alignment: the search over the grammar of one transcript.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/host_matrix.h"
#include "search/search.h"
#include "search/speller.h"

namespace senone {

struct Alignment {
  SearchGraph graph;  // It names the path's words and states.
  Hypothesis path;
  // The share of a frame's outputs that score above the path's, on average. It does not depend on the scores'
  // scale, and would be a half for a path that ignored them.
  double misfit;

  bool FitsPoorly() const { return misfit > 0.1; }
};

// Threads may share it. A word that the speller cannot spell is an Error.
class Aligner {
 public:
  // The speller must outlive it.
  explicit Aligner(const Speller& speller) : speller_(speller), hmms_(speller.GetUnits()) {}

  const HmmTable& Hmms() const { return hmms_; }

  // Over all pronunciations and optional silences. There is none if the transcript does not fit: the frames
  // are too few, or so unlike it that no path that survives pruning reaches its end.
  std::optional<Alignment> Align(std::span<const std::string> words, const HostMatrix& log_likelihoods) const;

  // The same, for scores that are too many to hold. Each call of `score` hands over all `frames` rows, in
  // pieces.
  using TakeScores = std::function<void(const HostMatrix&)>;
  using Scores = std::function<void(const TakeScores&)>;
  std::optional<Alignment> Align(std::span<const std::string> words, int frames, const Scores& score) const;

  // An output for each frame, or none if the frames are too few. They are shared out equally among the
  // states, with silence at both ends if there is room.
  std::vector<int> FlatStart(std::span<const std::string> words, int frames) const;

 private:
  std::vector<std::vector<Spelling>> SpellAll(const Vocabulary& vocabulary) const;

  const Speller& speller_;
  HmmTable hmms_;
};

}  // namespace senone
