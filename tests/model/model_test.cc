#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/scratch.h"
#include "model/model_file.h"
#include "model/model_info.h"
#include "nnet/registry.h"

namespace senone {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using ModelFileTest = InScratchFolder;
using PrototypeTest = InScratchFolder;

struct Spelling {
  const char* name;
  ModelFormat format;
  bool binary;
};

constexpr Spelling kKaldiText{"Kaldi text", ModelFormat::kKaldi, false};
constexpr Spelling kKaldiBinary{"Kaldi binary", ModelFormat::kKaldi, true};
constexpr Spelling kTnetText{"TNet", ModelFormat::kTnet, false};

Model FromBytes(std::string_view bytes) {
  PutFile("in.nnet", bytes);
  return ReadModel("in.nnet", Components());
}

std::string ToBytes(Model model, Spelling spelling, bool strict = false) {
  model.format = spelling.format;
  WriteModel(model, Components(), {spelling.binary, strict}, "out.nnet");
  return FileBytes("out.nnet");
}

Model FromPrototype(std::string_view text, int seed = 1) {
  PutFile("nnet.proto", text);
  return InitializeModel("nnet.proto", Components(), seed);
}

// All that a file must keep of a model, with the bits of every float.
std::string Contents(const Model& model) {
  std::string text;
  for (const Layer& layer : model.layers) {
    text += fmt::format("\n{} {} {}", layer.type->name, layer.input_dim, layer.output_dim);
    for (const SettingSpec& spec : layer.type->settings) {
      if (spec.use == SettingSpec::kPrototypeOnly) continue;
      text += fmt::format(" {}={:a}", spec.name, layer.Setting(spec.name));
    }
    for (const int index : layer.indices) text += fmt::format(" {}", index);
    for (const auto& [name, tensor] : layer.tensors) {
      text += fmt::format("\n  {} {}x{}", name, tensor.rows, tensor.cols);
      for (const float value : tensor.values) text += fmt::format(" {:a}", value);
    }
  }
  return text;
}

// One layer with random tensors, and with unequal dimensions if its type allows them.
Model Specimen(const LayerType& type, bool default_settings) {
  Random random(7);
  std::uniform_real_distribution<float> share(0.1F, 0.9F);
  Layer layer{&type, 3, 6, {}, type.has_indices ? std::vector{-4, 1} : std::vector<int>{}, {}};
  for (const SettingSpec& spec : type.settings) {
    if (spec.use == SettingSpec::kStoredCount) layer.settings[spec.name] = 5;
    if (spec.use == SettingSpec::kStored && !default_settings) layer.settings[spec.name] = share(random);
  }
  if (ErrorOf([&] { CheckedTensorSpecs(layer); }) != "(no error)") layer.output_dim = layer.input_dim;
  InitializeTensors(layer, random);
  for (auto& [name, tensor] : layer.tensors) Normal(1)(tensor.values, random);
  return {{layer}};
}

TEST_F(ModelFileTest, EveryComponentRoundTripsInEverySpelling) {
  for (const LayerType* type : Components().types) {
    for (const Spelling spelling : {kKaldiText, kKaldiBinary, kTnetText}) {
      for (const bool default_settings : {true, false}) {
        SCOPED_TRACE(fmt::format("{} in {}", type->name, spelling.name));
        const Model model = Specimen(*type, default_settings);
        const std::string bytes = ToBytes(model, spelling);
        const Model read = FromBytes(bytes);
        EXPECT_EQ(Contents(read), Contents(model));
        WriteModel(read, Components(), {.binary = spelling.binary}, "again.nnet");
        EXPECT_EQ(FileBytes("again.nnet"), bytes);
      }
    }
  }
}

TEST_F(ModelFileTest, TextRestoresEveryFloat) {
  using Limits = std::numeric_limits<float>;
  std::vector<float> values = {-0.0F,          Limits::denorm_min(),       Limits::min(), Limits::max(),
                               -Limits::max(), std::nextafter(1.0F, 2.0F), 16777216,      7.038531e-26F};
  for (Random random(3); values.size() < 20000;) {
    const auto value = std::bit_cast<float>(static_cast<std::uint32_t>(random()));
    if (std::isfinite(value)) values.push_back(value);
  }
  const int dim = static_cast<int>(values.size());
  const Model model{{{&Components().Find("AddShift"), dim, dim, {}, {}, {{"shift", {1, dim, values}}}}}};
  for (const Spelling spelling : {kKaldiText, kTnetText}) {
    EXPECT_TRUE(ToBytes(FromBytes(ToBytes(model, spelling)), kKaldiBinary) == ToBytes(model, kKaldiBinary))
        << spelling.name;
  }
}

// As Kaldi's own programs lay it out: its scripts edit models line by line.
const std::string kKaldiLayout =
    "<Nnet> \n"
    "<Splice> 2 1 \n[ -1 0 ]\n<!EndOfComponent> \n"
    "<AddShift> 2 2 \n<LearnRateCoef> 0  [ 0.5 -1 ]\n<!EndOfComponent> \n"
    "<AffineTransform> 3 2 \n<LearnRateCoef> 1 <BiasLearnRateCoef> 1 <MaxNorm> 0 \n"
    " [\n  1 2 \n  3 4 \n  5 6 ]\n [ 7 8 9 ]\n<!EndOfComponent> \n"
    "<Softmax> 3 3 \n<!EndOfComponent> \n"
    "</Nnet> \n";

const std::string kTnetLayout =
    "<expand> 2 1 \nv 2 -1 0 \n"
    "<bias> 2 2 \nv 2 0.5 -1 \n"
    "<biasedlinearity> 3 2 \nm 3 2 \n1 2 \n3 4 \n5 6 \nv 3 7 8 9 \n"
    "<softmax> 3 3 \n";

TEST_F(ModelFileTest, WritesEachOriginalsLayout) {
  const Model model = FromBytes(kTnetLayout);
  EXPECT_EQ(model.layers.at(2).tensors.at("linearity"), (HostMatrix{3, 2, {1, 2, 3, 4, 5, 6}}));
  EXPECT_EQ(ToBytes(model, kKaldiText), kKaldiLayout);
  EXPECT_EQ(ToBytes(FromBytes(kKaldiLayout), kTnetText, /*strict=*/true), kTnetLayout);
  const std::string end = "<!EndOfComponent> ";
  EXPECT_EQ(ToBytes(model, kKaldiBinary),
            kBinaryMark + "<Nnet> <Splice> " + SizedBytes(2, 1, 2) + RawBytes(-1, 0) + end + "<AddShift> " +
                SizedBytes(2, 2) + "<LearnRateCoef> " + SizedBytes(0.0F) + "FV " + SizedBytes(2) +
                RawBytes(0.5F, -1.0F) + end + "<AffineTransform> " + SizedBytes(3, 2) + "<LearnRateCoef> " +
                SizedBytes(1.0F) + "<BiasLearnRateCoef> " + SizedBytes(1.0F) + "<MaxNorm> " +
                SizedBytes(0.0F) + "FM " + SizedBytes(3, 2) + RawBytes(1.0F, 2.0F, 3.0F, 4.0F, 5.0F, 6.0F) +
                "FV " + SizedBytes(3) + RawBytes(7.0F, 8.0F, 9.0F) + end + "<Softmax> " + SizedBytes(3, 3) +
                end + "</Nnet> ");
}

TEST_F(ModelFileTest, PartsABlstmsDirectionsAsKaldiDoes) {
  const std::string direction =
      " [\n  0 \n  0 \n  0 \n  0 ]\n [\n  0 \n  0 \n  0 \n  0 ]\n [ 0 0 1 0 ]\n [ 0 ]\n [ 0 ]\n [ 0 ]\n [\n  "
      "0 ]\n";
  EXPECT_EQ(
      ToBytes(FromPrototype("<BlstmProjected> <InputDim> 1 <OutputDim> 2 <CellDim> 1 <ParamRange> 0"),
              kKaldiText),
      "<Nnet> \n<BlstmProjected> 2 1 \n<CellDim> 1 <LearnRateCoef> 1 <BiasLearnRateCoef> 1 <CellClip> 50 "
      "<DiffClip> 1 <CellDiffClip> 0 <GradClip> 250 \n" +
          direction + "\n" + direction + "<!EndOfComponent> \n</Nnet> \n");
}

TEST_F(ModelFileTest, TnetsRecurrentMatrixHasTheInputColumnsFirst) {
  const Layer layer = FromBytes("<recurrent> 2 1 m 2 3 1 2 3 4 5 6 v 2 7 8").layers.at(0);
  EXPECT_TRUE(layer.Is("CuRecurrent"));
  EXPECT_THAT(layer.tensors.at("w_x").values, ElementsAre(1, 4));
  EXPECT_THAT(layer.tensors.at("w_r").values, ElementsAre(2, 3, 5, 6));
}

TEST_F(ModelFileTest, RecognisesOldAndUntidyDialects) {
  const std::string tail =
      "[ -1 0 ] <addshift> 2 2 <LearnRateCoef> 0 [ 0.5 -1 ]\r\n"
      "<affinetransform> 3 2 [ 1 2\r\n3 4\r\n5 6 ] [ 7 8 9 ] <softmax> 3 3";
  const std::vector<std::pair<std::string, ModelFormat>> cases = {
      {"<splice> 2 1 " + tail, ModelFormat::kKaldi},
      {"\xef\xbb\xbf<NNET>\t<Splice> 2 1 " + tail + " </nnet>\n\n", ModelFormat::kKaldi},
      {"<Expand> 2 1 v 2 -1 +0 <BIAS> 2 2\r\nv 2 +5e-01 -1 <BiasedLinearity> 3 2 m 3 2 1 2 3\n4 5 6 v 3 7 8 "
       "9 "
       "<softmax> 3 3",
       ModelFormat::kTnet}};
  for (const auto& [bytes, format] : cases) {
    const Model model = FromBytes(bytes);
    EXPECT_EQ(model.format, format) << bytes;
    EXPECT_EQ(ToBytes(model, kKaldiText), kKaldiLayout);
  }
  EXPECT_EQ(FromBytes("<Dropout> 2 2 <DropoutRetention> 0.75").layers.at(0).Setting("DropoutRate"), 0.25);
  const Model lstm =
      FromPrototype("<LstmProjectedStreams> <InputDim> 1 <OutputDim> 1 <CellDim> 1 <ClipGradient> 5");
  EXPECT_EQ(lstm.layers.at(0).Setting("GradClip"), 5);
}

TEST_F(ModelFileTest, KaldiSpellsReluAsParametricRelu) {
  EXPECT_THAT(
      ToBytes(FromBytes("<relu> 2 2"), kKaldiText, /*strict=*/true),
      HasSubstr(
          "<ParametricRelu> 2 2 \n<AlphaLearnRateCoef> 0 <BetaLearnRateCoef> 0 \n [ 1 1 ]\n [ 0 0 ]\n"));
  EXPECT_TRUE(
      FromBytes("<ParametricRelu> 1 1 <BetaLearnRateCoef> 1 [ 1 ] [ 0 ]").layers.at(0).Is("ParametricRelu"));
}

TEST_F(ModelFileTest, StrictRefusesByNameWhatTheOriginalLacks) {
  const std::set<std::string> not_in_kaldi = {"CuRecurrent", "LayerNorm", "Lstm"};
  const std::set<std::string> in_tnet = {"AddShift", "AffineTransform", "CuRecurrent", "LinearTransform",
                                         "Rescale",  "Sigmoid",         "Softmax",     "Splice"};
  for (const LayerType* type : Components().types) {
    const auto expect = [&](Spelling spelling, bool readable, const char* original) {
      PutFile("out.nnet", "old");
      const std::string refusal = fmt::format("{} could not read component 1 <{}>", original, type->name);
      EXPECT_EQ(ErrorOf([&] { ToBytes(Specimen(*type, true), spelling, /*strict=*/true); }),
                readable ? "(no error)" : refusal);
      EXPECT_EQ(FileBytes("out.nnet") != "old", readable) << type->name;
    };
    expect(kKaldiBinary, !not_in_kaldi.contains(type->name), "Kaldi");
    expect(kTnetText, in_tnet.contains(type->name), "TNet");
  }
}

TEST_F(ModelFileTest, StrictTnetLeavesTrainingSettingsOut) {
  const Model model = FromBytes("<AffineTransform> 1 1 <MaxNorm> 3 [ 1 ] [ 2 ]");
  EXPECT_EQ(ToBytes(model, kTnetText), "<biasedlinearity> 1 1 <MaxNorm> 3 \nm 1 1 \n1 \nv 1 2 \n");
  EXPECT_EQ(ToBytes(model, kTnetText, /*strict=*/true), "<biasedlinearity> 1 1 \nm 1 1 \n1 \nv 1 2 \n");
}

TEST_F(ModelFileTest, RefusesAKaldiModelWhereverItIsCut) {
  for (const std::string& bytes : {kKaldiLayout, ToBytes(FromBytes(kKaldiLayout), kKaldiBinary)}) {
    for (std::size_t size = 0; size <= bytes.rfind('>'); ++size) {
      EXPECT_THAT(ErrorOf([&] { FromBytes(bytes.substr(0, size)); }), testing::StartsWith("in.nnet: "))
          << size;
    }
  }
}

TEST_F(ModelFileTest, SaysWhatIsWrongWithAModel) {
  for (const auto& [bytes, message] : {
           std::pair{" \n", "the file is empty"},
           {"<Nnet> <Maxout> 2 4 </Nnet>", "unknown component type '<Maxout>'"},
           {"utt1 [ 1 2 ]", "expected a <Tag>, found 'utt1'"},
           {"<Sigmoid> 2 2 <Tanh> 3 3", "component 2 <Tanh>: <Tanh> takes 3 inputs"},
           {"<Sigmoid> 2 3", "component 1 <Sigmoid>: it has 3 inputs and 2 outputs"},
           {"<Sigmoid> -2 -2", "the dimension -2"},
           {"<LinearTransform> 2 1 [ 1 2 ]", "is 1 x 2, but the dimensions call for 2 x 1"},
           {"<LinearTransform> 1 1 <Momentum> 1 [ 1 ]", "found '<Momentum>'"},
           {"<LinearTransform> 100000 100000 [ ]", "the limit is"},
           {"<AddShift> 1 1 [ nan ]", "NaN or infinity"},
           {"<Dropout> 1 1 <DropoutRate> 1", "<DropoutRate> is 1, but must be at most"},
           {"<Nnet> </Nnet> <Nnet> </Nnet>", "nnet-concat"},
           {"<Sigmoid> <InputDim> 2 <OutputDim> 2", "nnet-initialize"},
           {"<biasedlinearity> 2 1 m 1 2 1 2 v 2 0 0", "is 1 x 2, but the dimensions call for 2 x 1"},
           {"<biasedlinearity> 1 2 m 1 2 1 2 3 v 1 0", "expected 'v', found '3'"},
           {"<blocklinearity> 3 6 m 1 2 1 2",
            "1 x 2 matrix to 3 blocks of the input, but Senone supports only one"},
           {"<blocklinearity> 3 5 m 1 2 1 2", "is 1 x 2, but the dimensions call for 3 x 5"},
           {"<blocklinearity> 3 5 m 0 0", "is 0 x 0, but the dimensions call for 3 x 5"},
           {"<bias> 1 1 v 1 0 <LOG> 1 1",
            "component 2 <LOG>: Senone does not support this component of TNet's"},
           {"<transpose> 4 4 2", "component 1 <transpose>: Senone does not support"},
           {"<recurrent> 40000 40000 m 40000 80000 1", "the data ends too early"},
           {"<bias> 2 2 v 2 1", "component 1 <bias>: the data ends too early"},
       }) {
    EXPECT_THAT(ErrorOf([text = bytes] { FromBytes(text); }),
                AllOf(HasSubstr("in.nnet: "), HasSubstr(message)));
  }
}

TEST_F(ModelFileTest, InfoHasTheLinesThatScriptsRead) {
  EXPECT_THAT(ModelInfo(FromBytes(kKaldiLayout), Components()),
              AllOf(testing::StartsWith("num-components 4\ninput-dim 1\noutput-dim 3\n"
                                        "number-of-parameters 1.1e-05 millions\n"
                                        "component 1 : <Splice>, input-dim 1, output-dim 2, \n"
                                        "  frame_offsets [ -1 0 ]\n"),
                    HasSubstr("( min 7, max 9, mean 8, stddev 0.816497 )")));
}

TEST_F(PrototypeTest, DrawsFromTheStatedDistributions) {
  const Model model = FromPrototype(
      "<NnetProto>\r\n\r\n"
      "<AffineTransform> <InputDim> 40 <OutputDim> 500 <BiasRange> 4 <ParamStddev> 0.5 <BiasMean> -3\r\n"
      "<LstmProjected> <InputDim> 500 <OutputDim> 2 <CellDim> 3 <ParamRange> 0.25\r\n"
      "</NnetProto>\r\n");
  const std::vector<float>& weights = model.layers.at(0).tensors.at("linearity").values;
  EXPECT_NEAR(std::reduce(weights.begin(), weights.end()) / 20000, 0, 0.02);
  EXPECT_NEAR(std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0) / 20000, 0.25, 0.01);
  const auto expect_range = [](const HostMatrix& tensor, float low, float high) {
    EXPECT_THAT(tensor.values, Each(AllOf(testing::Ge(low), testing::Le(high))));
    EXPECT_GT(std::ranges::max(tensor.values) - std::ranges::min(tensor.values), 0.95 * (high - low));
  };
  expect_range(model.layers.at(0).tensors.at("bias"), -5, -1);
  expect_range(model.layers.at(1).tensors.at("w_x"), -0.25, 0.25);
}

TEST_F(PrototypeTest, TheSeedDecidesTheParameters) {
  const char* text = "<AffineTransform> <InputDim> 2 <OutputDim> 3";
  EXPECT_EQ(Contents(FromPrototype(text, 1)), Contents(FromPrototype(text, 1)));
  EXPECT_NE(Contents(FromPrototype(text, 1)), Contents(FromPrototype(text, 2)));
}

TEST_F(PrototypeTest, TakesOffsetsAndMatrices) {
  PutFile("lda.mat", "[ 1 2\n 3 4 ]");
  const Model model = FromPrototype(
      "<Splice> <InputDim> 1 <OutputDim> 2 <ReadVector> [ 5 -5 ]\n"
      "<LinearTransform> <InputDim> 2 <OutputDim> 2 <ReadMatrix> lda.mat\n"
      "<Splice> <InputDim> 2 <OutputDim> 18 <BuildVector> -1:1 7 0:2:5 3:-3:0 </BuildVector>\n");
  EXPECT_THAT(model.layers.at(0).indices, ElementsAre(5, -5));
  EXPECT_THAT(model.layers.at(1).tensors.at("linearity").values, ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(model.layers.at(2).indices, ElementsAre(-1, 0, 1, 7, 0, 2, 4, 3, 0));
}

TEST_F(PrototypeTest, IsRecognisedWhenAnArrayComesBeforeTheDimensions) {
  EXPECT_THAT(FromPrototype("<Splice> <ReadVector> [ 5 ] <InputDim> 1 <OutputDim> 1").layers.at(0).indices,
              ElementsAre(5));
}

TEST_F(PrototypeTest, SaysWhatIsWrong) {
  for (const auto& [text, message] : {
           std::pair{"<NnetProto>\n</NnetProto>", "no components"},
           {"<Sigmoid> 2 2", "this is no prototype"},
           {"<Sigmoid> <InputDim> 2\n<OutputDim> 2", "needs an <InputDim> and an <OutputDim>"},
           {"<Sigmoid> <InputDim> 2 <OutputDim> 2 <MaxNorm> 1", "unknown setting '<MaxNorm>'"},
           {"<Dropout> <InputDim> 2 <OutputDim> 2 <DropoutRate> 0,2", "<DropoutRate>: expected a number"},
           {"<LstmProjected> <InputDim> 2 <OutputDim> 2", "<CellDim> is 0"},
           {"<BlstmProjected> <InputDim> 2 <OutputDim> 3 <CellDim> 2", "cannot share 3 outputs"},
           {"<Splice> <InputDim> 1 <OutputDim> 3 <BuildVector> 1:-1 </BuildVector>", "'1:-1' is not a range"},
           {"<Splice> <InputDim> 1 <OutputDim> 2 <BuildVector> -1:1 </BuildVector>", "component 1 <Splice>"},
           {"<LinearTransform> <InputDim> 1 <OutputDim> 1 <ReadMatrix> absent", "cannot read absent"},
       }) {
    EXPECT_THAT(ErrorOf([text = text] { FromPrototype(text); }),
                AllOf(HasSubstr("nnet.proto: "), HasSubstr(message)));
  }
}

}  // namespace
}  // namespace senone
