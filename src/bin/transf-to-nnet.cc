#include "cli/command_line.h"
#include "io/value_reader.h"
#include "model/model_file.h"
#include "nnet/registry.h"

int main(int argc, char** argv) {
  using namespace senone;
  const Usage usage{"transf-to-nnet", "<matrix> <model-out>",
                    "Makes a LinearTransform of a matrix that has a row for each output.",
                    "lda.mat lda.nnet"};
  return RunProgram(usage, argc, argv, [](CommandLine& command_line) {
    ModelEncoding encoding{.binary = false};
    command_line.Add("binary", &encoding.binary, "Write the model in binary");
    const auto arguments = command_line.Parse(2, 2);

    Model model;
    ReadWholeInput(arguments[0], [&](ValueReader& reader) {
      HostMatrix matrix;
      reader.Matrix(matrix);
      model.Append(MakeLayer(Components().Find("LinearTransform"), matrix.cols, matrix.rows, {matrix}));
    });
    WriteModel(model, Components(), encoding, arguments[1]);
  });
}
