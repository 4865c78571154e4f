#include "train/run/identity.h"

#include <fmt/format.h>

#include "base/digest.h"
#include "train/spellings.h"

namespace senone {
namespace {

std::string Fingerprint(const Model& model) {
  Digest digest;
  for (const Layer* each : AllLayers(model.layers)) {
    const Layer& layer = *each;
    digest.Add(layer.type->name);
    digest.Add(layer.indices);
    // Settings at their defaults are left out, so that a later release may add some.
    for (const SettingSpec& spec : layer.type->settings) {
      if (const float value = layer.Setting(spec.name); value != spec.fallback)
        digest.Add(fmt::format("{} {}", spec.name, value));
    }
    for (const auto& [name, tensor] : layer.tensors) digest.Add(tensor.values);
  }
  return digest.Hex();
}

}  // namespace

std::map<std::string, std::string> IdentityOf(Job& job, const TrainingData& data,
                                              const TrainingRunOptions& options) {
  const TrainerOptions& trainer = job.Options();
  const OptimizerOptions& optimizer = trainer.optimizer;
  const Sharing& sharing = trainer.sharing;
  const ScheduleOptions& schedule = options.schedule;
  const BatchOptions& batching = options.batching;
  const bool transcribed = batching.batching == Batching::kTranscribed;
  using fmt::to_string;
  return {{"data", data.Fingerprint()},
          {"initial model", Fingerprint(job.GetModel())},
          {"feature transform", Fingerprint(job.Transform())},
          {"--sync",
           sharing.sync == Sync::kNone
               ? "none"
               : fmt::format("{} on {} ranks", WordFor(kSyncWords, sharing.sync), sharing.ranks->Count())},
          {"--block-frames", to_string(options.block_frames)},
          {"--block-momentum", to_string(sharing.block_momentum)},
          {"--freeze", to_string(options.frozen_layers)},
          {"--copies", to_string(options.copies)},
          {"--augment", options.augmentation},
          {"--seed", to_string(options.seed)},
          {"--precision", WordFor(kPrecisionWords, trainer.precision)},
          {"--objective-function", WordFor(kObjectiveWords, trainer.objective)},
          {"--optimizer", WordFor(kOptimizerWords, optimizer.kind)},
          {"--momentum", to_string(optimizer.momentum)},
          {"--l1-penalty", to_string(optimizer.l1_penalty)},
          {"--l2-penalty", to_string(optimizer.l2_penalty)},
          {"--weight-decay", to_string(optimizer.weight_decay)},
          {"--clip-norm", to_string(optimizer.clip_norm)},
          {"--schedule", WordFor(kScheduleWords, schedule.kind)},
          {"--learn-rate", to_string(schedule.learn_rate)},
          {"--warmup-epochs", to_string(schedule.warmup_epochs)},
          {"--dropout-schedule", schedule.dropout},
          {"--max-epochs", to_string(schedule.max_epochs)},
          {"--start-halving-impr", to_string(schedule.newbob.start_halving_gain)},
          {"--end-halving-impr", to_string(schedule.newbob.end_halving_gain)},
          {"--halving-factor", to_string(schedule.newbob.halving_factor)},
          {"--batching", trainer.online_bptt ? fmt::format("online --bptt={}", *trainer.online_bptt)
                                             : WordFor(kBatchingWords, transcribed ? Batching::kUtterances
                                                                                   : batching.batching)},
          {"--minibatch-size", to_string(batching.minibatch_size)},
          {"--randomizer-size",
           to_string(batching.batching == Batching::kFrames || transcribed ? batching.randomizer_size : 0)},
          {"--num-streams", to_string(batching.num_streams)},
          {"--batch-size", to_string(batching.chunk_steps)},
          {"--max-frames", to_string(batching.max_batch_frames)}};
}

}  // namespace senone
