#include "cli/transcript_options.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "audio/audio_features.h"
#include "base/log.h"
#include "base/text.h"
#include "bundle/run_files.h"
#include "bundle/trained_words.h"
#include "data/acoustics.h"

namespace senone {
namespace {

// From a list such as `tempo,masks:0.5`. What it does not name is off.
AugmentOptions ParseAugmentation(const std::string& text) {
  constexpr float kMostAmount = 4;
  constexpr std::array<std::pair<std::string_view, float AugmentOptions::*>, 5> kKinds{
      {{"tempo", &AugmentOptions::tempo},
       {"warp", &AugmentOptions::warp},
       {"channel", &AugmentOptions::channel},
       {"noise", &AugmentOptions::noise},
       {"masks", &AugmentOptions::masks}}};
  if (text.empty()) return {};
  AugmentOptions options{0, 0, 0, 0, 0};
  if (SameIgnoringCase(text, "none")) return options;
  for (const std::string& item : Split(text, ',')) {
    const std::vector<std::string> parts = Split(item, ':');
    const auto* const kind = std::ranges::find_if(
        kKinds, [&](const auto& each) { return SameIgnoringCase(each.first, Trimmed(parts[0])); });
    const float amount = parts.size() == 1 ? 1 : TryParse<float>(Trimmed(parts[1])).value_or(-1);
    if (const bool is_amount = amount >= 0 && amount <= kMostAmount;
        kind == kKinds.end() || parts.size() > 2 || !is_amount) {
      Fail(
          "--augment: expected none, or some of tempo, warp, channel, noise and masks, each with an optional "
          "amount "
          "up to {} as in masks:0.5; found {}",
          kMostAmount, Quoted(item));
    }
    options.*kind->second = amount;
  }
  return options;
}

}  // namespace

std::string TextFileOf(const std::string& argument) {
  for (const std::string_view prefix : {"ark:", "ark,t:"}) {
    if (argument.starts_with(prefix)) return argument.substr(prefix.size());
  }
  return argument;
}

void TranscriptOptions::Register(CommandLine& command_line) {
  command_line.Add("lexicon", &lexicon,
                   "Words and their phones (default: an earlier run's; else words are spelt in letters)");
  command_line.Add("utt2spk", &utt2spk,
                   "Each utterance's speaker, so that others are held out (default: the data directory's)");
  command_line.Add("augment", &augment,
                   "none, or some of tempo,warp,channel,noise,masks, each with an optional amount, as in "
                   "masks:0.5 (default: all)");
  command_line.Add("noise", &noise, "A data directory of recordings of noise, to mix in");
  command_line.Add(
      "copies", &copies,
      "Distorted copies of each utterance in an epoch (default: from 15 for a small corpus to 1)", {1, 1000});
  command_line.Add("sample-frequency", &sample_rate,
                   "The rate that audio is brought to (default: the corpus's, at most 16000)", {8000, 16000});
}

void TranscriptOptions::RefuseAny() const {
  if (!lexicon.empty() || !utt2spk.empty() || !noise.empty() || !augment.empty() || copies || sample_rate) {
    Fail(
        "--lexicon, --utt2spk, --augment, --noise, --copies and --sample-frequency are for transcripts; give "
        "a data "
        "directory, or --target-format=text");
  }
}

std::shared_ptr<SpokenCorpus> TranscriptOptions::Open(Objective objective, TrainingDataOptions& data,
                                                      ModelBundle& model, StartOptions& start) const {
  DataOptions& tables = data.tables;
  const AugmentOptions augmentation = ParseAugmentation(augment);
  if (!tables.frame_weights.empty() || !tables.label_map.empty() || tables.htk.margins.Total() > 0)
    Fail("--frame-weights, --label-map and HTK's margins are for frame targets, not for transcripts");
  data.utt2spk = utt2spk;

  model.lexicon = lexicon.empty() ? model.LexiconOfRun() : Lexicon(lexicon);
  std::vector files{tables.targets = TextFileOf(tables.targets)};
  if (!data.cv_targets.empty()) files.push_back(data.cv_targets = TextFileOf(data.cv_targets));
  Transcripts transcripts(files, model.lexicon,
                          objective == Objective::kCtc ? Topology::kCtc : Topology::kChain,
                          start.new_output_layer ? std::nullopt : model.units);
  const Units& units = transcripts.GetUnits();
  start.new_output_layer = !start.architecture && (start.new_output_layer || !model.units ||
                                                   model.units->GetInventory() != units.GetInventory());
  model.units = units;
  model.class_counts.clear();
  KeepTrainedWords(transcripts, model);
  Log("The units are {} {} with {} variants, in {} outputs", units.NumPhones(),
      units.GetInventory().letters ? "letters" : "phones", units.GetInventory().variants.size(),
      units.NumOutputs());

  std::optional<Acoustics> acoustics;
  if (IsAudioInput(tables.features)) {
    if (model.run && !model.front_end)
      Fail("{} was trained on features, not on audio; give those features, with --target-format=text",
           model.run->string());
    if (model.front_end && sample_rate.value_or(model.front_end->sample_rate) != model.front_end->sample_rate)
      Fail("--sample-frequency: the model takes {} Hz, and audio of any rate is brought to that",
           model.front_end->sample_rate);
    if (!model.front_end)
      model.front_end = StandardFrontEnd(sample_rate ? *sample_rate : UsualSampleRate(tables.features));
    Log("The features are {} mel bands of audio at {} Hz", model.front_end->filterbank.num_bins,
        model.front_end->sample_rate);
    acoustics = AcousticsOf(*model.front_end, noise, tables.audio_threads);
  } else if (!noise.empty() || sample_rate) {
    Fail("--noise and --sample-frequency need audio, but {} holds features", tables.features);
  }
  tables.front_end = model.front_end;
  return std::make_shared<SpokenCorpus>(std::move(transcripts), std::move(acoustics), augmentation);
}

// A small corpus is gone through many times, in small batches, so that there are some ten thousand updates in
// all. Its epochs have several copies, or checkpoints and cross-validation would take as long as the
// training.
void TranscriptOptions::FitRun(std::int64_t frames, std::optional<int> given_batch_frames,
                               TrainingRunOptions& run) const {
  constexpr double kFramesInEpoch = 15e6, kMostCopies = 15;  // About 40 hours.
  constexpr std::int64_t kBatchesInCopy = 60, kFewestBatchFrames = 2000, kMostBatchFrames = 20000,
                         kBatchesInPool = 32;
  const bool distorts = ParseAugmentation(augment) != AugmentOptions{0, 0, 0, 0, 0};
  const double wanted =
      std::min(kFramesInEpoch / static_cast<double>(frames), kMostCopies) / (run.starts_trained ? 4 : 1);
  run.copies = copies.value_or(distorts ? std::max(static_cast<int>(std::lround(wanted)), 1) : 1);
  run.augmentation = augment;
  BatchOptions& batching = run.batching;
  batching.max_batch_frames = given_batch_frames.value_or(
      static_cast<int>(std::clamp(frames / kBatchesInCopy, kFewestBatchFrames, kMostBatchFrames)));
  batching.randomizer_size =
      static_cast<int>(std::min<std::int64_t>(kBatchesInPool * batching.max_batch_frames, 1 << 30));
}

}  // namespace senone
