#include "train/run/training_data.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/log.h"
#include "io/feature_moments.h"
#include "io/read_again.h"

namespace senone {
namespace {

void CheckTablesOfBothSets(const TrainingDataOptions& options) {
  constexpr std::string_view kWhy = "it is read again for --cv-features";
  const DataOptions& tables = options.tables;
  for (const std::string& table :
       {options.cv_targets.empty() ? tables.targets : "", tables.frame_weights, tables.utterance_weights}) {
    if (!table.empty()) RequireReadableAgain(TableSpecifier::ForReading(table).name, kWhy);
  }
  if (!tables.label_map.empty()) RequireReadableAgain(tables.label_map, kWhy);
}

}  // namespace

// While a corpus moves to the device it is in memory twice, so half the limit is the most that may.
TrainingData::TrainingData(const TrainingDataOptions& options, const DataShape& shape,
                           const std::filesystem::path& directory)
    : memory_limit_(options.memory_limit),
      shape_(shape),
      store_(std::make_unique<ExampleStore>(options.memory_limit / 2, directory)) {
  if (!options.cv_features.empty()) CheckTablesOfBothSets(options);
  train_ = ReadTables(options.tables, shape);
  if (!options.cv_features.empty()) {
    DataOptions tables = options.tables;
    tables.features = options.cv_features;
    if (!options.cv_targets.empty()) tables.targets = options.cv_targets;
    DataShape expected = shape;
    expected.feature_dim = shape_.feature_dim;
    cv_ = ReadTables(tables, expected);
  } else {
    if (train_.size() < 2) Fail("one utterance cannot both train and cross-validate; give --cv-features");
    // The same set for every seed, so that runs can be compared.
    std::ranges::shuffle(train_, SeededRandom(0, RandomUse::kHeldOutSet));
    cv_.assign(train_.end() - std::max<std::ptrdiff_t>(std::ssize(train_) / 10, 1), train_.end());
    train_.resize(train_.size() - cv_.size());
    Log("Holding out {} of them for cross-validation", cv_.size());
  }
  digest_.Add(cv_);
  bytes_per_frame_ =
      static_cast<double>(store_->Bytes()) / static_cast<double>(FramesIn(train_) + FramesIn(cv_));
  if (!store_->IsInMemory())
    Log("The corpus takes {:.1f} MB, over half of --memory-limit, so it is streamed from a copy on disk",
        static_cast<double>(store_->Bytes()) / (1 << 20));
  Summarize();
}

std::vector<int> TrainingData::ReadTables(DataOptions tables, const DataShape& expected) {
  tables.each_key_once = true;
  ExampleReader reader(tables, expected);
  std::vector<int> numbers;
  // One at a time, so that the fingerprint does not depend on any window's size.
  for (Examples one = reader.Read(1); !one.lengths.empty(); one = reader.Read(1)) {
    numbers.push_back(store_->Size());
    lengths_.push_back(one.lengths[0]);
    store_->Add(one);
    digest_.Add(one.features.values);
    digest_.Add(one.weights);
    digest_.Add(one.targets.ends);
    digest_.Add(one.targets.targets);
    shape_.feature_dim = one.features.cols;
    for (const Target& target : one.targets.targets)
      shape_.num_outputs = std::max(shape_.num_outputs, target.id + 1);
  }
  if (reader.Targets().dense || !reader.Targets().labels.empty())
    shape_.num_outputs = reader.Shape().num_outputs;
  const UtteranceCounts& counts = reader.Counts();
  if (std::ssize(counts.skipped) > counts.used) {
    Fail(
        "most utterances of {} were skipped: {} have no targets in {}, {} have other faults, and only {} are "
        "left. For "
        "example {}: {}. To train on the rest, list only those in an scp",
        tables.features, counts.without_targets, tables.targets, counts.with_other_errors, counts.used,
        counts.skipped[0].key, counts.skipped[0].reason);
  }
  skipped_.insert(skipped_.end(), counts.skipped.begin(), counts.skipped.end());
  Log("Read {} utterances ({} frames); skipped {} with no targets and {} with other faults", counts.used,
      FramesIn(numbers), counts.without_targets, counts.with_other_errors);
  return numbers;
}

void TrainingData::Summarize() {
  FeatureMoments moments;
  std::vector<double> counts(shape_.num_outputs, 0.5);  // As Kaldi's analyze-counts starts them.
  for (const int number : train_) {
    Examples one = store_->Read({&number, 1});
    one.RemoveMargins();
    moments.Add(one.features);
    for (int t = 0; t < one.features.rows; ++t) {
      for (const Target& target : one.targets.Frame(t)) counts[target.id] += one.weights[t] * target.mass;
    }
  }
  moments_ = moments.Summary();
  class_counts_.assign(counts.begin(), counts.end());
  cv_sample_ = InWindows(cv_)();
  cv_sample_.RemoveMargins();
}

std::int64_t TrainingData::FramesIn(const std::vector<int>& utterances) const {
  return std::transform_reduce(utterances.begin(), utterances.end(), std::int64_t{0}, std::plus(),
                               [&](int number) { return lengths_[number]; });
}

// A batcher may hold two buffers' frames, and windows are on their way and in use besides.
int TrainingData::FramesInBudget() const {
  return static_cast<int>(
      Clamp(static_cast<double>(memory_limit_) / 4 / (bytes_per_frame_ + 2 * sizeof(FrameRef)), 1.0, 1e9));
}

ExampleSource TrainingData::InWindows(std::vector<int> utterances) const {
  return [this, utterances = std::move(utterances), next = std::size_t{0}]() mutable {
    const std::size_t first = next;
    for (int wanted = Clamp(FramesInBudget() / 4, 1, kWindowFrames); wanted > 0 && next < utterances.size();)
      wanted -= lengths_[utterances[next++]];
    return store_->Read(std::span(utterances).subspan(first, next - first));
  };
}

UtteranceSource TrainingData::Open(const Job& job, std::vector<int> utterances) {
  // The first part of a feature transform may make the features larger.
  const auto bytes_on_device =
      static_cast<std::int64_t>((FramesIn(train_) + FramesIn(cv_)) * job.StoredDim() * sizeof(float));
  if (store_ && (!store_->IsInMemory() || bytes_on_device > memory_limit_ / 2))
    return job.OpenCorpus(InWindows(std::move(utterances)));
  if (store_) {
    std::vector<int> all(lengths_.size());
    std::iota(all.begin(), all.end(), 0);
    resident_ = AllOf(job.OpenCorpus(InWindows(std::move(all))));
    store_.reset();
  }
  std::vector<Utterance> chosen;
  chosen.reserve(utterances.size());
  for (const int number : utterances) chosen.push_back(resident_[number]);
  return [chosen = std::move(chosen)]() mutable { return std::exchange(chosen, {}); };
}

}  // namespace senone
