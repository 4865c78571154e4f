#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/digest.h"
#include "train/epoch.h"
#include "train/job.h"
#include "train/run/example_store.h"

namespace senone {

struct TrainingDataOptions {
  DataOptions tables;
  std::string cv_features;        // If empty, a tenth of the utterances is held out.
  std::string cv_targets;         // If empty, those of `tables`.
  std::int64_t memory_limit = 0;  // In bytes.
};

// All the data of a run. It is read and checked once, before there need be a model. A corpus that fits then
// stays on the device; a larger one is read back from a copy on disk, in whatever order an epoch wants.
class TrainingData {
 public:
  // Dimensions of `shape` that are 0 are taken from the data.
  TrainingData(const TrainingDataOptions& options, const DataShape& shape,
               const std::filesystem::path& directory);

  const DataShape& Shape() const { return shape_; }
  const std::vector<int>& TrainSet() const { return train_; }  // Numbers of utterances.
  const std::vector<int>& CvSet() const { return cv_; }
  std::int64_t FramesIn(const std::vector<int>& utterances) const;
  const std::vector<SkippedUtterance>& Skipped() const { return skipped_; }
  std::string Fingerprint() const { return digest_.Hex(); }

  // Of the training set: FeatureMoments::Summary, and the targets' weighted mass for each output.
  const HostMatrix& Moments() const { return moments_; }
  const std::vector<float>& ClassCounts() const { return class_counts_; }

  // Some of the cross-validation set, as it was read, but without margins.
  const Examples& CvSample() const { return cv_sample_; }

  // The most frames that a batcher may hold on to.
  int FramesInBudget() const;

  // Those utterances in that order, on the job's device. Every call must give the same job.
  UtteranceSource Open(const Job& job, std::vector<int> utterances);

 private:
  std::vector<int> ReadTables(DataOptions tables, const DataShape& expected);
  ExampleSource InWindows(std::vector<int> utterances) const;
  void Summarize();

  std::int64_t memory_limit_;
  DataShape shape_;
  std::unique_ptr<ExampleStore> store_;  // Until all of it is on the device.
  std::vector<Utterance> resident_;
  std::vector<int> lengths_, train_, cv_;
  double bytes_per_frame_ = 1;
  std::vector<SkippedUtterance> skipped_;
  Digest digest_;
  HostMatrix moments_;
  std::vector<float> class_counts_;
  Examples cv_sample_;
};

}  // namespace senone
