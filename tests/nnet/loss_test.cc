#include "nnet/loss.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/scratch.h"
#include "support/batches.h"
#include "support/device_fixture.h"
#include "support/guarded_matrix.h"
#include "support/random_model.h"
#include "support/reference.h"

namespace senone {
namespace {

// A frame, with its targets on the host.
struct Frame {
  std::vector<Target> targets;
  float weight = 1;
};

// In turn: a hard label, the same for the largest output, a few targets, all of them, none, and no weight.
// The masses of several do not sum to 1.
std::vector<Frame> FramesOfEachKind(const HostMatrix& x, Random& random) {
  std::vector<Frame> frames(x.rows);
  for (int r = 0; r < x.rows; ++r) {
    const int kind = r % 6, largest = static_cast<int>(std::ranges::max_element(x.Row(r)) - x.Row(r).begin());
    frames[r].weight = kind == 5 ? 0 : 0.25F * static_cast<float>(RandomInt(random, 1, 8));
    if (kind == 0 || kind == 5) frames[r].targets = {{RandomInt(random, 0, x.cols - 1), 1}};
    if (kind == 1) frames[r].targets = {{largest, 1}};
    for (int id = 0; (kind == 2 || kind == 3) && id < x.cols;
         id += kind == 3 ? 1 : RandomInt(random, 1, x.cols / 2 + 1))
      frames[r].targets.push_back({id, static_cast<float>(RandomInt(random, 1, 100)) /
                                           (kind == 3 ? 70.0F * static_cast<float>(x.cols) : 200)});
  }
  return frames;
}

LossTotals ExpectedTotals(Objective objective, const Matrix64& x, const std::vector<Frame>& frames) {
  const Matrix64 y = reference::Softmax(x);
  LossTotals totals;
  for (int r = 0; r < x.rows; ++r) {
    const auto& [targets, weight] = frames[r];
    if (objective == Objective::kMse) {
      totals += {.loss = weight * reference::SquaredError(x, r, targets), .weight = weight};
    } else if (!targets.empty()) {
      double entropy = 0;
      for (const Target& target : targets) entropy -= target.mass * std::log(double{target.mass});
      const double* row = &x.values[static_cast<std::size_t>(r) * x.cols];
      const bool correct = std::max_element(row, row + x.cols) - row ==
                           std::ranges::max_element(targets, {}, &Target::mass)->id;
      totals +=
          {weight * reference::CrossEntropy(y, r, targets), weight * entropy, correct ? weight : 0, weight};
    }
  }
  return totals;
}

// In closed form, for rows too wide for finite differences.
Matrix64 ExpectedDerivative(Objective objective, const Matrix64& x, const std::vector<Frame>& frames) {
  Matrix64 dx = objective == Objective::kMse ? x : reference::Softmax(x);
  for (int r = 0; r < x.rows; ++r) {
    double mass = 0;
    for (const Target& target : frames[r].targets) mass += target.mass;
    for (int c = 0; c < x.cols; ++c) dx(r, c) *= frames[r].weight * (objective == Objective::kMse ? 1 : mass);
    for (const Target& target : frames[r].targets) dx(r, target.id) -= double{frames[r].weight} * target.mass;
  }
  return dx;
}

void ExpectNear(const LossTotals& actual, const LossTotals& expected) {
  EXPECT_NEAR(actual.loss, expected.loss, 1e-5 * (expected.loss + 1));
  EXPECT_NEAR(actual.target_entropy, expected.target_entropy, 1e-5 * (expected.target_entropy + 1));
  EXPECT_EQ(actual.correct, expected.correct);
  EXPECT_EQ(actual.weight, expected.weight);
}

LossPlan Single(Objective objective, int cols) { return {{{{objective, cols}, {0, cols}}}}; }

// The frames as a task on the columns from `first` up to `end` sees them.
std::vector<Frame> Within(std::vector<Frame> frames, int first, int end) {
  for (Frame& frame : frames) {
    std::erase_if(frame.targets, [&](Target target) { return target.id < first || target.id >= end; });
    for (Target& target : frame.targets) target.id -= first;
    if (frame.targets.empty()) frame.weight = 0;
  }
  return frames;
}

// Of cross-entropy after a softmax on each block.
LossTotals ExpectedBlockTotals(const Matrix64& x, const std::vector<int>& sizes,
                               const std::vector<Frame>& frames) {
  const Matrix64 y = reference::BlockSoftmax(x, sizes);
  // The accuracy, entropy and weight are those of one softmax that ranks the outputs alike.
  LossTotals totals = ExpectedTotals(Objective::kXent, y, frames);
  totals.loss = 0;
  for (int r = 0; r < x.rows; ++r)
    totals.loss += frames[r].weight * reference::CrossEntropy(y, r, frames[r].targets);
  return totals;
}

class Losses : public DeviceTest {
 protected:
  // Returns the derivative, in training.
  template <class T>
  HostMatrix Evaluate(Loss<T>& loss, const HostMatrix& x, const std::vector<Frame>& frames,
                      bool training = true) {
    std::vector<Target> all;
    for (const Frame& frame : frames) all.insert(all.end(), frame.targets.begin(), frame.targets.end());
    DeviceMemory memory(device());
    const Target* next = memory.Upload(all);
    BatchRows rows = BatchRows::Full({1, x.rows});
    for (int r = 0; r < x.rows; ++r) {
      rows.rows[r] = {nullptr, next, {0, 0}, static_cast<int>(frames[r].targets.size()), frames[r].weight};
      next += frames[r].targets.size();
    }
    const BatchOnDevice batch(device(), rows);
    const CuMatrix<T> outputs(device(), x);
    loss.Reserve(rows.shape, {});
    const MatrixView<const T> dx =
        loss.Evaluate(training ? batch.Training() : batch.Scoring(), outputs.View());
    return dx ? ToHost(device(), dx) : HostMatrix{};
  }

  template <class T>
  void CheckEachWidth(Objective objective) {
    for (const int cols : {1, 2, 33, 300, 1943, 8876}) {
      SCOPED_TRACE(cols);
      Loss<T> loss(device(), Single(objective, cols));
      const HostMatrix x = RandomNarrowMatrix(random_, 13, cols, 4);
      const std::vector<Frame> frames = FramesOfEachKind(x, random_);
      EXPECT_TRUE(IsNear(Evaluate(loss, x, frames), ExpectedDerivative(objective, x, frames),
                         {1e-6, StoredAs<T>(1e-5).relative}));
      ExpectNear(loss.Take(), ExpectedTotals(objective, x, frames));
    }
  }
};

TEST_P(Losses, CrossEntropy) {
  CheckEachWidth<float>(Objective::kXent);
  CheckEachWidth<Bf16>(Objective::kXent);
}

TEST_P(Losses, SquaredError) {
  CheckEachWidth<float>(Objective::kMse);
  CheckEachWidth<Bf16>(Objective::kMse);
}

TEST_P(Losses, DerivativesMatchFiniteDifferences) {
  for (const Objective objective : {Objective::kXent, Objective::kMse}) {
    const HostMatrix x = RandomMatrix(random_, 12, 9, 3);
    const std::vector<Frame> frames = FramesOfEachKind(x, random_);
    Matrix64 varied = x;
    const Matrix64 expected =
        reference::FiniteDifferences(varied, [&] { return ExpectedTotals(objective, varied, frames).loss; });
    Loss<float> loss(device(), Single(objective, 9));
    EXPECT_TRUE(IsNear(Evaluate(loss, x, frames), expected, {1e-5}));
  }
}

TEST_P(Losses, TotalsGatherOverBatchesOfAnySizeUntilTheyAreTaken) {
  Loss<float> loss(device(), Single(Objective::kXent, 9));
  LossTotals expected;
  for (const int rows : {6, 6, 40, 3}) {
    const HostMatrix x = RandomMatrix(random_, rows, 9, 3);
    const std::vector<Frame> frames = FramesOfEachKind(x, random_);
    EXPECT_EQ(Evaluate(loss, x, frames, /*training=*/false).rows, 0);
    expected += ExpectedTotals(Objective::kXent, x, frames);
  }
  ExpectNear(loss.Take(), expected);
  ExpectNear(loss.Take(), {});
}

TEST_P(Losses, TiesGoToTheFirstOutput) {
  Loss<float> loss(device(), Single(Objective::kXent, 3));
  Evaluate(loss, {3, 3, {0, 1, 1, 0, 1, 1, 0, 1, 0}},
           {{{{1, 1}}, 1}, {{{2, 1}}, 2}, {{{1, 0.5F}, {2, 0.5F}}, 4}});
  EXPECT_EQ(loss.Take().correct, 5);
}

TEST_P(Losses, AHopelessFrameCostsAFiniteAmount) {
  Loss<float> loss(device(), Single(Objective::kXent, 2));
  const HostMatrix dx = Evaluate(loss, {1, 2, {1000, -1000}}, {{{{1, 1}}}});
  EXPECT_TRUE(IsNear(dx, [](int /*r*/, int c) { return c == 0 ? 1 : -1; }, {1e-6}));
  EXPECT_NEAR(loss.Take().loss, -std::log(1e-20), 1e-4);
}

TEST_P(Losses, NanShowsOnlyInAFrameThatCounts) {
  for (const Objective objective : {Objective::kXent, Objective::kMse}) {
    Loss<float> loss(device(), Single(objective, 3));
    const HostMatrix x{1, 3, {1, NAN, 0}};
    EXPECT_EQ(Evaluate(loss, x, {{{{0, 1}}, 0}}), HostMatrix::Zeros(1, 3));
    ExpectNear(loss.Take(), {});
    Evaluate(loss, x, {{{{0, 1}}, 1}});
    EXPECT_TRUE(std::isnan(loss.Take().loss));
  }
}

// Whatever a frame's weight, a block without a target learns nothing.
TEST_P(Losses, BlocksHaveASoftmaxEach) {
  const HostMatrix x = RandomNarrowMatrix(random_, 60, 12, 3);
  const std::vector<Frame> frames = FramesOfEachKind(x, random_);
  Matrix64 varied = x;
  const auto exact = [&] { return ExpectedBlockTotals(varied, {3, 7, 2}, frames); };
  const Matrix64 expected = reference::FiniteDifferences(varied, [&] { return exact().loss; });
  const LossPlan plan{{{{Objective::kXent, 12}, {0, 3, 10, 12}}}};
  Loss<float> loss(device(), plan);
  EXPECT_TRUE(IsNear(Evaluate(loss, x, frames), expected, {1e-5}));
  ExpectNear(loss.Take(), exact());
  Loss<Bf16> narrow(device(), plan);
  EXPECT_TRUE(IsNear(Evaluate(narrow, x, frames), expected, StoredAs<Bf16>(1e-5)));
}

TEST_P(Losses, TasksCountTheFramesThatHaveTheirTargets) {
  const HostMatrix x = RandomMatrix(random_, 60, 12, 3);
  const std::vector<Frame> frames = FramesOfEachKind(x, random_);
  const LossPlan plan{{{{Objective::kXent, 5, 0.5F}, {0, 5}},
                       {{Objective::kMse, 3, 2}, {5, 8}},
                       {{Objective::kXent, 4, 1}, {8, 12}}},
                      /*multitask=*/true};
  Matrix64 varied = x;
  const auto exact = [&](const LossPlan::Part& part) {
    const int first = part.edges[0];
    return ExpectedTotals(
        part.task.objective,
        Tabulate64(x.rows, part.task.dim, [&](int r, int c) { return varied(r, first + c); }),
        Within(frames, first, part.edges[1]));
  };
  const auto weighted_sum = [&] {
    double sum = 0;
    for (const LossPlan::Part& part : plan.parts) sum += part.task.weight * exact(part).loss;
    return sum;
  };
  Loss<float> loss(device(), plan);
  EXPECT_TRUE(IsNear(Evaluate(loss, x, frames), reference::FiniteDifferences(varied, weighted_sum), {1e-5}));
  EXPECT_NEAR(loss.Take().loss / weighted_sum(), 1, 1e-5);
  for (std::size_t k = 0; k < plan.parts.size(); ++k)
    ExpectNear(loss.TakenByTask().at(k), exact(plan.parts[k]));
}

INSTANTIATE_ON_EACH_BACKEND(Losses);

TEST(PlanLoss, LeavesTheSoftmaxToCrossEntropyAlone) {
  Random random(1);
  const Model model = RandomModel(random, 3, {{"AffineTransform"}, {"Softmax"}});
  EXPECT_EQ(PlanLoss(model.layers, Objective::kXent).softmaxes, LayerSet{&model.layers[1]});
  EXPECT_THAT(PlanLoss(model.layers, Objective::kMse).softmaxes, testing::IsEmpty());
  EXPECT_THROW(PlanLoss(std::span(model.layers).first(1), Objective::kXent), Error);
}

TEST(PlanLoss, FindsNestedSoftmaxesAndSaysWhyTasksDoNotFit) {
  Random random(1);
  const Model model = RandomModel(
      random, 9,
      {{.type = "ParallelComponent",
        .nested = {
            {5, {{.type = "BlockSoftmax", .indices = {2, 3}}}}, {1, {{"Tanh"}}}, {3, {{"Softmax"}}}}}});
  const auto plan = [&](const char* text) {
    return PlanLoss(model.layers, Objective::kXent, ParseTasks(text));
  };
  const LossPlan good = plan("multitask,xent,5,1:mse:4:0.5");
  EXPECT_THAT(good.parts.at(0).edges, testing::ElementsAre(0, 2, 5));
  EXPECT_EQ(good.parts.at(1).task.weight, 0.5);
  EXPECT_EQ(good.softmaxes, LayerSet{model.layers[0].nested[0].layers.data()});
  for (const auto& [text, message] : {std::pair{"multitask,xent,5,1", "have 5 outputs, but the model has 9"},
                                      {"multitask,xent,6,1,xent,3,1", "task 1 is xent, but outputs 0 to 5"},
                                      {"multitask,xent,4,1,mse,5,1", "task 1 is xent, but outputs 0 to 3"},
                                      {"multitask,xent,2,1,mse,7,1", "share a <BlockSoftmax>"},
                                      {"multitask,xent,9", "expected xent, mse or multitask"},
                                      {"multitask,ctc,9,1", "found 'ctc'"},
                                      {"multitask,mse,0,1", "a task has 0 outputs"},
                                      {"multitask,mse,9,-1", "the weight -1"}}) {
    EXPECT_THAT(ErrorOf([&, text = text] { plan(text); }), testing::HasSubstr(message));
  }
}

}  // namespace
}  // namespace senone
