#include "cli/kaldi_trainer.h"

#include "base/error.h"
#include "bundle/model_bundle.h"
#include "cli/device_options.h"
#include "cli/training_options.h"
#include "io/input_files.h"

namespace senone {

int RunKaldiTrainer(const std::string& program, const std::string& description, int argc,
                    const char* const* argv,
                    const std::function<void(CommandLine&, SingleEpochOptions&)>& configure) {
  const Usage usage{
      program, "<features> <targets> <model-in> [<model-out>]",
      description + "\nThe targets are posteriors. With --cross-validate there is no <model-out>.",
      "scp:feats.scp 'ark:ali-to-post ark:pdf.ark ark:- |' nnet.init nnet.iter1"};
  return RunProgram(usage, argc, argv, [&](CommandLine& command_line) {
    SingleEpochOptions epoch;
    TrainerOptions trainer;
    DeviceOptions device{.use_gpu = UseGpu::kYes};
    std::string transform_name, objective = "xent";
    bool cross_validate = false, randomize = true;
    configure(command_line, epoch);
    command_line.Add("learn-rate", &epoch.pass.learn_rate, "For gradients that are sums over the batch",
                     kNotNegative);
    command_line.Add("momentum", &trainer.optimizer.momentum, "Momentum", kMomentumBounds);
    command_line.Add("objective-function", &objective,
                     "xent, mse, or multitask,xent|mse,DIM,WEIGHT,... with a triple for each run of outputs");
    command_line.Add("cross-validate", &cross_validate, "Only report the loss");
    command_line.Add("randomize", &randomize, "Shuffle frames, or batches of utterances");
    command_line.Add("randomizer-seed", &epoch.pass.seed, "Seed for shuffling and dropout");
    command_line.Add("binary", &epoch.binary, "Write the model in binary");
    command_line.Add("loss-report-frames", &epoch.report_frames,
                     "Log the loss every so many frames; 0 for never", kNotNegative);
    RegisterTrainingOptions(command_line, transform_name, epoch.data, trainer);
    device.Register(command_line);

    const std::vector<std::string> arguments = command_line.Parse(3, 4);
    if (arguments.size() != (cross_validate ? 3 : 4)) command_line.FailWithUsage();
    epoch.data.features = arguments[0];
    epoch.data.targets = arguments[1];
    epoch.model_out = arguments.back();
    epoch.pass.training = !cross_validate;
    epoch.batching.shuffle = randomize;
    if (objective == "mse") {
      trainer.objective = Objective::kMse;
    } else if (objective != "xent") {
      trainer.tasks = WithContext("--objective-function", [&] { return ParseTasks(objective); });
    }

    InputFiles::AllowReplacing(arguments[2]);
    ModelBundle model = ModelBundle::Load(arguments[2], {.feature_transform = transform_name});
    epoch.data.htk = model.HtkOptionsFor(epoch.data.features, epoch.data.htk);
    const Compute compute = device.Open();
    trainer.precision = compute.precision;
    Job job(*compute.device, std::move(model.transform), std::move(model.network), trainer,
            epoch.data.htk.margins);
    RunSingleEpoch(job, epoch);
  });
}

}  // namespace senone
