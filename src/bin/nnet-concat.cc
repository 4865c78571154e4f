#include <cstdint>
#include <span>

#include "base/error.h"
#include "bundle/model_bundle.h"
#include "cli/command_line.h"
#include "io/input_files.h"
#include "model/model_file.h"
#include "nnet/registry.h"

int main(int argc, char** argv) {
  using namespace senone;
  const Usage usage{"nnet-concat", "<model-in> <model-in>... <model-out>",
                    "Joins models, each feeding the next. The result has the first one's format.",
                    "final.feature_transform final.nnet whole.nnet"};
  return RunProgram(usage, argc, argv, [](CommandLine& command_line) {
    ModelEncoding encoding;
    command_line.Add("binary", &encoding.binary, "Write Kaldi's format in binary");
    const auto arguments = command_line.Parse(3, SIZE_MAX);

    Model joined = ModelBundle::Read(arguments[0]).AsOneModel();
    for (const std::string& name : std::span(arguments).subspan(1, arguments.size() - 2)) {
      Model next = ModelBundle::Read(name).AsOneModel();
      for (Layer& layer : next.layers) WithContext(name, [&] { joined.Append(std::move(layer)); });
    }
    InputFiles::AllowReplacing(arguments.back());  // It reads only models, and all are in the result.
    WriteModel(joined, Components(), encoding, arguments.back());
  });
}
