#include "base/log.h"
#include "cli/forward_tables.h"
#include "cli/htk_option.h"
#include "cli/model_arguments.h"
#include "io/value_reader.h"
#include "model/model_file.h"
#include "nnet/registry.h"
#include "train/run/run_directory.h"

namespace {

// Those of the features that a run's transform took in training. A directory of Kaldi's has none.
senone::HostMatrix MomentsBeside(const std::filesystem::path& transform) {
  senone::HostMatrix moments;
  const std::string name = transform.parent_path() / senone::kFeatureMoments;
  if (std::error_code not_a_path;
      transform.filename() == senone::kFinalTransform && std::filesystem::exists(name, not_a_path))
    senone::ReadWholeInput(name, [&](senone::ValueReader& reader) { reader.Matrix(moments); });
  return moments;
}

}  // namespace

int main(int argc, char** argv) {
  using namespace senone;
  const Usage usage{"nnet-forward", "<model-or-exp-dir> <features> <scores-out>",
                    "Runs each utterance through a model, for a decoder to read.\n"
                    "A directory of nnet-train's gives the model, its feature transform and its priors.",
                    "--log-likelihoods exp/lstm scp:feats.scp ark:-"};
  return RunProgram(usage, argc, argv, [](CommandLine& command_line) {
    ForwardOptions options;
    // Recipes start one job for each core.
    DeviceOptions device{.use_gpu = UseGpu::kNo, .precision = Precision::kFp32, .num_threads = 1};
    std::string transform_name;
    command_line.Add("feature-transform", &transform_name, "A model that is applied first");
    command_line.Add("no-softmax", &options.no_softmax, "Leave out a final Softmax or BlockSoftmax");
    command_line.Add("apply-log", &options.apply_log, "Write log(output + 1e-20)");
    command_line.Add("class-frame-counts", &options.class_frame_counts,
                     "A vector of class counts, whose log-priors are subtracted");
    command_line.Add("prior-scale", &options.prior_scale, "Multiplies the log-priors");
    command_line.Add("prior-floor", &options.prior_floor, "Classes with a smaller prior are ruled out",
                     {0, 1});
    bool log_likelihoods = false;
    command_line.Add("log-likelihoods", &log_likelihoods,
                     "Write log-posteriors less log-priors, as a decoder wants them");
    RegisterHtkConfig(command_line, options.htk);
    device.Register(command_line);
    const auto arguments = command_line.Parse(3, 3);

    std::string model_name = arguments[0];
    if (std::error_code not_a_path; std::filesystem::is_directory(arguments[0], not_a_path)) {
      model_name = FileIn(arguments[0], kFinalModel);
      if (transform_name.empty()) transform_name = FileIn(arguments[0], kFinalTransform);
      if (log_likelihoods && options.class_frame_counts.empty())
        options.class_frame_counts = FileIn(arguments[0], kClassCounts);
    }
    if (log_likelihoods && options.class_frame_counts.empty())
      Fail("--log-likelihoods needs a run's directory, or --class-frame-counts");
    options.apply_log = options.apply_log || (log_likelihoods && !options.no_softmax);

    for (const std::string& name : {model_name, transform_name, options.class_frame_counts})
      options.inputs.Add(name);
    options.training_moments = MomentsBeside(transform_name);
    Model network = ReadModel(model_name, Components());
    Model model = ReadFeatureTransform(transform_name, network, model_name);
    for (Layer& layer : network.layers) model.Append(std::move(layer));
    ForwardTables(NonEmpty(std::move(model), model_name), options, device, arguments[1], arguments[2]);
  });
}
