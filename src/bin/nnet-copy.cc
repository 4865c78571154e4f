#include <cstdint>
#include <optional>
#include <utility>

#include "base/log.h"
#include "cli/command_line.h"
#include "cli/scoring_options.h"
#include "io/input_files.h"
#include "model/model_edits.h"
#include "model/model_file.h"
#include "nnet/registry.h"
#include "score/export_onnx.h"

int main(int argc, char** argv) {
  using namespace senone;
  const Usage usage{"nnet-copy", "<model-in> <model-out>",
                    "Copies a model, changing its format or removing components.\n"
                    "A run's directory gives one model, of its feature transform and its network. An ONNX "
                    "graph gives what\n"
                    "nnet-forward does, so with --format=onnx nnet-forward's options for the transform and "
                    "the priors apply.",
                    "--format=tnet --strict final.nnet final.tnet"};
  return RunProgram(usage, argc, argv, [](CommandLine& command_line) {
    ModelEncoding encoding;
    enum class Format : std::uint8_t { kKaldi, kTnet, kOnnx };
    std::optional<Format> format;
    ScoringOptions scoring;
    int remove_first = 0, remove_last = 0;
    float dropout_rate = -1;
    std::string branch;
    command_line.AddChoice<Format>(
        "format", &format, {{"kaldi", Format::kKaldi}, {"tnet", Format::kTnet}, {"onnx", Format::kOnnx}},
        "The format to write (default: the input's)");
    command_line.Add("binary", &encoding.binary, "Write Kaldi's format in binary; TNet's is always text");
    command_line.Add("strict", &encoding.strict,
                     "Refuse components that Kaldi or TNet itself could not read");
    command_line.Add("remove-first-components", &remove_first, "Remove so many components from the start",
                     {0});
    command_line.Add("remove-last-components", &remove_last, "Remove so many components from the end", {0});
    command_line.Add("remove-first-layers", &remove_first, "The same as --remove-first-components", {0});
    command_line.Add("remove-last-layers", &remove_last, "The same as --remove-last-components", {0});
    command_line.Add("dropout-rate", &dropout_rate, "Give every Dropout this rate; below 0, keep theirs",
                     {-1, 0.999});
    command_line.Add(
        "from-parallel-component", &branch,
        "First take nested network N of the first ParallelComponent, or COMPONENT:N; both count from 1");
    RegisterScoring(command_line, scoring);
    const auto arguments = command_line.Parse(2, 2);
    if (format != Format::kOnnx && scoring != ScoringOptions{})
      Fail("--feature-transform, --no-softmax, --apply-log and the options for priors need --format=onnx");

    ModelBundle bundle = scoring.Read(arguments[0]);
    const std::string name = bundle.network_name;
    Model& model = bundle.network;
    if (!branch.empty())
      model = WithContext("--from-parallel-component", [&] { return BranchOf(model, branch); });
    if (std::int64_t{remove_first} + remove_last > std::ssize(model.layers)) {
      Fail("{} has only {} components to remove", name, model.layers.size());
    }
    model.layers.erase(model.layers.end() - remove_last, model.layers.end());
    model.layers.erase(model.layers.begin(), model.layers.begin() + remove_first);
    for (Layer* layer : AllLayers(model.layers)) {
      if (dropout_rate >= 0 && layer->Is("Dropout")) layer->settings["DropoutRate"] = dropout_rate;
    }
    if (format == Format::kOnnx) return ExportOnnx(std::move(bundle), scoring, arguments[1]);
    InputFiles::AllowReplacing(arguments[0]);
    if (remove_first > 0 || !branch.empty()) bundle.transform = {};  // What it fed is gone.
    if (format) model.format = format == Format::kTnet ? ModelFormat::kTnet : ModelFormat::kKaldi;
    WriteModel(std::move(bundle).AsOneModel(), Components(), encoding, arguments[1]);
  });
}
