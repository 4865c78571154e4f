#include "cli/kaldi_trainer.h"
#include "cli/training_options.h"

int main(int argc, char** argv) {
  using namespace senone;
  const auto configure = [](CommandLine& command_line, SingleEpochOptions& epoch) {
    epoch.batching = {.batching = Batching::kChunks, .num_streams = 4, .chunk_steps = 20};
    RegisterStreamCount(command_line, epoch.batching);
    RegisterChunkSteps(command_line, epoch.batching);
  };
  return RunKaldiTrainer("nnet-train-multistream",
                         "Trains for one epoch on chunks of parallel streams, with truncated BPTT.", argc,
                         argv, configure);
}
