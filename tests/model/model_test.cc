#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/opened_files.h"
#include "base/scratch.h"
#include "model/kaldi/prototype.h"
#include "model/model_file.h"
#include "model/model_info.h"
#include "nnet/registry.h"
#include "support/random_model.h"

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
    for (const Model& nested : layer.nested) text += " {" + Contents(nested) + "}";
  }
  return text;
}

Layer SpecimenLayer(const LayerType& type, Random& random) {
  for (const std::vector<LayerSketch>& sketches : IntricateSpecimens()) {
    if (sketches.back().type == type.name)
      return RandomModel(random, kSpecimenInputs, sketches).layers.back();
  }
  Layer layer{&type, 3, 6, {}, type.has_indices ? std::vector{-4, 1} : std::vector<int>{}, {}};
  for (const SettingSpec& spec : type.settings) {
    if (spec.use == SettingSpec::kStoredCount) layer.settings[spec.name] = 5;
  }
  if (ErrorOf([&] { CheckedTensorSpecs(layer); }) != "(no error)") layer.output_dim = layer.input_dim;
  InitializeTensors(layer, random);
  return layer;
}

// One layer with random tensors, and with unequal dimensions if its type allows them.
Model Specimen(const LayerType& type, bool default_settings) {
  Random random(7);
  std::uniform_real_distribution<float> share(0.1F, 0.9F);
  Layer layer = SpecimenLayer(type, random);
  for (const SettingSpec& spec : type.settings) {
    if (spec.use == SettingSpec::kStored && !default_settings) layer.settings[spec.name] = share(random);
    if (spec.use == SettingSpec::kStoredFlag && !default_settings) layer.settings[spec.name] = 1;
    if (spec.use == SettingSpec::kStoredChoice && !default_settings) layer.settings[spec.name] = 0;
  }
  InitializeTensors(layer, random);  // A flag may call for more.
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

TEST_F(ModelFileTest, NegativeZeroIsTheSameInBothSyntaxes) {
  for (const char* bytes : {"<window> 1 1 <LearnRateCoef> -0 v 1 2", "<parametricrelu> 1 1 v 1 1 v 1 -0"}) {
    const Model model = FromBytes(bytes);
    for (const Spelling spelling : {kKaldiText, kTnetText})
      EXPECT_EQ(Contents(FromBytes(ToBytes(model, spelling))), Contents(model)) << spelling.name;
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
  // The ParallelComponent is refused for the Lstm in it, and the convolution for its overlapping patches.
  const std::set<std::string> not_in_kaldi = {
      "BatchNorm",         "Bypass",    "CuRecurrent",     "LayerNorm",    "Log", "Lstm",
      "ParallelComponent", "RbmSparse", "SparseLinearity", "StridedSplice"};
  const std::set<std::string> in_tnet = {
      "AddShift", "AffineTransform", "BlockSoftmax", "Copy",    "CuRecurrent", "LinearTransform", "Log",
      "Rbm",      "RbmSparse",       "Rescale",      "Sigmoid", "Softmax",     "SparseLinearity", "Splice"};
  for (const LayerType* type : Components().types) {
    const auto expect = [&](Spelling spelling, bool readable, const char* original) {
      PutFile("out.nnet", "old");
      const std::string error = ErrorOf([&] { ToBytes(Specimen(*type, true), spelling, /*strict=*/true); });
      EXPECT_EQ(error == "(no error)", readable) << error;
      if (!readable) {
        EXPECT_THAT(error, AllOf(HasSubstr(fmt::format("{} could not read component", original)),
                                 HasSubstr(fmt::format("component 1 <{}>", type->name))));
      }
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
           {"<blocklinearity> 3 5 m 1 2 1 2", "5 inputs and 3 outputs cannot be cut into 3 blocks"},
           {"<blocklinearity> 3 6 m 1 3 1 2 3", "is 1 x 3, but the dimensions call for 1 x 2"},
           {"<blocklinearity> 3 5 m 0 0", "is 0 x 0, but the dimensions call for 3 x 5"},
           {"<sharedlinearity> 2 2 0 m 1 1 1 v 1 0", "cannot be cut into 0 blocks"},
           {"<discretelinearity> 2 2 2 m 1 1 1 m 1 1 1 v 1 0",
            "the blocks give 2 outputs, but the bias has 1"},
           {"<discretelinearity> 2 3 2 m 1 1 1 m 1 1 1 v 2 0 0", "its nested networks have 2 and 2 in all"},
           {"<bias> 1 1 v 1 0 <ClusterLinearity> 1 1",
            "component 2 <ClusterLinearity>: Senone does not support this component of TNet's"},
           {"<transpose> 4 4 3", "component 1 <transpose>: 4 inputs are not 3 frames"},
           {"<copy> 1 2 v 1 0", "there is no column 0: they count from 1 to 2"},
           {"<rbm> 1 1 bern poisson m 1 1 1", "expected bern or gauss, found 'poisson'"},
           {"<blockarray> 1 1 1 <block> 1 <sigmoid> 1 1", "nested network 1: the data ends too early"},
           {"<blockarray> 1 1 1 <block> 1 <endblock>", "nested network 1 has no components"},
           {"<blockarray> 1 1 0", "it has no nested network"},
           {"<BlockSoftmax> 3 3 [ 1 1 ]", "its blocks have 2 columns in all"},
           {"<BlockSoftmax> 3 3 [ 4 -1 ]", "a block has no columns"},
           {"<ParallelComponent> 1 1 <NestedNnetCount> 2000000000 <NestedNnet> 1 <Nnet> <Maxout> 1 1",
            "component 1 <ParallelComponent>: nested network 1: unknown component type '<Maxout>'"},
           {"<SentenceAveragingComponent> 3 1 <Nnet> <Tanh> 1 1 </Nnet>", "the dimensions call for 1 and 2"},
           {"<MultiBasisComponent> 1 2 <Selector> <Nnet> <Tanh> 1 1 </Nnet> <NumBasis> 0",
            "but it has 0 bases"},
           {"<ConvolutionalComponent> 2 4 <PatchDim> 3 <PatchStep> 2 <PatchStride> 4",
            "do not cover <PatchStride> 4"},
           {"<ConvolutionalComponent> 9000 17999 <PatchDim> 9000 <PatchStep> 1 <PatchStride> 17999",
            "more than 16777216 values"},
           {"<MaxPoolingComponent> 2 4 <PoolSize> 2 <PoolStep> 1 <PoolStride> 1",
            "3 pools of 1 do not make 2"},
           {"<MaxPoolingComponent> 9000 17999 <PoolSize> 9000 <PoolStep> 1 <PoolStride> 1",
            "more than 16777216 members"},
           {"<BatchNorm> 6 6 <Channels> 4", "6 inputs are not whole runs of <Channels> 4"},
           {"<StridedSplice> 1 1 <Stride> 0 [ 0 ]", "<Stride> is 0"},
           {"<Bypass> 1 1 <Nnet> <Splice> 2 1 [ 0 1 ] </Nnet>",
            "has 1 inputs and 2 outputs, but needs 1 of each"},
           {"<Bypass> 1 1 <Nnet> <StridedSplice> 1 1 <Stride> 2 [ 0 ] </Nnet>",
            "nested network 1 has a stride"},
           {"<AveragePoolingComponent> 2 4", "<PoolSize> is 0"},
           {"<FramePoolingComponent> 1 2 <FeatureDim> 1 <FrameOffset> [ 1 ] <FrameWeight> [ 1 1 ]",
            "does not lie within the 2"},
           {"<SimpleSentenceAveragingComponent> 1 1 <OnlySumming> yes", "expected T or F"},
           {"<recurrent> 30000 30000 m 30000 60000 1", "the data ends too early"},
           {"<biasedlinearity> 1 1 m 2000000000 2000000000 1", "2000000000 rows are too many"},
           {"<biasedlinearity> 1 1 m -1 -1 1", "the number of rows, -1, is negative"},
           {"<expand> 1 1 v 2000000000 1", "2000000000 values are too many"},
           {"<transpose> 9000000 9000000 1 <transpose> 9000000 9000000 1",
            "component 2 <transpose>: the model lists more than 16777216"},
           {"<Transmit> 9000000 9000000 <Transmit> 9000000 9000000",
            "component 2 <Copy>: the model lists more than 16777216"},
           {"<bias> 2 2 v 2 1", "component 1 <bias>: the data ends too early"},
       }) {
    EXPECT_THAT(ErrorOf([text = bytes] { FromBytes(text); }),
                AllOf(HasSubstr("in.nnet: "), HasSubstr(message)));
  }
}

TEST_F(ModelFileTest, RefusesNestingWithoutEnd) {
  for (const std::string opening :
       {"<SentenceAveragingComponent> 2 1 <Nnet> ", "<blockarray> 1 1 1 <block> 1 "}) {
    std::string bytes;
    for (int depth = 0; depth < 50000; ++depth) bytes += opening;
    EXPECT_THAT(ErrorOf([&] { FromBytes(bytes); }), HasSubstr("nested more than 16 deep"));
  }
}

TEST_F(ModelFileTest, NestedComponentsCountTowardsTheLimit) {
  std::string layers, blocks;
  for (int count = 0; count < ModelBudget::kMostComponents; ++count) {
    layers += "<tanh> 1 1 ";
    blocks += "m 1 1 0 ";
  }
  EXPECT_EQ(std::ssize(FromBytes(layers).layers), ModelBudget::kMostComponents);
  for (const std::string& bytes : {"<blockarray> 1 1 1 <block> 1 " + layers + "<endblock>",
                                   "<SentenceAveragingComponent> 2 1 <Nnet> " + layers + "</Nnet>",
                                   "<log> 1 1 <discretelinearity> 1 1 2000000000 " + blocks})
    EXPECT_THAT(ErrorOf([&] { FromBytes(bytes); }), HasSubstr("more than 16384 components"));
}

TEST_F(ModelFileTest, NothingInAModelIsRunOrOpened) {
  PutFile("bait", "");
  for (const auto& [type, field] : {std::pair{"LinearTransform", "ReadMatrix"},
                                    {"Rbm", "VisibleBiasCmvnFilename"},
                                    {"ParallelComponent", "NestedNnet"},
                                    {"ParallelComponent", "NestedNnetProto"},
                                    {"SentenceAveragingComponent", "NestedNnetFilename"},
                                    {"MultiBasisComponent", "SelectorProto"},
                                    {"MultiBasisComponent", "SelectorFilename"}}) {
    for (const auto& [name, file] : {std::pair{"bait", "bait"}, {">ran|", "ran"}}) {
      const std::string tag = fmt::format("<{}> ", type);
      const std::string fields = fmt::format(
          "{}<{}> {} ", tag == "<Rbm> " ? "<VisibleType> bern <HiddenType> bern " : "", field, name);
      const std::string prototype = fmt::format("{}<InputDim> 1 <OutputDim> 1 {}", tag, fields);
      EXPECT_THAT(FilesOpenedBy([&] { ErrorOf([&] { FromPrototype(prototype); }); }), testing::Contains(file))
          << prototype;
      for (const std::string& bytes :
           {prototype, "<Nnet> " + prototype, fmt::format("<Nnet> {}1 1 {}", tag, fields),
            fmt::format("<bias> 1 1 v 1 0 {}1 1 {}", tag, fields),
            fmt::format("{}{}{}{}", kBinaryMark, tag, SizedBytes(1, 1), fields)})
        EXPECT_THAT(FilesOpenedBy([&] { ErrorOf([&] { FromBytes(bytes); }); }), ElementsAre("in.nnet"))
            << bytes;
    }
  }
}

// Each is the same layer as the Kaldi component beside it, and keeps its own tag.
TEST_F(ModelFileTest, TnetsTagsAreSpellingsOfKaldisComponents) {
  const std::string slices = "<ConvolutionalComponent> 2 4 <PatchDim> 2 <PatchStep> 2 <PatchStride> 4 ";
  const std::string both =
      "<NestedNnetCount> 2 <NestedNnet> 1 <Nnet> <AffineTransform> 1 2 [ 1 2 ] [ 5 ] </Nnet> "
      "<NestedNnet> 2 <Nnet> <AffineTransform> 2 1 [ 3\n4 ] [ 6 7 ] </Nnet> </ParallelComponent>";
  for (const auto& [tnet, kaldi] : std::vector<std::pair<std::string, std::string>>{
           {"<transpose> 6 6 \n2 \n", "<Copy> 6 6 [ 1 4 2 5 3 6 ]"},
           {"<copy> 6 6 \nv 6 1 4 2 5 3 6 \n", "<Copy> 6 6 [ 1 4 2 5 3 6 ]"},
           {"<blocksoftmax> 3 3 \nv 2 1 2 \n", "<BlockSoftmax> 3 3 [ 1 2 ]"},
           {"<rbm> 1 2 \ngauss bern m 1 2 \n1 2 \nv 2 3 4 \nv 1 5 \n",
            "<Rbm> 1 2 gauss bern [ 1 2 ] [ 3 4 ] [ 5 ]"},
           {"<rbmsparse> 1 1 \nbern bern m 1 1 \n1 \nv 1 2 \nv 1 3 \n0.5 \n",
            "<RbmSparse> 1 1 <SparsityCost> 0.5 bern bern [ 1 ] [ 2 ] [ 3 ]"},
           {"<blocklinearity> 2 4 \nm 1 2 \n1 2 \n",
            slices + "<LearnRateCoef> 0 <BiasLearnRateCoef> 0 <Filters> [ 1 2 ] <Bias> [ 0 ]"},
           {"<sharedlinearity> 2 4 \n2 \nm 1 2 \n1 2 \nv 1 3 \n",
            slices + "<LearnRateCoef> 0.5 <BiasLearnRateCoef> 0.5 <Filters> [ 1 2 ] <Bias> [ 3 ]"},
           {"<discretelinearity> 3 3 \n2 \nm 1 2 \n1 2 \nm 2 1 \n3 \n4 \nv 3 5 6 7 \n",
            "<ParallelComponent> 3 3 " + both},
           {"<blockarray> 3 3 \n2 \n<block> 1 \n<biasedlinearity> 1 2 \nm 1 2 \n1 2 \nv 1 5 \n<endblock> \n"
            "<block> 2 \n<biasedlinearity> 2 1 \nm 2 1 \n3 \n4 \nv 2 6 7 \n<endblock> \n",
            "<ParallelComponent> 3 3 " + both}}) {
    EXPECT_EQ(Contents(FromBytes(tnet)), Contents(FromBytes(kaldi)));
    EXPECT_EQ(ToBytes(FromBytes(tnet), kTnetText), tnet);
    EXPECT_EQ(Contents(FromBytes(ToBytes(FromBytes(kaldi), kTnetText, /*strict=*/true))),
              Contents(FromBytes(kaldi)));
  }
}

TEST_F(ModelFileTest, ASparseLinearityHasUpToTwoMoreMatrices) {
  for (const auto& [more, first] :
       {std::pair{"", 1.0F}, {"m 1 2 0 1", 0.0F}, {"m 1 2 0 1 m 1 2 9 9", 0.0F}}) {
    const Model model = FromBytes(fmt::format("<sparselinearity> 1 2 m 1 2 3 4 v 1 5 {} <log> 1 1", more));
    EXPECT_THAT(model.layers.at(0).tensors.at("mask").values, ElementsAre(first, 1));
    EXPECT_TRUE(model.layers.at(1).Is("Log"));
  }
}

TEST_F(ModelFileTest, ReadsTheComponentsOfForksAsKaldisOwn) {
  const std::string expected =
      Contents(FromBytes("<Copy> 2 2 [ 1 2 ] <Splice> 2 2 [ 5 ] <Relu> 2 2 <Relu> 2 2"));
  EXPECT_EQ(Contents(FromBytes(
                "<Nnet> <Transmit> 2 2 <TimeShift> 2 2 <Shift> 5\n<ReLU> 2 2 <RectifiedLinear> 2 2 </Nnet>")),
            expected);
  // In binary too, a line break follows the shift.
  EXPECT_EQ(Contents(FromBytes(kBinaryMark + "<Nnet> <TimeShift> " + SizedBytes(2, 2) + "<Shift> " +
                               SizedBytes(5) + "\n</Nnet> ")),
            Contents(FromBytes("<Splice> 2 2 [ 5 ]")));
  const std::string dims = " <InputDim> 2 <OutputDim> 2";
  EXPECT_EQ(Contents(FromPrototype(fmt::format(
                "<Transmit>{0}\n<TimeShift>{0} <Shift> 5\n<ReLU>{0}\n<RectifiedLinear>{0}", dims))),
            expected);
  EXPECT_EQ(Contents(FromPrototype("<LstmProjectedStreams>" + dims +
                                   " <CellDim> 3 <ParamScale> 0.01 <NumStream> 4")),
            Contents(FromPrototype("<LstmProjected>" + dims + " <CellDim> 3 <ParamRange> 0.01")));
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

TEST_F(PrototypeTest, TakesASelectorAndBases) {
  PutFile("selector", "<Softmax> <InputDim> 2 <OutputDim> 2");
  PutFile("basis", "<LinearTransform> <InputDim> 2 <OutputDim> 2");
  PutFile("tanh", "<Tanh> 2 2");
  PutFile("sigmoid", "<Sigmoid> 2 2");
  const auto nested = [](const std::string& bases) {
    return FromPrototype("<MultiBasisComponent> <InputDim> 4 <OutputDim> 2 <SelectorProto> selector " + bases)
        .layers.at(0)
        .nested;
  };
  EXPECT_EQ(Contents(nested("").at(2)), Contents(FromBytes("<AffineTransform> 2 2 [ 1 0\n0 1 ] [ 0 0 ]")));
  const std::vector<Model> drawn = nested("<BasisProto> basis");
  EXPECT_NE(Contents(drawn.at(1)), Contents(drawn.at(2)));
  EXPECT_EQ(TypeNames(nested("<BasisFilename> tanh").at(2)), "Tanh");
  EXPECT_EQ(TypeNames(nested("<BasisFilenameVector> tanh sigmoid </BasisFilenameVector>").at(2)), "Sigmoid");
}

TEST_F(PrototypeTest, TakesAnRbmsVisibleBiasFromItsInputsMeans) {
  PutFile("cmvn", "<AddShift> 3 3 [ -0.5 -0.75 0 ]");
  const Model model = FromPrototype(
      "<Rbm> <InputDim> 3 <OutputDim> 1 <VisibleType> Bernoulli <HiddenType> Gaussian "
      "<VisibleBiasCmvnFilename> cmvn");
  EXPECT_THAT(model.layers.at(0).tensors.at("visible_bias").values,
              testing::Pointwise(testing::FloatNear(1e-4), {0.0, std::log(3), -std::log(9999)}));
  EXPECT_THAT(ToBytes(model, kKaldiText), HasSubstr("\nbern gauss  [\n"));
}

TEST_F(PrototypeTest, IsRecognisedWhenAnArrayComesBeforeTheDimensions) {
  EXPECT_THAT(FromPrototype("<Splice> <ReadVector> [ 5 ] <InputDim> 1 <OutputDim> 1").layers.at(0).indices,
              ElementsAre(5));
}

TEST_F(PrototypeTest, WhatItNamesCountsTowardsTheLimits) {
  PutFile("wide", "<Softmax> <InputDim> 16000000 <OutputDim> 16000000");
  PutFile("tanh", "<Tanh> 1 1");
  PutFile("tanh.proto", "<Tanh> <InputDim> 1 <OutputDim> 1");
  PutFile("empty", "<Nnet> </Nnet>");
  const auto refusal = [](const std::string& bases) {
    return ErrorOf([&] {
      FromPrototype("<MultiBasisComponent> <InputDim> 16000001 <OutputDim> 1 <SelectorProto> wide " + bases);
    });
  };
  for (const char* bases : {"", "<BasisFilename> tanh", "<BasisProto> tanh.proto"})
    EXPECT_THAT(refusal(bases), HasSubstr("more than 16384 components")) << bases;
  EXPECT_THAT(refusal("<BasisFilename> empty"), HasSubstr("empty has no components"));
}

TEST_F(PrototypeTest, TheLimitOnValuesIsOnAllArraysTogether) {
  PutFile("two",
          "<AffineTransform> <InputDim> 2 <OutputDim> 2\n<AffineTransform> <InputDim> 2 <OutputDim> 2");
  const auto refusal = [](int most_values) {
    Input input("two");
    return ErrorOf([&] { ReadPrototype(input, Components(), {.budget = ModelBudget(most_values)}); });
  };
  EXPECT_EQ(refusal(12), "(no error)");
  EXPECT_THAT(refusal(11),
              HasSubstr("component 2 <AffineTransform>: the model's arrays have more than 11 values"));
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
           {"<Rbm> <InputDim> 1 <OutputDim> 1 <HiddenType> bern", "needs a <VisibleType>: bern or gauss"},
           {"<ParallelComponent> <InputDim> 1 <OutputDim> 1 <NestedNnetProto> nnet.proto",
            "nested more than 16 deep"},
           {"<MultiBasisComponent> <InputDim> 2 <OutputDim> 1", "needs one <SelectorProto>"},
           {"<FramePoolingComponent> <InputDim> 1 <OutputDim> 1 <FeatureDim> 1 <PoolSize> [ 1 ]",
            "differ in length"},
           {"<FramePoolingComponent> <InputDim> -2147483648 <OutputDim> 1 <FeatureDim> 1",
            "the dimension -2147483648"},
           {"<FramePoolingComponent> <InputDim> 1 <OutputDim> 1 <FeatureDim> 2147483647", "must be at most"},
           {"<Lstm> <InputDim> 40000 <OutputDim> 13000", "arrays have more than 2147483647 values in all"},
       }) {
    EXPECT_THAT(ErrorOf([text = text] { FromPrototype(text); }),
                AllOf(HasSubstr("nnet.proto: "), HasSubstr(message)));
  }
}

}  // namespace
}  // namespace senone
