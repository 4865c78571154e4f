#include "cli/kaldi_trainer.h"
#include "cli/training_options.h"

int main(int argc, char** argv) {
  using namespace senone;
  const auto configure = [](CommandLine& command_line, SingleEpochOptions& epoch) {
    epoch.batching = {.batching = Batching::kUtterances, .num_streams = 1};
    epoch.data.longest_utterance = 6000;
    command_line.Add("max-frames", &epoch.data.longest_utterance, "Longer utterances are skipped", kPositive);
  };
  return RunKaldiTrainer("nnet-train-perutt",
                         "Trains for one epoch, with an update for each utterance in turn.", argc, argv,
                         configure);
}
