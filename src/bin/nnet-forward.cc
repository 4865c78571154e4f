#include "base/log.h"
#include "cli/device_options.h"
#include "cli/htk_option.h"
#include "cli/scoring_options.h"
#include "io/table_specifier.h"
#include "io/value_reader.h"
#include "model/model_file.h"
#include "model/run_files.h"
#include "nnet/registry.h"
#include "score/forward_tables.h"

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

// Those that a run read its features with. A model's file has none.
senone::HtkOptions HtkOptionsOfRun(const std::string& directory) {
  std::error_code not_a_path;
  if (!std::filesystem::is_directory(directory, not_a_path)) return {};
  const std::string name = senone::FileIn(directory, senone::kHtkConfig);
  if (!std::filesystem::exists(name)) return {};
  senone::Log("Reading the features as {} says", name);
  return senone::HtkOptions::Read(name);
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
    DeviceOptions device{
        .use_gpu = UseGpu::kNo, .precision = Precision::kFp32, .num_threads = 1, .trains = false};
    ScoringOptions scoring;
    RegisterScoring(command_line, scoring);
    RegisterHtkConfig(command_line, options.htk);
    device.Register(command_line);
    const auto arguments = command_line.Parse(3, 3);

    const std::string model_name = scoring.Resolve(arguments[0]);
    if (!options.htk.keys && TableSpecifier::Of(arguments[1]).htk)
      options.htk = HtkOptionsOfRun(arguments[0]);
    options.training_moments = MomentsBeside(scoring.feature_transform);
    ForwardTables(
        scoring.ScorerFor(ReadModel(model_name, Components()), model_name), options,
        [&] { return device.Open(); }, arguments[1], arguments[2]);
  });
}
