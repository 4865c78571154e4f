#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "audio/front_end.h"
#include "data/examples.h"
#include "io/feature_prefetcher.h"
#include "io/table_lookup.h"
#include "io/table_reader.h"
#include "io/target_table.h"
#include "nnet/loss.h"

namespace senone {

class Transcripts;

struct DataOptions {
  std::string features;
  std::string targets;
  TargetFormat target_format = TargetFormat::kPosterior;
  std::string frame_weights;
  std::string utterance_weights;
  int length_tolerance = 5;    // Lengths that differ by less are cut to the shortest.
  int longest_utterance = 0;   // Longer ones are skipped; 0 for no limit.
  bool each_key_once = false;  // Then targets and weights are forgotten once they are used.
  bool may_skip = true;        // Else an utterance that cannot be used is an Error.
  std::string label_map = {};
  HtkOptions htk = {};
  std::optional<FrontEnd> front_end = {};  // With one, `features` may name audio.
  int audio_threads = 1;
  const Transcripts* transcripts = nullptr;  // If given, they are the targets, and `targets` only names them.
};

// What the model expects of the data. With no model yet, a dimension is 0.
struct DataShape {
  int feature_dim;
  int num_outputs;
  Objective objective;
  std::vector<Task> tasks = {};  // If there are any, they stand in for the objective.
  bool one_label = false;  // For the whole utterance. It becomes the last frame's, and the others weigh 0.
  int stride = 1;

  Objective ObjectiveOf(int output) const {
    for (const Task& task : tasks) {
      if (output < task.dim) return task.objective;
      output -= task.dim;
    }
    return objective;
  }
};

struct SkippedUtterance {
  std::string key, reason;
};

struct UtteranceCounts {
  int used = 0;
  int without_targets = 0;
  int with_other_errors = 0;
  std::vector<SkippedUtterance> skipped;
};

// Joins features with their targets and weights, and checks them. What is missing or of another length is
// skipped with a warning; what is wrong is an Error that names the file and the utterance.
class ExampleReader {
 public:
  ExampleReader(const DataOptions& options, DataShape shape);
  // With tables that are open already, in place of those that the options name.
  ExampleReader(std::unique_ptr<TableReader> features, std::shared_ptr<TargetTable> targets,
                const DataOptions& options, DataShape shape);

  // Whole utterances, until there are at least that many frames. None at the end, by which time every table
  // has been checked to its end.
  Examples Read(int frames);

  // For one of several readers of the same tables: see TableReader::KeepOnly and TableLookup::ExpectOnly. The
  // caller then judges whether there were enough utterances.
  void KeepOnly(TableReader::Filter wanted, const KeyTest& may_be_wanted);

  const DataShape& Shape() const { return shape_; }  // With what it has learned from the data.
  const TargetTable::Traits& Targets() const { return targets_->GetTraits(); }
  const UtteranceCounts& Counts() const { return counts_; }
  const UtteranceId& LastUsed() const { return last_used_; }  // The last that Read gave.

  // At the end: the entries of the features' table that could not be read, and that it excused.
  std::vector<SkippedUtterance> PassedOver() const;

  // At the end: fails if, by those counts, there is no utterance to use.
  void RequireAny(const UtteranceCounts& counts) const;
  void RequireMost(const UtteranceCounts& counts) const;  // Also if more were skipped than used.

 private:
  void NoteKey(const UtteranceId& utterance);
  void Append(const FeaturePrefetcher::Entry& entry, Examples& examples);
  void AppendTranscribed(const FeaturePrefetcher::Entry& entry, const float* weight, Examples& examples);
  void Skip(const std::string& name, int& count, const std::string& reason);
  void AppendAllTargets(const Posterior& targets, int frames, Examples& examples);
  void AppendOneLabel(const Posterior& label, int frames, Examples& examples);
  bool AppendHardLabels(const Posterior& labels, int frames, Posterior& to) const;
  void AppendTargets(std::span<const Target> frame, Posterior& to);
  void Forget(const UtteranceId& utterance);
  void Finish();

  DataOptions options_;
  DataShape shape_;
  std::unique_ptr<TableReader> features_;
  std::shared_ptr<TargetTable> targets_;
  std::optional<TableLookup<std::vector<float>>> frame_weights_;
  std::optional<TableLookup<float>> utterance_weights_;
  FeaturePrefetcher prefetcher_{*features_};
  UtteranceCounts counts_;
  std::string first_key_;
  UtteranceId last_used_;
  std::unordered_set<std::string> keys_;
  bool finished_ = false;
};

}  // namespace senone
