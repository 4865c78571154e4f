// Runs of updates against Kaldi's SGD and Loshchilov and Hutter's AdamW in float64, with gradients by finite
// differences.
#include "train/trainer.h"

#include <cmath>
#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "support/batches.h"
#include "support/device_fixture.h"
#include "support/random_model.h"
#include "support/reference.h"

namespace senone {
namespace {

constexpr int kInputs = 4;
constexpr int kOutputs = 3;

// Random utterances, on the host for the reference and on the device for the trainer.
struct RandomBatch {
  RandomBatch(Device& device, BatchShape shape, Random& random)
      : rows(BatchRows::Ragged(shape, random)), window(device) {
    const int frames = static_cast<int>(rows.Frames().size());
    examples.features = RandomNarrowMatrix(random, frames, kInputs, 2);
    for (int i = 0; i < frames; ++i) {
      examples.targets.targets.push_back({RandomInt(random, 0, kOutputs - 1), 1});
      examples.targets.EndFrame();
      examples.weights.push_back(0.5F * static_cast<float>(RandomInt(random, 1, 3)));
    }
    window.Assign(examples);
    int frame = 0;
    for (const std::vector<int>& utterance : rows.Utterances()) {
      examples.lengths.push_back(static_cast<int>(utterance.size()));
      for (const int row : utterance) rows.rows[row] = window.Frame(frame++, rows.rows[row].position);
    }
  }

  void AppendTo(Plan& plan) const {
    plan.batches.push_back({rows.shape, examples.features.rows, rows.shape.steps - 1});
    plan.rows.insert(plan.rows.end(), rows.rows.begin(), rows.rows.end());
  }

  BatchRows rows;
  Examples examples;
  Window window;
};

class ReferenceTrainer {
 public:
  ReferenceTrainer(const Model& model, TrainerOptions options)
      : network_(model.layers), options_(std::move(options)) {}

  const reference::Tensors& Tensors() const { return network_.tensors; }

  // Returns the loss.
  double RunPass(const std::deque<RandomBatch>& batches, const PassSettings& settings) {
    reference::Tensors velocities;
    for (const auto& [key, tensor] : network_.tensors) velocities[key] = Matrix64(tensor.rows, tensor.cols);
    double loss = 0;
    for (const RandomBatch& batch : batches) {
      loss += Loss(batch.examples);
      if (!settings.training) continue;
      const int frames = batch.examples.features.rows;
      ++updates_;
      for (const auto& [key, gradient] :
           Clipped(network_.Gradients([&] { return Loss(batch.examples); }), frames)) {
        const Layer& layer = *network_.all[key.first];
        const reference::SgdRule rule = RuleFor(layer, key.second, settings.learn_rate, frames);
        Matrix64& weights = network_.tensors[key];
        for (std::size_t i = 0; i < weights.values.size(); ++i) {
          if (options_.optimizer.kind == OptimizerKind::kSgd) {
            rule.Update(gradient.values[i], weights.values[i], velocities[key].values[i]);
          } else {
            UpdateByAdamW(gradient.values[i] / frames, rule.rate, IsBias(key.second), weights.values[i]);
          }
        }
        if (key.second == "linearity") LimitRows(SettingOrZero(layer, "MaxNorm"), weights);
      }
    }
    return loss;
  }

 private:
  static bool IsBias(const std::string& name) { return name.ends_with("bias") || name.contains("peephole"); }

  reference::Tensors Clipped(reference::Tensors gradients, int frames) const {
    const double limit = options_.optimizer.clip_norm * frames;
    double norm = 0;
    for (const auto& [key, gradient] : gradients)
      for (const double value : gradient.values) norm = std::hypot(norm, value);
    if (limit == 0 || norm <= limit) return gradients;
    for (auto& [key, gradient] : gradients)
      for (double& value : gradient.values) value *= limit / norm;
    return gradients;
  }

  void UpdateByAdamW(double gradient, double rate, bool is_bias, double& weight) {
    auto& [mean, square] = moments_[&weight];
    mean = 0.9 * mean + 0.1 * gradient;
    square = 0.999 * square + 0.001 * gradient * gradient;
    if (!is_bias) weight -= rate * options_.optimizer.weight_decay * weight;
    weight -= rate * mean / (1 - std::pow(0.9, updates_)) /
              (std::sqrt(square / (1 - std::pow(0.999, updates_))) + 1e-8);
  }

  static double SettingOrZero(const Layer& layer, const char* name) {
    return layer.type->FindSetting(name) != nullptr ? layer.Setting(name) : 0;
  }

  static void LimitRows(double limit, Matrix64& weights) {
    for (int r = 0; limit > 0 && r < weights.rows; ++r) {
      double norm = 0;
      for (int c = 0; c < weights.cols; ++c) norm = std::hypot(norm, weights(r, c));
      for (int c = 0; norm > limit && c < weights.cols; ++c) weights(r, c) *= limit / norm;
    }
  }

  reference::SgdRule RuleFor(const Layer& layer, const std::string& name, double learn_rate,
                             double frames) const {
    const bool is_bias = IsBias(name);
    return {.rate = learn_rate * layer.Setting(is_bias ? "BiasLearnRateCoef" : "LearnRateCoef"),
            .frames = frames,
            .momentum = options_.optimizer.momentum,
            .clip = SettingOrZero(layer, "GradClip"),
            .l1 = is_bias ? 0 : options_.optimizer.l1_penalty,
            .l2 = is_bias ? 0 : options_.optimizer.l2_penalty};
  }

  double Loss(const Examples& examples) const {
    const auto frame_loss =
        options_.objective == Objective::kXent ? reference::CrossEntropy : reference::SquaredError;
    double loss = 0;
    int frame = 0;
    for (const int length : examples.lengths) {
      const Matrix64 y = network_.Forward(examples.features.Block(frame, length, 0, kInputs));
      for (int t = 0; t < length; ++t, ++frame)
        loss += examples.weights[frame] * frame_loss(y, t, examples.targets.Frame(frame));
    }
    return loss;
  }

  reference::Network network_;
  TrainerOptions options_;
  int updates_ = 0;
  std::map<const double*, std::pair<double, double>> moments_;  // AdamW's, for each weight.
};

Matrix64 Change(const Matrix64& after, const Matrix64& before) {
  return Tabulate64(after.rows, after.cols, [&](int r, int c) { return after(r, c) - before(r, c); });
}

class Trainers : public DeviceTest {
 protected:
  // Each shape comes often enough to be recorded and replayed; then a larger one moves the memory.
  std::deque<RandomBatch> Batches(BatchShape usual, BatchShape smaller, BatchShape larger) {
    std::deque<RandomBatch> batches;
    for (const BatchShape shape :
         {usual, usual, usual, usual, smaller, usual, smaller, smaller, larger, usual, larger, smaller})
      batches.emplace_back(device(), shape, random_);
    return batches;
  }

  // In plans of five batches. Returns the loss.
  static double RunPass(Trainer& trainer, const std::deque<RandomBatch>& batches,
                        const PassSettings& settings) {
    trainer.BeginPass(settings);
    Plan plan;
    for (const RandomBatch& batch : batches) {
      batch.AppendTo(plan);
      if (plan.batches.size() == 5 || &batch == &batches.back()) {
        trainer.Run({plan.batches, plan.rows});
        plan = {};
      }
    }
    return trainer.TakeTotals().loss;
  }

  void Check(const Model& initial, const std::deque<RandomBatch>& batches, Objective objective,
             const OptimizerOptions& optimizer) {
    const std::vector<PassSettings> passes = {
        {.learn_rate = 0.02F}, {.training = false, .learn_rate = 1}, {.learn_rate = 0.01F}};
    ReferenceTrainer exact(initial, {.objective = objective, .optimizer = optimizer});
    std::vector<double> losses;
    losses.reserve(passes.size());
    for (const PassSettings& pass : passes) losses.push_back(exact.RunPass(batches, pass));

    for (const auto& [precision, limit] : {std::pair{Precision::kFp32, 2e-4}, {Precision::kBf16, 0.12}}) {
      SCOPED_TRACE(precision == Precision::kBf16 ? "bf16" : "fp32");
      const auto trainer = Trainer::Create(device(), {}, initial, {precision, objective, optimizer});
      for (std::size_t i = 0; i < passes.size(); ++i)
        EXPECT_NEAR(RunPass(*trainer, batches, passes[i]) / losses[i], 1, limit / 10) << "pass " << i;
      Model trained = initial;
      trainer->Save(trained);
      for (const auto& [key, expected] : exact.Tensors()) {
        const auto& [index, name] = key;
        const HostMatrix &before = AllLayers(initial.layers)[index]->tensors.at(name),
                         &after = AllLayers(trained.layers)[index]->tensors.at(name);
        EXPECT_TRUE(IsNearInNorm(Change(after, before), Change(expected, before), limit))
            << name << " of layer " << index;
      }
    }
  }

  Model FeedForward(float max_norm) {
    return RandomModel(
        random_, kInputs,
        {{"AddShift"},
         {"Rescale", 0, {{"LearnRateCoef", 0.5F}}},
         {"AffineTransform", 5, {{"LearnRateCoef", 2}, {"BiasLearnRateCoef", 0.5F}, {"MaxNorm", max_norm}}},
         {"Sigmoid"},
         {"LinearTransform", 4},
         {"Tanh"},
         {"AffineTransform", kOutputs, {{"MaxNorm", max_norm}}},
         {"Softmax"}});
  }
};

TEST_P(Trainers, FollowEachRuleOfSgd) {
  const auto batches = Batches({1, 8}, {1, 3}, {1, 20});
  for (const OptimizerOptions sgd : {OptimizerOptions{},
                                     {.momentum = 0.7F},
                                     {.l1_penalty = 0.02F},
                                     {.l2_penalty = 0.05F},
                                     {0.5F, 0.01F, 0.02F}}) {
    SCOPED_TRACE(testing::Message() << "momentum " << sgd.momentum << ", L1 " << sgd.l1_penalty << ", L2 "
                                    << sgd.l2_penalty);
    Check(FeedForward(0), batches, Objective::kXent, sgd);
  }
}

TEST_P(Trainers, FollowAdamW) {
  const auto batches = Batches({1, 8}, {1, 3}, {1, 20});
  for (const float weight_decay : {0.0F, 0.5F})
    Check(FeedForward(0), batches, Objective::kXent,
          {.kind = OptimizerKind::kAdamW, .weight_decay = weight_decay});
}

TEST_P(Trainers, ClipTheNormOfTheWholeGradient) {
  const auto batches = Batches({1, 8}, {1, 3}, {1, 20});
  for (const float limit : {0.05F, 0.4F, 100.0F}) {
    SCOPED_TRACE(limit);
    Check(FeedForward(1), batches, Objective::kXent, {.momentum = 0.5F, .clip_norm = limit});
    Check(FeedForward(0), batches, Objective::kXent, {.kind = OptimizerKind::kAdamW, .clip_norm = limit});
  }
}

TEST_P(Trainers, LimitTheNormOfRows) {
  Check(FeedForward(1), Batches({1, 8}, {1, 3}, {1, 20}), Objective::kXent, {.momentum = 0.5F});
}

TEST_P(Trainers, TakeMseThroughTheSoftmax) {
  Check(FeedForward(0), Batches({1, 8}, {1, 3}, {1, 20}), Objective::kMse, {});
}

// Padding must not count in the penalties.
TEST_P(Trainers, TrainRecurrentLayersWithClippedMomentum) {
  const auto batches = Batches({5, 3}, {3, 2}, {6, 5});
  const decltype(Layer::settings) settings = {
      {"CellDim", 3}, {"DiffClip", 0}, {"GradClip", 0.5F}, {"BiasLearnRateCoef", 2}};
  for (const LayerSketch& sketch :
       {LayerSketch{"LstmProjected", 2, settings}, {"BlstmProjected", 4, settings}, {"CuRecurrent", 3}}) {
    SCOPED_TRACE(sketch.type);
    const Model model = RandomModel(
        random_, kInputs, {{"LinearTransform", 2}, sketch, {"AffineTransform", kOutputs}, {"Softmax"}});
    Check(model, batches, Objective::kXent, {.momentum = 0.5F, .l2_penalty = 0.01F});
  }
}

// Kaldi's convolution ignores momentum and the penalties, and the network in its SentenceAveragingComponent
// ignores the rate.
TEST_P(Trainers, TrainConvolutionsAndNestedNetworksLikeAnyOther) {
  const LayerSketch convolution{
      "ConvolutionalComponent", 6, {{"PatchDim", 2}, {"PatchStep", 1}, {"PatchStride", 4}}};
  const LayerSketch averaging{.type = "SentenceAveragingComponent",
                              .output_dim = 8,
                              .nested = {{6, {{"AffineTransform", 2}, {"Tanh"}}}}};
  const LayerSketch heads{.type = "ParallelComponent",
                          .output_dim = kOutputs,
                          .nested = {{5, {{"AffineTransform", 2}, {"Softmax"}}}, {3, {{"CuRecurrent", 1}}}}};
  Check(RandomModel(random_, kInputs, {{"AddShift"}, convolution, {"Tanh"}, averaging, heads}),
        Batches({5, 3}, {3, 2}, {6, 5}), Objective::kMse, {.momentum = 0.5F, .l2_penalty = 0.01F});
}

TEST_P(Trainers, TakeCrossEntropyThroughNestedSoftmaxes) {
  const LayerSketch heads{.type = "ParallelComponent",
                          .output_dim = kOutputs,
                          .nested = {{4, {{"AffineTransform", 2}, {"Softmax"}}}, {1, {{"Softmax"}}}}};
  for (const LayerSketch& last : {heads, {.type = "BlockSoftmax", .indices = {2, 1}}}) {
    Check(RandomModel(random_, kInputs, {{"AffineTransform", last.nested.empty() ? kOutputs : 5}, last}),
          Batches({1, 8}, {1, 3}, {1, 20}), Objective::kXent, {});
  }
}

TEST_P(Trainers, KeepMasksAndNormalisedPoolsAfterEveryUpdate) {
  const LayerSketch pooling{
      "FramePoolingComponent", 4, {{"FeatureDim", 2}, {"Normalize", 1}, {"LearnRateCoef", 1}}, {0, 3, 1, 2}};
  Model model = RandomModel(random_, kInputs,
                            {{"SparseLinearity", 6}, pooling, {"AffineTransform", kOutputs}, {"Softmax"}});
  HostMatrix& mask = model.layers[0].tensors["mask"] =
      Tabulate(6, kInputs, [](int r, int c) { return (r + c) % 2; });
  for (const Precision precision : {Precision::kFp32, Precision::kBf16}) {
    const auto trainer =
        Trainer::Create(device(), {}, model, {.precision = precision, .optimizer = {.momentum = 0.5F}});
    RunPass(*trainer, Batches({1, 8}, {1, 3}, {1, 20}), {.learn_rate = 0.02F});
    const TrainerState state = trainer->Snapshot();
    for (std::size_t i = 0; i < mask.values.size(); ++i)
      EXPECT_EQ(state.tensors.at("1.linearity").values[i] == 0, mask.values[i] == 0);
    const std::vector<float>& weights = state.tensors.at("2.weights").values;
    EXPECT_GE(std::ranges::min(weights), 0);
    EXPECT_NEAR(weights[0] + weights[1] + weights[2], 1, 1e-6);
    EXPECT_NEAR(weights[3] + weights[4], 1, 1e-6);
  }
}

TEST_P(Trainers, PruneASparseLayersSmallWeightsWhenTheySave) {
  Model model = RandomModel(random_, 3, {{"SparseLinearity", 1}});
  model.layers[0].tensors["linearity"].values = {0.0009F, -0.002F, -0.0009F};
  model.layers[0].tensors["mask"] = Filled(1, 3, 1);
  Trainer::Create(device(), {}, model, {.objective = Objective::kMse})->Save(model);
  EXPECT_EQ(model.layers[0].tensors["linearity"], (HostMatrix{1, 3, {0, -0.002F, 0}}));
  EXPECT_EQ(model.layers[0].tensors["mask"], (HostMatrix{1, 3, {0, 1, 0}}));
}

TEST_P(Trainers, LeaveFrozenTensorsAlone) {
  Model model = FeedForward(0.1F);
  model.layers[2].settings["LearnRateCoef"] = model.layers[6].settings["BiasLearnRateCoef"] = 0;
  const auto trainer = Trainer::Create(device(), {}, model, {.optimizer = {0.5F, 0.01F, 0.02F}});
  RunPass(*trainer, Batches({1, 8}, {1, 3}, {1, 20}), {.learn_rate = 0.02F});
  Model trained = model;
  trainer->Save(trained);
  const auto changed = [&](int layer, const char* name) {
    return trained.layers[layer].tensors[name] != model.layers[layer].tensors[name];
  };
  EXPECT_FALSE(changed(2, "linearity"));
  EXPECT_TRUE(changed(2, "bias"));
  EXPECT_TRUE(changed(6, "linearity"));
  EXPECT_FALSE(changed(6, "bias"));
}

// As when the schedule rejects an epoch.
TEST_P(Trainers, StartAfreshFromASnapshot) {
  const Model model = FeedForward(0);
  const auto batches = Batches({1, 8}, {1, 3}, {1, 20});
  const auto trainer =
      Trainer::Create(device(), {}, model, {.precision = Precision::kBf16, .optimizer = {.momentum = 0.9F}});
  const TrainerState start = trainer->Snapshot();
  const double first = RunPass(*trainer, batches, {.learn_rate = 0.02F});
  EXPECT_FALSE(std::isfinite(RunPass(*trainer, batches, {.learn_rate = INFINITY})));
  trainer->Restore(start);
  EXPECT_EQ(RunPass(*trainer, batches, {.learn_rate = 0.02F}), first);
}

TEST_P(Trainers, RefuseASnapshotOfOtherShapes) {
  const auto trainer = Trainer::Create(device(), {}, FeedForward(0), {.optimizer = {.momentum = 0.9F}});
  const TrainerState start = trainer->Snapshot();
  for (const auto& [name, tensor] : start.tensors) {
    TrainerState other = start;
    other.tensors[name] = HostMatrix::Zeros(tensor.rows, tensor.cols + 1);
    EXPECT_THROW(trainer->Restore(other), Error) << name;
  }
  EXPECT_THROW(trainer->Restore({}), Error);
}

INSTANTIATE_ON_EACH_DEVICE(Trainers);

}  // namespace
}  // namespace senone
