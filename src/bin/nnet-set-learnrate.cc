#include <numeric>
#include <utility>

#include "base/error.h"
#include "bundle/model_bundle.h"
#include "cli/command_line.h"
#include "io/input_files.h"
#include "model/model_edits.h"
#include "model/model_file.h"
#include "nnet/registry.h"

int main(int argc, char** argv) {
  using namespace senone;
  const Usage usage{"nnet-set-learnrate", "<model-in> <model-out>",
                    "Sets the coefficients that multiply the learning rate of a model's components.",
                    "--components=1:3 --coef=0 final.nnet frozen.nnet"};
  return RunProgram(usage, argc, argv, [](CommandLine& command_line) {
    ModelEncoding encoding;
    std::string numbers;
    float both = 1, weights = 1, biases = 1;
    command_line.Add("binary", &encoding.binary, "Write Kaldi's format in binary");
    command_line.Add("components", &numbers, "Such as 1:3:5, as nnet-info numbers them (default: all)");
    command_line.Add("coef", &both, "Multiplies both of the other coefficients", {0});
    command_line.Add("weight-coef", &weights, "For LearnRateCoef", {0});
    command_line.Add("bias-coef", &biases, "For BiasLearnRateCoef", {0});
    const auto arguments = command_line.Parse(2, 2);

    InputFiles::AllowReplacing(arguments[0]);
    ModelBundle bundle = ModelBundle::Read(arguments[0]);
    Model& model = bundle.network;
    std::vector<std::size_t> chosen(model.layers.size());
    std::ranges::iota(chosen, 0);
    if (!numbers.empty())
      chosen = WithContext("--components", [&] { return ParseNumbering(numbers, chosen.size()); });
    for (const std::size_t index : chosen)
      SetLearnRateCoefs(model.layers[index], both * weights, both * biases);
    WriteModel(std::move(bundle).AsOneModel(), Components(), encoding, arguments[1]);
  });
}
