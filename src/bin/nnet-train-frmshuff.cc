#include "cli/kaldi_trainer.h"
#include "cli/training_options.h"

int main(int argc, char** argv) {
  using namespace senone;
  const auto configure = [](CommandLine& command_line, SingleEpochOptions& epoch) {
    epoch.data.longest_utterance = 360000;
    RegisterFrameOptions(command_line, epoch.batching);
    command_line.Add("max-frames", &epoch.data.longest_utterance, "Longer utterances are skipped", kPositive);
  };
  return RunKaldiTrainer("nnet-train-frmshuff", "Trains for one epoch on minibatches of shuffled frames.",
                         argc, argv, configure);
}
