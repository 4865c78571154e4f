#include "bundle/load_model.h"
#include "cli/command_line.h"
#include "model/model_file.h"
#include "nnet/components/rbm.h"
#include "nnet/registry.h"

int main(int argc, char** argv) {
  using namespace senone;
  const Usage usage{"rbm-convert-to-nnet", "<rbm-in> <model-out>",
                    "Makes an AffineTransform of an RBM, with a Sigmoid if its hidden units are Bernoulli.",
                    "1.rbm 1.nnet"};
  return RunProgram(usage, argc, argv, [](CommandLine& command_line) {
    ModelEncoding encoding;
    command_line.Add("binary", &encoding.binary, "Write Kaldi's format in binary");
    const auto arguments = command_line.Parse(2, 2);

    const Model source = ReadModel(arguments[0], Components());
    RequireRbm(source, arguments[0]);
    const Layer& rbm = source.layers[0];
    Model model{{MakeLayer(Components().Find("AffineTransform"), rbm.input_dim, rbm.output_dim,
                           {rbm.tensors.at("linearity"), rbm.tensors.at("bias")})},
                source.format};
    if (MeanOfUnits(rbm, "HiddenType") == Activation::kSigmoid)
      model.Append(MakeLayer(Components().Find("Sigmoid"), rbm.output_dim, rbm.output_dim));
    WriteModel(model, Components(), encoding, arguments[1]);
  });
}
