// CTC and lattice-free MMI against the float64 sums of support/path_sums.h, against every path in turn, and
// against finite differences.
#include "nnet/graph_criterion.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>
#include <vector>

#include "cumatrix/graph_view.h"
#include "support/batches.h"
#include "support/device_fixture.h"
#include "support/guarded_matrix.h"
#include "support/path_sums.h"
#include "support/reference.h"

namespace senone {
namespace {

// One stream of a batch. It is empty if it has no frames.
struct GraphCase {
  HmmGraph numerator;
  HostMatrix x;
  float weight = 1;
};

struct GraphOutcome {
  double loss = 0, weight = 0;
  std::vector<Matrix64> derivatives;  // Of each stream's frames.
};

std::vector<int> RandomLabels(Random& random, int count, int outputs) {
  std::vector<int> labels(count);
  for (int& label : labels) label = RandomInt(random, 1, outputs - 1);
  return labels;
}

double RandomWeight(Random& random) { return RandomInt(random, 1, 16) / 16.0; }

HmmGraph::State RandomState(Random& random, int outputs) {
  return {RandomInt(random, 0, outputs - 1), RandomInt(random, 0, outputs - 1)};
}

// From left to right, with some states that may be skipped.
HmmGraph RandomNumerator(Random& random, int states, int outputs) {
  HmmGraph graph;
  for (int s = 0; s < states; ++s) {
    HmmGraph::State& state = graph.states.emplace_back(RandomState(random, outputs));
    if (s < 2) state.initial = RandomWeight(random);
    if (s >= states - 2) state.final = RandomWeight(random);
    if (s > 0) graph.arcs.push_back({s - 1, s, RandomWeight(random)});
    if (s > 1 && RandomInt(random, 0, 2) == 0) graph.arcs.push_back({s - 2, s, RandomWeight(random)});
  }
  return graph;
}

// Its states have very unequal numbers of arcs, and some have none.
HmmGraph RandomDenominator(Random& random, int states, int outputs, double leak = 0.01) {
  HmmGraph graph;
  for (int s = 0; s < states; ++s) {
    HmmGraph::State& state = graph.states.emplace_back(RandomState(random, outputs));
    state.initial = s % 3 == 0 ? RandomWeight(random) / states : 0;
    state.final = s % 2 == 0 ? RandomWeight(random) : 0;
    state.leak = leak * RandomWeight(random) / states;
    const int arcs = s % 50 == 49 ? 40 : RandomInt(random, 0, 3);
    for (int k = 0; k < arcs; ++k)
      graph.arcs.push_back({s, RandomInt(random, 0, k == 0 ? std::min(states - 1, 499) : states - 1),
                            RandomWeight(random) / arcs});
  }
  return graph;
}

// Outputs that favour one path through the graph by that margin, spread evenly over the frames.
HostMatrix Favouring(Random& random, const HmmGraph& graph, int frames, int outputs, float margin) {
  HostMatrix x = RandomNarrowMatrix(random, frames, outputs);
  for (int t = 0, last = -1; t < frames; ++t) {
    const auto s = static_cast<int>(t * std::ssize(graph.states) / frames);
    x(t, s == last ? graph.states[s].stay : graph.states[s].enter) = margin;
    last = s;
  }
  return x;
}

// An empty denominator stands for CTC. In another, no score counts as lower than -50.
GraphOutcome ExpectedOutcome(const HmmGraph& denominator, const std::vector<GraphCase>& cases) {
  GraphOutcome outcome;
  for (const auto& [numerator, x, weight] : cases) {
    Matrix64& dx = outcome.derivatives.emplace_back(x.rows, x.cols);
    if (x.rows == 0) continue;
    const Matrix64 scores = reference::LogSoftmax(x), y = reference::Softmax(x);
    const reference::PathSum own = reference::SumOverPaths(numerator, scores);
    const bool competes = !denominator.states.empty();
    const reference::PathSum all =
        competes ? reference::SumOverPaths(
                       denominator, Tabulate64(x.rows, x.cols,
                                               [&](int t, int c) { return std::max(scores(t, c), -50.0); }))
                 : reference::PathSum{0, y};
    outcome.loss += weight * (all.log_total - own.log_total);
    outcome.weight += double{weight} * x.rows;
    for (std::size_t i = 0; i < dx.values.size(); ++i) {
      const double n = own.posteriors.values[i];
      dx.values[i] = weight * (all.posteriors.values[i] - n);
    }
  }
  return outcome;
}

// A criterion between matrices on the host.
template <class T>
class CriterionRunner {
 public:
  CriterionRunner(Device& device, const HmmGraph& denominator, int outputs, GraphObjective::Judge judge = {})
      : device_(device),
        objective_{denominator.states.empty() ? std::vector<std::int32_t>{} : PackedWithLeak(denominator),
                   PhonesOfOutputs(outputs), std::move(judge)} {}

  // The padding has large outputs, and must get a derivative of zero.
  GraphOutcome Run(const std::vector<GraphCase>& cases, bool training = true) {
    const auto outputs = static_cast<int>(objective_.phone_of_output.size());
    BatchShape shape{0, static_cast<int>(cases.size())};
    for (const GraphCase& each : cases) shape.steps = std::max(shape.steps, each.x.rows + 1);
    BatchRows rows{shape, std::vector<FrameRef>(shape.Rows())};
    HostMatrix x = Filled(shape.Rows(), outputs, 1024);
    std::deque<DeviceMemory> graphs;
    std::vector<UtteranceRef> utterances(shape.streams);
    std::vector<std::vector<int>> rows_of_streams(shape.streams);
    for (int s = 0; s < shape.streams; ++s) {
      const auto& [numerator, own, weight] = cases[s];
      if (own.rows == 0) continue;
      const std::vector<std::int32_t> words = PackedInLogs(numerator);
      utterances[s] = {.graph = graphs.emplace_back(device_).Upload(words),
                       .graph_states = GraphView(words.data()).states,
                       .number = s,
                       .weight = weight};
      for (int t = 0; t < own.rows; ++t) {
        const int row = rows_of_streams[s].emplace_back(t * shape.streams + s);
        rows.rows[row] = {.position = {t, own.rows - 1 - t}, .weight = weight};
        std::ranges::copy(own.Row(t), x.Row(row).begin());
      }
    }
    const BatchOnDevice batch(device_, rows, 0, 1, utterances);
    const CuMatrix<T> on_device(device_, x);
    criterion_->Reserve(shape, utterances);
    const MatrixView<const T> dx =
        criterion_->Evaluate(training ? batch.Training() : batch.Scoring(), on_device.View());
    if (!training) criterion_->Review(shape, utterances);
    totals_ = criterion_->Take();
    GraphOutcome outcome{totals_.loss, totals_.weight, {}};
    if (!training) return outcome;
    const HostMatrix all = ToHost(device_, dx);
    for (int r = 0; r < all.rows; ++r) {
      if (rows.rows[r].position.IsFrame()) continue;
      EXPECT_EQ(std::ranges::count(all.Row(r), 0), outputs) << "row " << r;
    }
    for (const std::vector<int>& own : rows_of_streams) outcome.derivatives.push_back(PickRows(all, own));
    return outcome;
  }

  const PassTotals& Totals() const { return totals_; }

 private:
  static std::vector<int> PhonesOfOutputs(int outputs) {
    std::vector<int> phones(outputs);
    for (int c = 0; c < outputs; ++c) phones[c] = c / 2;
    return phones;
  }

  Device& device_;
  GraphObjective objective_;
  std::unique_ptr<Criterion<T>> criterion_ = MakeGraphCriterion<T>(device_, objective_);
  PassTotals totals_;
};

// `limit` is for each element of the derivative, which lies within about +-weight.
void ExpectOutcome(const GraphOutcome& actual, const GraphOutcome& expected, double limit) {
  EXPECT_NEAR(actual.loss, expected.loss, 1e-5 * (expected.weight + std::abs(expected.loss)));
  EXPECT_DOUBLE_EQ(actual.weight, expected.weight);
  for (std::size_t s = 0; s < actual.derivatives.size(); ++s) {
    const std::vector<double>&got = actual.derivatives[s].values, &wanted = expected.derivatives[s].values;
    ASSERT_EQ(got.size(), wanted.size());
    for (std::size_t i = 0; i < got.size(); ++i)
      ASSERT_NEAR(got[i], wanted[i], limit) << "stream " << s << ", element " << i;
  }
}

class GraphCriteria : public DeviceTest {
 protected:
  // For CTC and for MMI.
  std::vector<HmmGraph> Denominators(int states, int outputs) {
    return {{}, RandomDenominator(random_, states, outputs)};
  }

  HmmGraph NumeratorFor(const HmmGraph& denominator, int states, int outputs) {
    return denominator.states.empty()
               ? reference::TextbookCtcGraph(RandomLabels(random_, states / 2, outputs))
               : RandomNumerator(random_, states, outputs);
  }

  void Check(const HmmGraph& denominator, const std::vector<GraphCase>& cases, double limit) {
    SCOPED_TRACE(denominator.states.empty() ? "CTC" : "MMI");
    const GraphOutcome expected = ExpectedOutcome(denominator, cases);
    ExpectOutcome(CriterionRunner<float>(device(), denominator, cases[0].x.cols).Run(cases), expected, limit);
    ExpectOutcome(CriterionRunner<Bf16>(device(), denominator, cases[0].x.cols).Run(cases), expected,
                  limit + 0x1p-7);
  }
};

TEST_P(GraphCriteria, CtcIsTheSumOverAllSequencesThatCollapseToTheLabels) {
  const Units units({Topology::kCtc, {"sil", "a", "b"}});
  CriterionRunner<float> runner(device(), {}, 3);
  for (const std::vector<int>& labels :
       std::vector<std::vector<int>>{{}, {2}, {1, 2}, {1, 1}, {2, 2, 1, 1}}) {
    const SpokenForms word = {{labels}};
    SymbolGraph symbols = TranscriptGraph(units, std::vector(labels.empty() ? 0 : 1, &word));
    for (SymbolGraph::Arc& arc : symbols.arcs) arc.weight = 1;
    const HmmGraph graph = ExpandToStates(units, symbols);
    for (const int frames : {graph.FewestFrames(), 7}) {
      const HostMatrix x = RandomMatrix(random_, frames, 3, 3);
      Matrix64 exact = x;
      const auto loss = [&] { return -reference::CtcByEnumeration(labels, reference::LogSoftmax(exact)); };
      ExpectOutcome(runner.Run({{graph, x}}),
                    {loss(), static_cast<double>(frames), {reference::FiniteDifferences(exact, loss)}}, 1e-5);
    }
  }
}

TEST_P(GraphCriteria, MmiIsTheRatioOfTheSumsOverAllPaths) {
  for (const int frames : {1, 2, 4}) {
    const HmmGraph denominator = RandomDenominator(random_, 3, 4, /*leak=*/0.3),
                   numerator = RandomNumerator(random_, 3, 4);
    const HostMatrix x = RandomMatrix(random_, frames, 4, 3);
    Matrix64 exact = x;
    const auto loss = [&] {
      const Matrix64 scores = reference::LogSoftmax(exact);
      return reference::LogTotalByEnumeration(denominator, scores) -
             reference::LogTotalByEnumeration(numerator, scores);
    };
    const GraphOutcome expected{
        loss(), static_cast<double>(frames), {reference::FiniteDifferences(exact, loss)}};
    ExpectOutcome(CriterionRunner<float>(device(), denominator, 4).Run({{numerator, x}}), expected, 1e-5);
    ExpectOutcome(ExpectedOutcome(denominator, {{numerator, x}}), expected, 1e-7);
  }
}

// One criterion takes all batches, so that its memory grows and then holds what an earlier one left.
TEST_P(GraphCriteria, TakeRaggedBatchesWithEmptyStreams) {
  for (const int outputs : {7, 40, 603}) {
    for (const HmmGraph& denominator : Denominators(150, outputs)) {
      CriterionRunner<float> runner(device(), denominator, outputs);
      for (const std::vector<int>& lengths :
           std::vector<std::vector<int>>{{9, 0, 1, 4}, {0, 150, 33, 0, 70, 2, 0}, {0}, {12}}) {
        std::vector<GraphCase> cases;
        cases.reserve(lengths.size());
        for (const int frames : lengths) {
          cases.push_back({NumeratorFor(denominator, std::max(frames * 3 / 4, 1), outputs),
                           RandomMatrix(random_, frames, outputs, 3),
                           0.25F * static_cast<float>(RandomInt(random_, 0, 6))});
        }
        const GraphOutcome expected = ExpectedOutcome(denominator, cases);
        ExpectOutcome(runner.Run(cases), expected, 1e-4);
        ExpectOutcome(runner.Run(cases, /*training=*/false), expected, 0);
      }
    }
  }
}

TEST_P(GraphCriteria, TakeFlatSharpAndWrongScores) {
  constexpr int kOutputs = 24, kFrames = 200;
  for (const HmmGraph& denominator : Denominators(70, kOutputs)) {
    const HmmGraph numerator = NumeratorFor(denominator, 61, kOutputs),
                   other = NumeratorFor(denominator, 90, kOutputs);
    Check(denominator,
          {{numerator, Filled(kFrames, kOutputs, 0)}, {numerator, Filled(kFrames, kOutputs, -512)}}, 2e-4);
    for (const float margin : {12.0F, 40.0F, 200.0F}) {
      SCOPED_TRACE(margin);
      Check(denominator, {{numerator, Favouring(random_, numerator, kFrames, kOutputs, margin)}}, 1e-4);
      // The paths that fit the transcript are thousands of nats below the best, where a float has few digits
      // left.
      Check(denominator, {{numerator, Favouring(random_, other, kFrames, kOutputs, margin)}}, margin * 1e-4);
    }
  }
}

TEST_P(GraphCriteria, StayFiniteIfTheBestOutputIsInNoState) {
  const HostMatrix noise = RandomNarrowMatrix(random_, 30, 9);
  Check(RandomDenominator(random_, 40, 8),
        {{RandomNumerator(random_, 10, 8),
          Tabulate(30, 9, [&](int t, int c) { return c == 8 ? 128 : noise(t, c); })}},
        1e-3);
}

TEST_P(GraphCriteria, TakeTenThousandFrames) {
  constexpr int kOutputs = 16, kFrames = 10'000;
  for (const HmmGraph& denominator : Denominators(40, kOutputs)) {
    const HmmGraph numerator = NumeratorFor(denominator, 120, kOutputs);
    const std::vector<GraphCase> cases = {{numerator, Favouring(random_, numerator, kFrames, kOutputs, 6)},
                                          {numerator, RandomMatrix(random_, kFrames, kOutputs, 4)}};
    ExpectOutcome(CriterionRunner<float>(device(), denominator, kOutputs).Run(cases),
                  ExpectedOutcome(denominator, cases), 5e-3);
  }
}

// A GPU's shared memory holds two floats for about 29,000 states. A block has at most 1,024 threads.
TEST_P(GraphCriteria, TakeGraphsWithManyStates) {
  constexpr int kOutputs = 100;
  for (const int states : {1500, 14'000, 33'000}) {
    Check(RandomDenominator(random_, states, kOutputs),
          {{RandomNumerator(random_, 4, kOutputs), RandomNarrowMatrix(random_, 5, kOutputs, 4)},
           {RandomNumerator(random_, 2, kOutputs), RandomNarrowMatrix(random_, 3, kOutputs, 4)}},
          2e-4);
  }
  const HmmGraph numerator = NumeratorFor({}, 1100, kOutputs);
  Check({}, {{numerator, Favouring(random_, numerator, 1200, kOutputs, 3)}}, 1e-3);
}

TEST_P(GraphCriteria, GiveTheSameBytesTwice) {
  constexpr int kOutputs = 10;  // So few that many states add to each.
  for (const HmmGraph& denominator : Denominators(2000, kOutputs)) {
    std::vector<GraphCase> cases;
    for (const int frames : {80, 75, 60})
      cases.push_back({NumeratorFor(denominator, 50, kOutputs), RandomMatrix(random_, frames, kOutputs, 3)});
    CriterionRunner<float> runner(device(), denominator, kOutputs);
    const GraphOutcome first = runner.Run(cases), second = runner.Run(cases);
    EXPECT_EQ(first.loss, second.loss);
    ExpectOutcome(second, first, 0);
  }
}

TEST_P(GraphCriteria, PassOnOutputsThatAreNotFinite) {
  for (const HmmGraph& denominator : Denominators(40, 6)) {
    for (const float value : {NAN, INFINITY}) {
      GraphCase spoilt{NumeratorFor(denominator, 5, 6), RandomMatrix(random_, 9, 6)};
      spoilt.x(4, 2) = value;
      CriterionRunner<float> runner(device(), denominator, 6);
      for (const bool training : {true, false})
        EXPECT_FALSE(std::isfinite(runner.Run({spoilt}, training).loss)) << value;
    }
  }
}

// Phone p has the outputs 2p and 2p + 1. In MMI they are for its first frame and for later ones. In CTC they
// are variants, which need no blank between them.
TEST_P(GraphCriteria, TellTheJudgeTheLikeliestPhones) {
  HmmGraph free_loop;
  for (int p = 0; p < 3; ++p) {
    free_loop.states.push_back({2 * p, 2 * p + 1, 1, 1, 0.001});
    for (int next = 0; next < 3; ++next) free_loop.arcs.push_back({p, next, 0.3});
  }
  for (const auto& [denominator, best] :
       {std::pair<HmmGraph, std::vector<int>>{{}, {0, 2, 2, 3, 3, 4, 4, 0, 0, 4}},
        {free_loop, {0, 2, 3, 2, 3, 4, 5, 0, 1, 4}}}) {
    const GraphCase spoken{NumeratorFor(denominator, 4, 6),
                           Tabulate(10, 6, [&](int t, int c) { return c == best[t] ? 20 : 0; }), 0.5F};
    const GraphOutcome expected = ExpectedOutcome(denominator, {spoken});
    testing::MockFunction<GraphObjective::Errors(int, double, std::vector<int>)> judge;
    for (const int stream : {0, 2}) {
      EXPECT_CALL(judge, Call(stream, testing::DoubleNear(expected.loss / expected.weight, 1e-4),
                              testing::ElementsAre(1, 1, 2, 2)))
          .WillOnce(testing::Return(GraphObjective::Errors{stream + 1, 10}));
    }
    CriterionRunner<float> runner(device(), denominator, 6,
                                  [&](int number, double loss, std::span<const int> phones) {
                                    return judge.Call(number, loss, {phones.begin(), phones.end()});
                                  });
    runner.Run({spoken, {}, spoken}, /*training=*/false);
    EXPECT_EQ(runner.Totals().phone_errors, 4);
    EXPECT_EQ(runner.Totals().phones, 20);
  }
}

INSTANTIATE_ON(GraphCriteria, Backend::kCpu, Backend::kCpuThreads, Backend::kGpu);

}  // namespace
}  // namespace senone
