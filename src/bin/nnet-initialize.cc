#include "cli/command_line.h"
#include "io/input_files.h"
#include "model/model_file.h"
#include "nnet/registry.h"

int main(int argc, char** argv) {
  using namespace senone;
  const Usage usage{"nnet-initialize", "<prototype> <model-out>",
                    "Makes a model with fresh parameters from a prototype.", "--seed=1 nnet.proto nnet.init"};
  return RunProgram(usage, argc, argv, [](CommandLine& command_line) {
    ModelEncoding encoding;
    int seed = 777;
    command_line.Add("binary", &encoding.binary, "Write the model in binary");
    command_line.Add("seed", &seed, "Seed for the parameters");
    const auto arguments = command_line.Parse(2, 2);
    InputFiles::AllowReplacing(arguments[0]);
    WriteModel(InitializeModel(arguments[0], Components(), seed), Components(), encoding, arguments[1]);
  });
}
