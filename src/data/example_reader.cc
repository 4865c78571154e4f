#include "data/example_reader.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "audio/audio_features.h"
#include "io/features.h"
#include "language/transcripts.h"

namespace senone {
namespace {

void CheckWeights(std::span<const float> weights) {
  if (!AllFinite(weights) || std::ranges::min(weights) < 0) Fail("a weight is negative, NaN or infinite");
}

// Sorts the targets from `first` on, and sums those of one id.
void MergeEqualIds(std::vector<Target>& all, std::ptrdiff_t first) {
  std::ranges::stable_sort(all.begin() + first, all.end(), {}, &Target::id);
  auto kept = all.begin() + first;
  for (auto next = kept + 1; next != all.end(); ++next) {
    if (next->id == kept->id) {
      kept->mass += next->mass;
    } else {
      *++kept = *next;
    }
  }
  all.erase(kept + 1, all.end());
}

// A weight that is absent counts as 1.
void AppendWeights(const std::vector<float>* weights, const float* scale, int frames,
                   std::vector<float>& to) {
  to.insert(to.end(), frames, scale != nullptr ? *scale : 1);
  if (weights != nullptr)
    std::transform(to.end() - frames, to.end(), weights->begin(), to.end() - frames, std::multiplies());
}

// If the utterance is cut short, the frames that follow make its second margin.
void AppendFeatures(const HostMatrix& features, int frames, Examples& examples) {
  const int rows = frames + examples.margins.Total();
  std::vector<float>& values = examples.features.values;
  values.insert(values.end(), features.values.begin(),
                features.values.begin() + std::ptrdiff_t{rows} * features.cols);
  examples.features.rows += rows;
  examples.features.cols = features.cols;
  examples.lengths.push_back(frames);
}

}  // namespace

ExampleReader::ExampleReader(const DataOptions& options, DataShape shape)
    : ExampleReader{OpenFeatures(options.features, options.htk, options.front_end, options.audio_threads),
                    options.transcripts != nullptr
                        ? TargetTable::Blank()
                        : TargetTable::Open(options.targets, options.target_format, options.label_map,
                                            {{}, options.htk.label_extension}),
                    options, std::move(shape)} {}

ExampleReader::ExampleReader(std::unique_ptr<TableReader> features, std::shared_ptr<TargetTable> targets,
                             const DataOptions& options, DataShape shape)
    : options_(options),
      shape_(std::move(shape)),
      features_(std::move(features)),
      targets_(std::move(targets)) {
  if (const auto labels = static_cast<int>(Targets().labels.size()); labels > 0) {
    if (shape_.num_outputs != 0 && shape_.num_outputs != labels)
      Fail("the label map has {} names, but the model has {} outputs", labels, shape_.num_outputs);
    shape_.num_outputs = labels;
  }
  if (Targets().by_logical_name && options.frame_weights.empty() && options.utterance_weights.empty())
    features_->LetKeysClash();
  if (!options.frame_weights.empty()) frame_weights_.emplace(options.frame_weights, &ValueReader::Vector);
  if (!options.utterance_weights.empty())
    utterance_weights_.emplace(options.utterance_weights, &ValueReader::Float);
}

Examples ExampleReader::Read(int frames) {
  Examples examples{{0, shape_.feature_dim, {}}, {}, {}, {}, options_.htk.margins};
  examples.features.values.reserve(static_cast<std::size_t>(frames + frames / 8) * shape_.feature_dim);
  while (!finished_ && examples.features.rows < frames) {
    if (const FeaturePrefetcher::Entry* entry = prefetcher_.Next()) {
      if (!features_->IsFiltered()) NoteKey(entry->id);
      Append(*entry, examples);
      if (options_.each_key_once) Forget(entry->id);
    } else {
      Finish();
    }
  }
  return examples;
}

void ExampleReader::KeepOnly(TableReader::Filter wanted, const KeyTest& may_be_wanted) {
  targets_->ExpectOnly(may_be_wanted);
  if (frame_weights_) frame_weights_->ExpectOnly(may_be_wanted);
  features_->KeepOnly([this, wanted = std::move(wanted)](const UtteranceId& utterance) {
    NoteKey(utterance);
    if (wanted(utterance)) return true;
    Forget(utterance);
    return false;
  });
}

void ExampleReader::NoteKey(const UtteranceId& utterance) {
  if (first_key_.empty()) first_key_ = utterance.key;
  if (options_.each_key_once && !keys_.insert(utterance.Name()).second)
    Fail("{}: the key occurs twice", features_->Where(utterance.Name()));
}

void ExampleReader::Forget(const UtteranceId& utterance) {
  targets_->Forget(utterance);
  if (frame_weights_) frame_weights_->Forget(utterance.key);
}

void ExampleReader::Skip(const std::string& name, int& count, const std::string& reason) {
  if (!options_.may_skip) Fail("{}: {}", features_->Where(name), reason);
  Warn("{}: skipped, {}", features_->Where(name), reason);
  ++count;
  counts_.skipped.push_back({name, reason});
}

void ExampleReader::Append(const FeaturePrefetcher::Entry& entry, Examples& examples) {
  const UtteranceId& utterance = entry.id;
  const HostMatrix& features = entry.features;
  const std::string &key = utterance.key, &name = utterance.Name();
  const int rows = std::max(features.rows - options_.htk.margins.Total(), 0);
  const Posterior* targets = targets_->Find(utterance, rows);
  if (targets == nullptr || (options_.transcripts != nullptr && !options_.transcripts->Has(key)))
    return Skip(name, counts_.without_targets,
                options_.may_skip ? "missing targets" : Targets().name + " has no entry for it");
  const std::vector<float>* weights = frame_weights_ ? frame_weights_->Find(key) : nullptr;
  if (frame_weights_ && weights == nullptr)
    return Skip(name, counts_.with_other_errors, "missing frame weights");
  const float* scale = utterance_weights_ ? utterance_weights_->Find(key) : nullptr;
  if (utterance_weights_ && scale == nullptr)
    return Skip(name, counts_.with_other_errors, "missing utterance weight");
  if (shape_.feature_dim == 0 && features.rows > 0) shape_.feature_dim = std::max(features.cols, 1);
  WithContext(features_->Where(name), [&] { CheckFeatures(features, shape_.feature_dim, entry.is_finite); });
  if (options_.transcripts != nullptr) return AppendTranscribed(entry, scale, examples);

  const int num_weights = weights != nullptr ? static_cast<int>(weights->size()) : rows;
  const auto [frames, longest] =
      std::minmax({rows, shape_.one_label ? rows : targets->NumFrames(), num_weights});
  if (longest - frames >= std::max(options_.length_tolerance, 1)) {
    return Skip(name, counts_.with_other_errors,
                fmt::format("length mismatch: {} frames, {} targets{}", rows, targets->NumFrames(),
                            weights != nullptr ? fmt::format(", {} weights", num_weights) : ""));
  }
  if (frames == 0) return Skip(name, counts_.with_other_errors, "it has no frames");
  if (options_.longest_utterance > 0 && frames > options_.longest_utterance) {
    return Skip(name, counts_.with_other_errors,
                fmt::format("its {} frames are more than --max-frames", frames));
  }

  if (frame_weights_) WithContext(frame_weights_->Where(key), [&] { CheckWeights(*weights); });
  if (utterance_weights_) WithContext(utterance_weights_->Where(key), [&] { CheckWeights({scale, 1}); });
  AppendWeights(weights, scale, frames, examples.weights);
  WithContext(targets_->Where(utterance),
              [&, count = frames] { AppendAllTargets(*targets, count, examples); });
  AppendFeatures(features, frames, examples);
  ++counts_.used;
  last_used_ = utterance;
  LogDetail("{}: {} frames{}", features_->Where(name), frames,
            frames < longest ? fmt::format(", cut from {} within --length-tolerance", longest) : "");
}

void ExampleReader::AppendTranscribed(const FeaturePrefetcher::Entry& entry, const float* weight,
                                      Examples& examples) {
  constexpr std::int64_t kMostCells = 1 << 28;  // The sweeps keep 12 bytes for each state in each frame.
  const std::string &key = entry.id.key, &name = entry.id.Name();
  const int frames = entry.features.rows;
  Transcripts::Numerator numerator = options_.transcripts->NumeratorOf(key);
  const int fewest_frames = (numerator.fewest_frames - 1) * shape_.stride + 1;
  if (frames < fewest_frames) {
    return Skip(name, counts_.with_other_errors,
                fmt::format("its transcript needs at least {} frames, but it has {}", fewest_frames, frames));
  }
  if (std::int64_t{numerator.states} * (frames / shape_.stride) > kMostCells) {
    return Skip(
        name, counts_.with_other_errors,
        fmt::format(
            "its {} frames and their transcript are too long to train on at once; cut it into segments",
            frames));
  }
  if (utterance_weights_) WithContext(utterance_weights_->Where(key), [&] { CheckWeights({weight, 1}); });
  AppendWeights(nullptr, weight, frames, examples.weights);
  examples.targets.ends.resize(examples.weights.size());
  examples.graphs.push_back(std::move(numerator.graph));
  examples.fewest_frames.push_back(fewest_frames);
  AppendFeatures(entry.features, frames, examples);
  ++counts_.used;
  last_used_ = entry.id;
}

void ExampleReader::AppendAllTargets(const Posterior& targets, int frames, Examples& examples) {
  if (shape_.one_label) return AppendOneLabel(targets, frames, examples);
  if (AppendHardLabels(targets, frames, examples.targets)) return;
  int t = 0;
  try {
    for (; t < frames; ++t) AppendTargets(targets.Frame(t), examples.targets);
  } catch (const Error& error) {
    Fail("{}, at frame {} (counting from 0)", error.what(), t);
  }
}

// An alignment that has the same label on every frame, as an MLF gives it, will do too.
void ExampleReader::AppendOneLabel(const Posterior& label, int frames, Examples& examples) {
  const auto same = [](Target a, Target b) { return a.id == b.id && a.mass == b.mass; };
  if (label.NumFrames() == 0) Fail("it has no label");
  for (int t = 1; t < label.NumFrames(); ++t) {
    if (!std::ranges::equal(label.Frame(t), label.Frame(0), same))
      Fail("the model gives one output for the whole utterance, but frames 0 and {} have different labels",
           t);
  }
  for (int t = 1; t < frames; ++t) examples.targets.EndFrame();
  AppendTargets(label.Frame(0), examples.targets);
  std::fill(examples.weights.end() - frames, examples.weights.end() - 1, 0.0F);
}

// The usual case, for a whole utterance at once. Returns false, having done nothing, unless each frame has
// one valid target of mass 1.
bool ExampleReader::AppendHardLabels(const Posterior& labels, int frames, Posterior& to) const {
  if (Targets().dense || std::ssize(labels.targets) < frames) return false;
  int faults = 0;
  for (int t = 0; t < frames; ++t) {
    const auto [id, mass] = labels.targets[t];
    faults +=
        static_cast<int>((labels.ends[t] != t + 1) | (id < 0) | (id >= shape_.num_outputs) | (mass != 1));
  }
  if (faults > 0) return false;
  to.ends.resize(to.ends.size() + frames);
  std::iota(to.ends.end() - frames, to.ends.end(), static_cast<int>(to.targets.size()) + 1);
  to.targets.insert(to.targets.end(), labels.targets.begin(), labels.targets.begin() + frames);
  return true;
}

// Leaves the frame's targets as the losses want them: sorted, each id once, and for xent without zeros.
void ExampleReader::AppendTargets(std::span<const Target> frame, Posterior& to) {
  if (shape_.num_outputs == 0)
    shape_.num_outputs = Targets().dense ? static_cast<int>(frame.size()) : kLargestDim;
  if (Targets().dense && std::ssize(frame) != shape_.num_outputs) {
    Fail("the targets have dimension {}, but the model gives {}", frame.size(), shape_.num_outputs);
  }
  std::vector<Target>& all = to.targets;
  const std::ptrdiff_t first = std::ssize(all);
  for (const Target& target : frame) {
    if (target.id < 0 || target.id >= shape_.num_outputs) {
      Fail("the label {} is out of range: the model has {} outputs, numbered from 0{}", target.id,
           shape_.num_outputs, target.id < 0 ? "" : " (transition-ids need ali-to-pdf)");
    }
    const bool xent = shape_.ObjectiveOf(target.id) == Objective::kXent;
    if (!std::isfinite(target.mass) || (xent && target.mass < 0))
      Fail("the label {} has the mass {}", target.id, target.mass);
    if (!xent || target.mass > 0) all.push_back(target);
  }
  if (std::ssize(all) - first > 1) MergeEqualIds(all, first);
  to.EndFrame();
}

void ExampleReader::Finish() {
  finished_ = true;
  features_->Finish();
  targets_->Finish();
  if (frame_weights_) frame_weights_->Finish();
  if (utterance_weights_) utterance_weights_->Finish();
  if (!features_->IsFiltered()) RequireAny(counts_);
}

std::vector<SkippedUtterance> ExampleReader::PassedOver() const {
  std::vector<SkippedUtterance> entries;
  for (const auto& [key, reason] : features_->Skipped())
    entries.push_back({key.empty() ? features_->Name() : key, reason});
  return entries;
}

void ExampleReader::RequireAny(const UtteranceCounts& counts) const {
  if (first_key_.empty()) Fail("{} holds no utterances", features_->Name());
  if (counts.used > 0) return;
  const std::string without_targets =
      counts.without_targets == 0
          ? ""
          : fmt::format("{} have no targets in {}, and ", counts.without_targets,
                        options_.transcripts != nullptr ? options_.targets : Targets().name);
  Fail("none of the utterances in {} (the first is {}) can be used: {}{} have faults", features_->Name(),
       first_key_, without_targets, counts.with_other_errors);
}

void ExampleReader::RequireMost(const UtteranceCounts& counts) const {
  RequireAny(counts);
  if (std::ssize(counts.skipped) <= counts.used) return;
  Fail(
      "most utterances of {} were skipped: {} have no targets in {}, {} have other faults, and only {} are "
      "left. For example {}: {}. To use the rest, list only those in an scp",
      options_.features, counts.without_targets, options_.targets, counts.with_other_errors, counts.used,
      counts.skipped[0].key, counts.skipped[0].reason);
}

}  // namespace senone
