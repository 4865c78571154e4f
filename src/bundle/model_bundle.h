// A network with all that belongs to it. Every program, and the library, gets its model from here.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "audio/front_end.h"
#include "io/htk/options.h"
#include "language/lexicon.h"
#include "language/ngrams.h"
#include "language/units.h"
#include "model/model.h"

namespace senone {

// What a program's options say about the model that its argument names.
struct BundleRequest {
  std::string feature_transform = {};  // These two stand in for a run's own.
  std::string class_counts = {};
  bool wants_run_counts = false;           // A run's counts are read only if they are wanted.
  std::optional<int> prototype_seed = {};  // If given, a prototype is initialised rather than refused.
};

// A run's directory, nnet-train's or Kaldi's, gives all of its parts (see run_files.h). A model file gives
// the network, and the request the rest. If that file is a run's final.nnet, it also gives what tells how the
// network was trained: the counts and the options. Parts that are not known are empty.
struct ModelBundle {
  Model network;
  Model transform;
  std::vector<float> class_counts;
  HostMatrix feature_moments;  // Of what the transform took in training, as FeatureMoments::Summary has them.
  HtkOptions htk;
  std::optional<FrontEnd> front_end;  // If it was trained on audio.
  std::optional<Units> units;         // If it was trained on transcripts.
  Lexicon lexicon;  // For writing. Few programs need a run's, so reading leaves that to LexiconOfRun.
  std::optional<Ngrams> ngrams;                         // Of the transcripts; for writing too.
  std::map<std::string, std::string> training_options;  // By name, such as "--optimizer".

  // Where they came from.
  std::string network_name, transform_name, counts_name;
  std::optional<std::filesystem::path> run;
  bool is_whole_run = false;

  // As the files are, for a program that shows or edits the network.
  static ModelBundle Read(const std::string& model_or_directory, const BundleRequest& request = {});

  // For a program that runs the network: Read, and fails unless there is one that CheckTransform accepts.
  static ModelBundle Load(const std::string& model_or_directory, const BundleRequest& request = {});

  // Fails if the transform does not give what the network takes, or if a run's transform was forgotten.
  void CheckTransform() const;

  // The options to read that table of features with: those given, or else the run's.
  HtkOptions HtkOptionsFor(const std::string& features, const HtkOptions& given) const;

  Lexicon LexiconOfRun() const;  // Empty if it has none.
  std::optional<Ngrams> NgramsOfRun() const;

  // The transform, frozen, and then the network: one model that needs no other file.
  Model AsOneModel() &&;

  // The network goes last, so that it marks a directory that is complete.
  void Write(const std::filesystem::path& directory) const;
};

}  // namespace senone
