#include "cli/command_line.h"
#include "io/value_reader.h"
#include "model/model_edits.h"
#include "model/model_file.h"
#include "nnet/registry.h"

int main(int argc, char** argv) {
  using namespace senone;
  const Usage usage{
      "cmvn-to-nnet", "<statistics> <model-out>",
      "Makes an AddShift and a Rescale that normalise features, from compute-cmvn-stats's matrix.",
      "global.cmvn normalise.nnet"};
  return RunProgram(usage, argc, argv, [](CommandLine& command_line) {
    ModelEncoding encoding{.binary = false};
    float deviation = 1, variance_floor = 1e-10F, coefficient = 0;
    command_line.Add("binary", &encoding.binary, "Write the model in binary");
    command_line.Add("std-dev", &deviation, "The standard deviation of the output", {0});
    command_line.Add("var-floor", &variance_floor, "Smaller variances count as this one", {0});
    command_line.Add("learn-rate-coef", &coefficient, "The LearnRateCoef of both components", {0});
    const auto arguments = command_line.Parse(2, 2);

    Model model;
    ReadWholeInput(arguments[0], [&](ValueReader& reader) {
      HostMatrix statistics;
      reader.Matrix(statistics);
      model = NormalizerFor(statistics, deviation, variance_floor, Components());
    });
    for (Layer& layer : model.layers) SetLearnRateCoefs(layer, coefficient, coefficient);
    WriteModel(model, Components(), encoding, arguments[1]);
  });
}
