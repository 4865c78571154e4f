#include <utility>

#include "cli/device_options.h"
#include "cli/htk_option.h"
#include "cli/scoring_options.h"
#include "score/forward_tables.h"

int main(int argc, char** argv) {
  using namespace senone;
  const Usage usage{"nnet-forward", "<model-or-exp-dir> <features-or-audio> <scores-out>",
                    "Runs each utterance through a model, for a decoder to read.\n"
                    "A directory of nnet-train's gives the model, its feature transform and its priors.",
                    "--log-likelihoods exp/lstm scp:feats.scp ark:-"};
  return RunProgram(usage, argc, argv, [](CommandLine& command_line) {
    ForwardOptions options;
    // Recipes start one job for each core.
    DeviceOptions device{
        .use_gpu = UseGpu::kNo, .precision = Precision::kFp32, .num_threads = 1, .trains = false};
    ScoringOptions scoring;
    RegisterScoring(command_line, scoring);
    RegisterHtkConfig(command_line, options.htk);
    device.Register(command_line);
    const auto arguments = command_line.Parse(3, 3);

    ModelBundle model = scoring.Read(arguments[0]);
    options.htk = model.HtkOptionsFor(arguments[1], options.htk);
    options.training_moments = model.feature_moments;
    options.front_end = model.front_end;
    options.audio_threads = device.Threads();
    ForwardTables(
        scoring.ScorerFor(std::move(model)), options, [&] { return device.Open(); }, arguments[1],
        arguments[2]);
  });
}
