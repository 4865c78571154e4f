#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/digest.h"
#include "data/corpus.h"
#include "data/example_store.h"
#include "data/spoken_corpus.h"
#include "data/wild_values.h"
#include "ranks/sharing.h"

namespace senone {

struct TrainingDataOptions {
  DataOptions tables;
  std::string cv_features;                    // If empty, a tenth of the utterances is held out.
  std::string cv_targets;                     // If empty, those of `tables`.
  std::int64_t memory_limit = 0;              // In bytes.
  std::shared_ptr<SpokenCorpus> spoken = {};  // If the targets are transcripts.
  std::string utt2spk = {};  // If given, whole speakers are held out, where there are enough.
};

// All the data of a run, or a rank's share of it. It is read and checked once, before there need be a model.
// A corpus that fits then stays on the device; a larger one is read back from a copy on disk, in whatever
// order an epoch wants.
class TrainingData {
 public:
  struct Set {
    std::vector<int> own;  // Numbers of this rank's utterances.
    std::int64_t own_frames = 0;
    std::int64_t utterances = 0, frames = 0;  // Of all ranks.
  };

  // Dimensions of `shape` that are 0 are taken from the data. The copy on disk goes in `directory`.
  TrainingData(const TrainingDataOptions& options, const DataShape& shape,
               const std::filesystem::path& directory, const Sharing& sharing);

  const DataShape& Shape() const { return shape_; }
  SpokenCorpus* Spoken() const { return spoken_.get(); }  // Null if the targets are frames'.
  const Set& TrainSet() const { return train_; }
  const Set& CvSet() const { return cv_; }
  std::int64_t OwnFramesWithWeight() const { return own_frames_with_weight_; }  // In the training set.
  const std::vector<SkippedUtterance>& Skipped() const { return skipped_; }
  std::string Fingerprint() const { return digest_.Hex(); }

  // Of the training set: FeatureMoments::Summary, and the targets' weighted mass for each output.
  const HostMatrix& Moments() const { return moments_; }
  const std::vector<float>& ClassCounts() const { return class_counts_; }

  // Some of this rank's cross-validation set, as it was read, but without margins.
  const Examples& CvSample() const { return cv_sample_; }

  // Comes before the two below. `preprocessing` is as for StreamToDevice.
  void Place(Device& device, std::span<const Layer> preprocessing);

  // The most frames that a batcher may hold on to.
  int FramesInBudget() const;

  // Those utterances in that order, on the device.
  UtteranceSource Open(std::vector<int> utterances);

 private:
  static constexpr int kNotOwn = -1;

  struct OwnUtterance {
    int number;
    std::int64_t place;  // In its table.
    std::string name;
  };

  std::vector<int> ReadTables(DataOptions tables, const DataShape& expected);
  void HoldOut(std::vector<int> numbers, const std::string& utt2spk);
  void Keep(const Examples& one);
  void AgreeOnShape(const DataOptions& tables, const ExampleReader& reader);
  void SkipWild(const std::string& table, std::vector<OwnUtterance>& own, UtteranceCounts& counts);
  void CheckCounts(const ExampleReader& reader, const UtteranceCounts& own_counts,
                   std::span<const OwnUtterance> own);
  Set SetOf(std::span<const int> numbers) const;
  int StoredDim() const;  // The values that the device holds for each frame.
  ExampleSource InWindows(std::vector<int> utterances) const;
  void Summarize();
  UtteranceSource Streamed(std::vector<int> utterances) const;

  Ranks& ranks_;
  std::int64_t memory_limit_;
  DataShape shape_;
  std::shared_ptr<SpokenCorpus> spoken_;
  bool targets_fix_outputs_ = false;
  std::unique_ptr<ExampleStore> store_;         // Until all of it is on the device.
  std::optional<WildValueFinder> wild_values_;  // As the training features have taught it.
  Device* device_ = nullptr;
  std::span<const Layer> preprocessing_;
  std::vector<Utterance> resident_;
  std::vector<int> lengths_;
  Set train_, cv_;
  std::int64_t own_frames_with_weight_ = 0;
  std::int64_t least_memory_limit_ = 0;  // Of any rank.
  double bytes_per_frame_ = 0;           // As it was read.
  std::vector<SkippedUtterance> skipped_;
  Digest digest_;
  HostMatrix moments_;
  std::vector<float> class_counts_;
  Examples cv_sample_;
};

}  // namespace senone
