#include "cli/training_options.h"

#include "cli/htk_option.h"
#include "train/spellings.h"

namespace senone {

void RegisterDataOptions(CommandLine& command_line, std::string& feature_transform, DataOptions& data) {
  command_line.Add("feature-transform", &feature_transform,
                   "A model that is applied to each utterance first, and not trained");
  command_line.Add("label-map", &data.label_map, "For targets in an mlf: table, the outputs' names in order");
  RegisterHtkConfig(command_line, data.htk);
  command_line.Add("frame-weights", &data.frame_weights, "A table of vectors, with a weight for each frame");
  command_line.Add("utt-weights", &data.utterance_weights,
                   "A table of numbers, with a weight for each utterance");
  command_line.Add("length-tolerance", &data.length_tolerance,
                   "Features, targets and weights whose lengths differ by less are cut to the shortest",
                   kNotNegative);
}

void RegisterTargetFormat(CommandLine& command_line, DataOptions& data) {
  command_line.AddChoice(
      "target-format", &data.target_format, kTargetFormatWords,
      "A pdf id for each frame, sparse posteriors, dense rows, or the words of a transcript");
}

void RegisterTrainingOptions(CommandLine& command_line, std::string& feature_transform, DataOptions& data,
                             TrainerOptions& trainer) {
  RegisterDataOptions(command_line, feature_transform, data);
  command_line.Add("l1-penalty", &trainer.optimizer.l1_penalty, "L1 penalty on weights, per frame",
                   kNotNegative);
  command_line.Add("l2-penalty", &trainer.optimizer.l2_penalty, "L2 penalty on weights, per frame",
                   kNotNegative);
}

void RegisterFrameOptions(CommandLine& command_line, BatchOptions& batching) {
  command_line.Add("minibatch-size", &batching.minibatch_size, "Shuffled frames in one update", {1, 1 << 20});
  command_line.Add("randomizer-size", &batching.randomizer_size, "Frames that are shuffled together",
                   kPositive);
}

void RegisterStreamCount(CommandLine& command_line, BatchOptions& batching) {
  command_line.Add("num-streams", &batching.num_streams, "Utterances that are processed side by side",
                   {1, 1 << 16});
}

void RegisterChunkSteps(CommandLine& command_line, BatchOptions& batching) {
  command_line.Add("batch-size", &batching.chunk_steps,
                   "Frames of each stream in one chunk: the reach of BPTT", kPositive);
}

void RegisterBatchFrames(CommandLine& command_line, BatchOptions& batching) {
  command_line.Add("max-frames", &batching.max_batch_frames,
                   "Frames in a batch of whole utterances, padding included; a longer utterance goes alone",
                   kPositive);
}

}  // namespace senone
