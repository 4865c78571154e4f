#include <utility>

#include "bundle/load_model.h"
#include "bundle/model_bundle.h"
#include "cli/device_options.h"
#include "cli/training_options.h"
#include "io/input_files.h"
#include "train/rbm/pretraining.h"

int main(int argc, char** argv) {
  using namespace senone;
  const Usage usage{"rbm-train-cd1-frmshuff", "<rbm-in> <features> <rbm-out>",
                    "Trains an RBM by one step of contrastive divergence, on minibatches of shuffled frames.",
                    "--learn-rate=0.01 1.rbm.init scp:train.scp 1.rbm"};
  return RunProgram(usage, argc, argv, [](CommandLine& command_line) {
    PretrainingOptions options;
    RbmSchedule& schedule = options.schedule;
    DeviceOptions device{.use_gpu = UseGpu::kYes};
    std::string transform_name;
    command_line.Add("feature-transform", &transform_name, "A model that is applied to each utterance first");
    command_line.Add("num-iters", &options.passes, "Passes over the features", kPositive);
    command_line.Add("learn-rate", &schedule.learn_rate,
                     "For mean gradients; it is multiplied by 1 - momentum", kNotNegative);
    command_line.Add("l2-penalty", &options.l2_penalty, "L2 penalty on the weights", kNotNegative);
    command_line.Add("momentum", &schedule.first_momentum, "The momentum at the start", kMomentumBounds);
    command_line.Add("momentum-max", &schedule.last_momentum, "The momentum at the end", kMomentumBounds);
    command_line.Add("momentum-steps", &schedule.steps, "Steps from one to the other", kPositive);
    command_line.Add("momentum-step-period", &schedule.frames_per_step, "Frames in each of them", kPositive);
    command_line.Add("with-bug", &schedule.full_momentum_at_once,
                     "Use --momentum-max from the second minibatch on; the steps then only lower the rate");
    RegisterFrameOptions(command_line, options.batching);
    command_line.Add("randomizer-seed", &options.seed, "Seed for shuffling and sampling");
    command_line.Add("max-frames", &options.longest_utterance, "Longer utterances are skipped", kPositive);
    command_line.Add("loss-report-frames", &options.report_frames,
                     "Log the loss every so many frames; 0 for never", kNotNegative);
    command_line.Add("binary", &options.binary, "Write the model in binary");
    device.Register(command_line);
    const auto arguments = command_line.Parse(3, 3);
    options.features = arguments[1];
    options.model_out = arguments[2];

    InputFiles::AllowReplacing(arguments[0]);
    ModelBundle model = ModelBundle::Read(arguments[0], {.feature_transform = transform_name});
    RequireRbm(model.network, arguments[0]);
    model.CheckTransform();
    const Compute compute = device.Open();
    Pretrain(*compute.device, compute.precision, model.transform, std::move(model.network), options);
  });
}
