// What training on transcripts keeps of each utterance, besides its features and its graph.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/augmenter.h"
#include "data/corpus.h"
#include "language/transcripts.h"
#include "nnet/graph_criterion.h"
#include "nnet/utterance_stage.h"

namespace senone {

// How well an utterance's transcript fitted when it was last scored.
struct Fit {
  std::string key;
  double loss = 0;  // For each output frame.
  int edits = 0, phones = 0;
};

class SpokenCorpus {
 public:
  // `acoustics` is absent unless the features are the front end's.
  SpokenCorpus(Transcripts transcripts, std::optional<Acoustics> acoustics, const AugmentOptions& augment)
      : transcripts_(std::move(transcripts)), acoustics_(std::move(acoustics)), augment_(augment) {}

  const Transcripts& GetTranscripts() const { return transcripts_; }
  const std::optional<Acoustics>& GetAcoustics() const { return acoustics_; }

  // Utterances are numbered as they come, from 0.
  void Note(const std::string& key, const Examples& one);

  // Its judge keeps each utterance's Fit here.
  GraphObjective Objective();
  BandLayout Bands(const HostMatrix& moments) const;

  // For a source that gives `count` utterances, over which the harshness rises evenly; see Augmenter.
  struct Draws {
    Random random;
    std::size_t count;
    float first_harshness, last_harshness;
  };
  UtteranceSource Distorted(Device& device, UtteranceSource source, const Draws& draws);

  const Fit& FitOf(int number) const { return fits_[number]; }

 private:
  Transcripts transcripts_;
  std::optional<Acoustics> acoustics_;
  AugmentOptions augment_;
  std::optional<Augmenter> augmenter_;
  int bands_ = 0;
  std::vector<Augmenter::Source> sources_;
  std::vector<Fit> fits_;
};

}  // namespace senone
