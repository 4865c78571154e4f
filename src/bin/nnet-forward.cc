#include "cli/forward_tables.h"
#include "cli/model_arguments.h"
#include "model/model_file.h"
#include "nnet/registry.h"

int main(int argc, char** argv) {
  using namespace senone;
  const Usage usage{
      "nnet-forward", "<model> <features> <scores-out>",
      "Runs each utterance through a model, for a decoder to read.",
      "--no-softmax=true --class-frame-counts=exp/ali_train_pdf.counts \\\n"
      "           --feature-transform=exp/final.feature_transform exp/final.nnet scp:feats.scp ark:-"};
  return RunProgram(usage, argc, argv, [](CommandLine& command_line) {
    ForwardOptions options;
    // Recipes start one job for each core.
    DeviceOptions device{.use_gpu = UseGpu::kNo, .precision = Precision::kFp32, .num_threads = 1};
    std::string transform_name;
    command_line.Add("feature-transform", &transform_name, "A model that is applied first");
    command_line.Add("no-softmax", &options.no_softmax, "Leave out a final Softmax");
    command_line.Add("apply-log", &options.apply_log, "Write log(output + 1e-20)");
    command_line.Add("class-frame-counts", &options.class_frame_counts,
                     "A vector of class counts, whose log-priors are subtracted");
    command_line.Add("prior-scale", &options.prior_scale, "Multiplies the log-priors");
    command_line.Add("prior-floor", &options.prior_floor, "Classes with a smaller prior are ruled out",
                     {0, 1});
    device.Register(command_line);
    const auto arguments = command_line.Parse(3, 3);

    Model network = ReadModel(arguments[0], Components());
    Model model = ReadFeatureTransform(transform_name, network, arguments[0]);
    for (Layer& layer : network.layers) model.Append(std::move(layer));
    ForwardTables(NonEmpty(std::move(model), arguments[0]), options, device, arguments[1], arguments[2]);
  });
}
