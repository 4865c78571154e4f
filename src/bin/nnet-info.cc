#include "bundle/model_bundle.h"
#include "cli/command_line.h"
#include "io/output.h"
#include "model/model_info.h"
#include "nnet/registry.h"

int main(int argc, char** argv) {
  using namespace senone;
  const Usage usage{"nnet-info", "<model-or-exp-dir>",
                    "Prints a model's components, settings and statistics.", "exp/final.nnet"};
  return RunProgram(usage, argc, argv, [](CommandLine& command_line) {
    const auto arguments = command_line.Parse(1, 1);
    WriteWhole("-", ModelInfo(ModelBundle::Read(arguments[0]).network, Components()));
  });
}
