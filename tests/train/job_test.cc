// Whole epochs, from tables to a trained model.
#include "train/job.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "data/corpus_folder.h"
#include "support/device_fixture.h"
#include "support/random_model.h"
#include "support/reference.h"
#include "train/epoch.h"

namespace senone {
namespace {

using Sketches = std::vector<LayerSketch>;

constexpr int kFeatures = 3;
constexpr int kClasses = 4;

const LayerSketch kSplice{.type = "Splice", .indices = {-1, 0, 1}};
const LayerSketch kLstm{"LstmProjected", 12, {{"CellDim", 20}}};
const LayerSketch kBlstm{"BlstmProjected", 12, {{"CellDim", 10}}};

constexpr BatchOptions kFrames{.minibatch_size = 64};
constexpr BatchOptions kChunks{.batching = Batching::kChunks, .num_streams = 8, .chunk_steps = 5};
constexpr BatchOptions kUtterances{.batching = Batching::kUtterances, .num_streams = 6};

struct Outcome {
  EpochResult last_epoch;
  Model model;
};

bool SameTensors(const Model& a, const Model& b) {
  return std::ranges::equal(a.layers, b.layers, {}, &Layer::tensors, &Layer::tensors);
}

void ExpectNear(const Model& actual, const Model& expected) {
  const reference::Network actual_network(actual.layers), expected_network(expected.layers);
  for (const auto& [key, tensor] : expected_network.tensors)
    EXPECT_TRUE(IsNearInNorm(actual_network.tensors.at(key), tensor, 1e-4))
        << key.second << " of layer " << key.first;
}

class Jobs : public DeviceTest {
 protected:
  // A label is made of two signs, one of them from the frame before. So it takes context to beat ln 2.
  std::vector<AlignedUtterance> MakeCorpus(int count, int longest) {
    std::vector<AlignedUtterance> utterances(count);
    for (auto& [x, labels] : utterances) {
      x = RandomMatrix(random_, RandomInt(random_, 1, longest), kFeatures, 2);
      for (int t = 0; t < x.rows; ++t)
        labels.push_back((x(t, 0) > 0 ? 2 : 0) + (x(std::max(t - 1, 0), 1) > 0 ? 1 : 0));
    }
    data_ = folder_.Write(utterances);
    return utterances;
  }

  Model Classifier(int inputs, Sketches hidden) {
    hidden.insert(hidden.end(), {{"AffineTransform", kClasses}, {"Softmax"}});
    return RandomModel(random_, inputs, hidden);
  }

  EpochResult Stream(Job& job, const BatchOptions& batching, const PassSettings& settings) const {
    ExampleReader reader(data_, job.Shape());
    return RunEpoch(job.GetTrainer(), job.OpenCorpus(WindowsOf(reader)), batching, settings);
  }

  Outcome Train(const Model& transform, const Model& model, const BatchOptions& batching,
                Precision precision = Precision::kFp32, int seed = 1, int epochs = 1) {
    device().AllowTf32(precision == Precision::kTf32);
    Job job(device(), transform, model, {.precision = precision, .optimizer = {.momentum = 0.5F}});
    EpochResult result;
    for (int epoch = 0; epoch < epochs; ++epoch)
      result = Stream(job, batching, {.learn_rate = 0.01F, .seed = seed, .epoch = epoch});
    EXPECT_TRUE(job.FetchModel());
    return {result, job.GetModel()};
  }

  CorpusFolder folder_;
  DataOptions data_;
};

TEST_P(Jobs, ScoreEveryFrameAlikeUnderEachBatching) {
  const std::vector<AlignedUtterance> corpus = MakeCorpus(40, 23);
  const std::vector<std::pair<Sketches, std::vector<BatchOptions>>> cases = {
      {{{"AffineTransform", 7}, {"Relu"}, {"Dropout"}}, {kFrames, kChunks, kUtterances}},
      {{kLstm, {"CuRecurrent", 6}}, {kChunks, kUtterances}},
      {{{.type = "ParallelComponent", .output_dim = 24, .nested = {{1, {kLstm}}, {2, {kLstm}}}}},
       {kChunks, kUtterances}},
      {{{"Tanh"}, {"SimpleSentenceAveragingComponent"}}, {kUtterances}},
      {{kSplice, kBlstm}, {kUtterances}}};
  for (const auto& [hidden, batchings] : cases) {
    const Model model = Classifier(kFeatures, hidden);
    double loss = 0;
    int frames = 0;
    for (const auto& [x, labels] : corpus) {
      const Matrix64 y = reference::Network(model.layers).Forward(x);
      for (int t = 0; t < x.rows; ++t, ++frames) loss -= std::log(y(t, labels[t]));
    }
    for (const auto& [precision, limit] : {std::pair{Precision::kFp32, 1e-5}, {Precision::kBf16, 2e-3}}) {
      Job job(device(), {}, model, {precision});
      for (const BatchOptions& batching : batchings) {
        SCOPED_TRACE(testing::Message()
                     << TypeNames(model) << ", batching " << static_cast<int>(batching.batching));
        const EpochResult result = Stream(job, job.Checked(batching), {.training = false});
        EXPECT_EQ(result.frames, frames);
        EXPECT_EQ(result.totals.weight, frames);
        EXPECT_NEAR(result.Loss(), loss / frames, limit);
      }
    }
  }
}

TEST_P(Jobs, TrainThroughATransformAsOnItsOutputs) {
  for (const Sketches& sketches :
       std::vector<Sketches>{{kSplice, {"AddShift"}, {"Rescale"}},
                             {kSplice, {"LinearTransform", 5}, kSplice, {"Rescale"}},
                             {kLstm},
                             {kBlstm, {"Softmax"}, {"AddShift"}}}) {
    const Model transform = RandomModel(random_, kFeatures, sketches);
    SCOPED_TRACE(TypeNames(transform));
    const Model model = Classifier(transform.OutputDim(), {{"AffineTransform", 6}, {"Tanh"}});
    std::vector<AlignedUtterance> corpus = MakeCorpus(30, 20);
    const Outcome through = Train(transform, model, kFrames);
    for (auto& [x, labels] : corpus)
      x = Tabulate(x.rows, transform.OutputDim(), reference::Network(transform.layers).Forward(x));
    data_ = folder_.Write(corpus);
    ExpectNear(through.model, Train({}, model, kFrames).model);
  }
}

// This layer's clip treats a batch's last step apart.
TEST_P(Jobs, TrainAlikeWithShapesRoundedUp) {
  MakeCorpus(40, 23);
  const Model model = Classifier(kFeatures, {kBlstm, {"RecurrentComponent", 5, {{"DiffClip", 0.05F}}}});
  BatchOptions rounded = kUtterances;
  rounded.few_shapes = true;
  ExpectNear(Train({}, model, rounded).model, Train({}, model, kUtterances).model);
}

TEST_P(Jobs, GiveTheSameBytesForTheSameSeed) {
  MakeCorpus(40, 23);
  for (const auto& [first, batching] :
       {std::pair{LayerSketch{"AffineTransform", 70}, kFrames}, {kLstm, kChunks}, {kBlstm, kUtterances}}) {
    const Model model = Classifier(kFeatures, {first, {"Dropout"}});
    for (const Precision precision : {Precision::kFp32, Precision::kBf16}) {
      const auto trained = [&, options = batching](int seed) {
        return Train({}, model, options, precision, seed).model;
      };
      const Model once = trained(1);
      EXPECT_TRUE(SameTensors(once, trained(1))) << first.type;
      EXPECT_FALSE(SameTensors(once, trained(2))) << first.type;
    }
  }
}

// A window must not be refilled while the device still has work queued on it.
TEST_P(Jobs, TrainOnAStreamedCorpusAsOnAResidentOne) {
  MakeCorpus(900, 400);
  const Model model = Classifier(kFeatures, {});
  const BatchOptions batching{.minibatch_size = 2000, .randomizer_size = 10000};
  const PassSettings pass{.learn_rate = 1e-4F};
  Job streamed(device(), {}, model, {}), resident(device(), {}, model, {});
  Stream(streamed, batching, pass);
  ExampleReader reader(data_, resident.Shape());
  const std::vector<Utterance> all = AllOf(resident.OpenCorpus(WindowsOf(reader)));
  bool given = false;
  RunEpoch(
      resident.GetTrainer(), [&] { return std::exchange(given, true) ? std::vector<Utterance>{} : all; },
      batching, pass);
  ASSERT_TRUE(streamed.FetchModel() && resident.FetchModel());
  EXPECT_TRUE(SameTensors(streamed.GetModel(), resident.GetModel()));
}

TEST_P(Jobs, LearnAsWellAtEachPrecision) {
  MakeCorpus(400, 7);
  const Model spliced = RandomModel(random_, kFeatures, {kSplice});
  const auto check = [&](const Model& transform, const Model& model, const BatchOptions& batching) {
    SCOPED_TRACE(TypeNames(model));
    const auto loss = [&](Precision precision) {
      return Train(transform, model, batching, precision, 1, /*epochs=*/3).last_epoch.Loss();
    };
    const double in_float = loss(Precision::kFp32);
    EXPECT_LT(in_float, 0.5);
    EXPECT_NEAR(loss(Precision::kTf32), in_float, 0.01);
    EXPECT_NEAR(loss(Precision::kBf16), in_float, 0.01);
  };
  check(spliced, Classifier(spliced.OutputDim(), {{"AffineTransform", 32}, {"Sigmoid"}}), kFrames);
  check({}, Classifier(kFeatures, {kLstm}), kChunks);
  check({}, Classifier(kFeatures, {kBlstm}),
        {.batching = Batching::kUtterances, .num_streams = 16, .few_shapes = true});
}

TEST_P(Jobs, RefuseABatchThatCannotFitWithItsSize) {
  MakeCorpus(2, 5);
  Job job(device(), {}, Classifier(kFeatures, {{"AffineTransform", 1 << 18}, {"Sigmoid"}}), {});
  // The hidden layer's outputs and their derivatives take 2 MB a frame.
  EXPECT_THAT(
      [&] {
        Stream(job, {.batching = Batching::kChunks, .num_streams = 1 << 10, .chunk_steps = 1 << 10}, {});
      },
      testing::ThrowsMessage<Error>(testing::HasSubstr("1024 x 1024 frames would take about 2048.")));
}

TEST_P(Jobs, NoticeDivergence) {
  MakeCorpus(40, 23);
  Job job(device(), {}, RandomModel(random_, kFeatures, {{"AffineTransform", kClasses}}),
          {.objective = Objective::kMse});
  EXPECT_FALSE(std::isfinite(Stream(job, kFrames, {.learn_rate = 1e10F}).Loss()));
  EXPECT_FALSE(job.FetchModel());
}

TEST_P(Jobs, RefuseSingleFramesForAModelWithContext) {
  for (const LayerSketch& sketch : {kSplice, kLstm, kBlstm}) {
    const Job job(device(), {}, Classifier(kFeatures, {{"Tanh"}, sketch}), {});
    EXPECT_THAT([&] { job.Checked(kFrames); },
                testing::ThrowsMessage<Error>(testing::HasSubstr("component 2 <" + sketch.type + ">")));
  }
}

TEST_P(Jobs, RefuseAnEpochInWhichNoFrameCounts) {
  MakeCorpus(1, 5);
  data_.utterance_weights = folder_.Archive("weights", "u0 0\n");
  Job job(device(), {}, Classifier(kFeatures, {}), {});
  for (const BatchOptions& batching : {kFrames, kChunks}) EXPECT_THROW(Stream(job, batching, {}), Error);
}

INSTANTIATE_ON_EACH_DEVICE(Jobs);

}  // namespace
}  // namespace senone
