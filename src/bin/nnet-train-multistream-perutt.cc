#include "cli/kaldi_trainer.h"
#include "cli/training_options.h"

int main(int argc, char** argv) {
  using namespace senone;
  const auto configure = [](CommandLine& command_line, SingleEpochOptions& epoch) {
    epoch.batching = {.batching = Batching::kUtterances, .num_streams = 20, .max_batch_frames = 8000};
    RegisterStreamCount(command_line, epoch.batching);
    RegisterBatchFrames(command_line, epoch.batching);
  };
  return RunKaldiTrainer("nnet-train-multistream-perutt",
                         "Trains for one epoch on batches of whole utterances of similar length.", argc, argv,
                         configure);
}
