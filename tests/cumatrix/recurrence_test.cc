// A device's bfloat16 recurrence, by whatever path it picks, against the stepwise path in float. The tests of
// the components hold that one to float64.
#include "cumatrix/recurrence.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "nnet/components/history.h"
#include "support/batches.h"
#include "support/device_fixture.h"
#include "support/guarded_matrix.h"
#include "support/matrices.h"

namespace senone {
namespace {

enum Option : std::uint8_t { kBothWays = 1, kCarried = 2, kClipped = 4, kSigmoid = 8, kUnbounded = 16 };

struct Case {
  int cells;
  int projection;  // 0 for none.
  int streams;
  int steps;
  int options = 0;

  bool Has(Option option) const { return (options & option) != 0; }
  int Outputs() const { return projection > 0 ? projection : cells; }
  bool IsLarge() const { return cells * Outputs() > 1 << 17 || cells * streams > 1 << 14; }
};

const std::vector<Case> kLstms = {{5, 0, 1, 1},
                                  {5, 0, 3, 7, kBothWays | kClipped},
                                  {64, 0, 17, 12, kCarried},
                                  {64, 0, 256, 3, kBothWays},
                                  {70, 0, 9, 11, kCarried | kUnbounded},
                                  {100, 0, 10, 2, kCarried | kClipped},
                                  {100, 0, 100, 5},
                                  {320, 0, 32, 6, kBothWays},
                                  {333, 0, 17, 5, kCarried},
                                  {512, 0, 64, 8, kCarried | kClipped},
                                  {512, 0, 256, 4, kBothWays},
                                  {640, 0, 1, 12},
                                  {1024, 0, 32, 5, kBothWays},
                                  {1024, 0, 100, 3, kCarried},
                                  {1500, 0, 10, 4, kCarried},
                                  {2048, 0, 3, 3}};

const std::vector<Case> kProjectedLstms = {{5, 3, 1, 1, kCarried},
                                           {5, 3, 3, 9, kBothWays},
                                           {64, 32, 32, 2, kCarried},
                                           {64, 100, 10, 6, kBothWays | kClipped},
                                           {100, 37, 17, 12, kCarried | kClipped},
                                           {320, 200, 10, 12, kBothWays},
                                           {320, 200, 256, 3, kBothWays},
                                           {333, 111, 3, 7, kBothWays | kCarried},
                                           {333, 111, 100, 4, kCarried},
                                           {512, 200, 10, 12, kCarried | kClipped},
                                           {512, 256, 64, 1, kBothWays},
                                           {640, 400, 10, 8, kCarried},
                                           {600, 300, 20, 8, kBothWays | kUnbounded},
                                           {1024, 256, 17, 6, kBothWays | kClipped},
                                           {1024, 512, 64, 5, kCarried},
                                           {1500, 300, 1, 6},
                                           {2048, 512, 32, 4, kCarried},
                                           {2048, 512, 256, 2}};

const std::vector<Case> kSimpleLayers = {{5, 0, 1, 1, kSigmoid},
                                         {5, 0, 3, 9, kCarried | kClipped},
                                         {64, 0, 256, 4, kSigmoid | kCarried},
                                         {100, 0, 17, 12, kBothWays},
                                         {333, 0, 10, 6, kSigmoid | kClipped},
                                         {512, 0, 100, 5, kCarried | kClipped},
                                         {1024, 0, 32, 8, kSigmoid | kCarried},
                                         {1500, 0, 1, 4},
                                         {2048, 0, 64, 3, kCarried}};

using Results = std::map<std::string, HostMatrix>;

// A recurrence with its memory, laid out as a layer does it. Its values depend only on the case and the seed.
template <class Cell>
class RandomRecurrence {
 public:
  RandomRecurrence(Device& device, const Case& test) : device_(device), workspace_(device) {
    Random random(test.cells);
    for (int d = 0; d < (test.Has(kBothWays) ? 2 : 1); ++d)
      directions_.emplace_back(device, test, d == 1, random);
  }

  Results Run(const BatchRows& batch, int seed, bool stepwise = false) {
    Random random(seed);
    const BatchOnDevice on_device(device_, batch);
    Recurrence<Cell> op{batch.shape, static_cast<int>(directions_.size()), {}, &workspace_};
    for (int d = 0; d < op.directions; ++d)
      op.sweeps[d] = directions_[d].LayForward(batch, on_device.Training().step, random);
    const auto run = [&](RecurrencePhase phase) {
      stepwise ? RecurStepwise(device_, phase, op) : device_.Recur(phase, op);
      device_.Join();
    };
    run(RecurrencePhase::kPrepare);
    run(RecurrencePhase::kForward);
    for (int d = 0; d < op.directions; ++d) directions_[d].LayBackward(op.sweeps[d], random);
    run(RecurrencePhase::kBackward);
    run(RecurrencePhase::kComplete);
    Results results;
    for (int d = 0; d < op.directions; ++d) Collect(op.sweeps[d], d == 0 ? "" : "reversed ", results);
    return results;
  }

 private:
  using T = typename Cell::Storage;
  static constexpr bool kIsLstm = Cell::kGates > 1;

  struct Direction {
    Direction(Device& on, const Case& sizes, bool is_reversed, Random& random)
        : device(on),
          test(sizes),
          reversed(is_reversed),
          recurrent(device, Weights(random, Cell::kGates * test.cells, test.Outputs())),
          projection(device, Weights(random, test.projection, test.cells)),
          bias(device, RandomMatrix(random, 1, Cell::kGates * test.cells)),
          peepholes(device, RandomMatrix(random, 3, test.cells)) {}

    static HostMatrix Weights(Random& random, int rows, int cols) {
      return RandomNarrowMatrix(random, rows, cols, 2 / std::sqrt(static_cast<float>(cols)));
    }

    MatrixView<T> Unset(CuMatrix<T>& matrix, int rows, int cols) const {
      SetAll(device, matrix.Resize(rows, cols), NAN);
      return matrix.View();
    }

    // The initial state is random in the streams that carry on, and else zero.
    template <class U>
    MatrixView<U> Started(History<U>& history, const BatchRows& batch, Random& random) const {
      history.Resize(batch.shape);
      SetAll(device, history.Rows(), NAN);
      const int streams = batch.shape.streams;
      HostMatrix initial = RandomNarrowMatrix(random, streams, history.Rows().cols);
      for (int s = 0; s < streams; ++s) {
        if (reversed || batch.rows[s].position.before <= 0) std::ranges::fill(initial.Row(s), 0);
      }
      const CuMatrix<U> values(device, initial);
      Copy(device, values.View(),
           history.PastRows().Rows(reversed ? batch.shape.Rows() - streams : 0, streams));
      return history.Rows();
    }

    Sweep<Cell> LayForward(const BatchRows& batch, const StepValues* step, Random& random) {
      const int rows = batch.shape.Rows(), streams = batch.shape.streams;
      gates.CopyFromHost(RandomMatrix(random, rows, Cell::kGates * test.cells));
      const CellRows<T> shared{step,         test.cells, streams,         reversed ? streams : -streams,
                               gates.View(), {},         bias.View().data};
      const auto clip = [&](float limit) { return test.Has(kClipped) ? limit : 0; };
      Sweep<Cell> sweep{.recurrent = recurrent.View(), .output = Started(output, batch, random)};
      if constexpr (kIsLstm) {
        const auto peephole = [&](int k) { return peepholes.View().Row(k).data; };
        sweep.cell = {shared,
                      Started(state, batch, random),
                      peephole(0),
                      peephole(1),
                      peephole(2),
                      clip(0.5F),
                      clip(0.1F),
                      clip(0.3F),
                      test.Has(kUnbounded)
                          ? LstmFunctions{Activation::kIdentity, Activation::kSigmoid, Activation::kIdentity}
                          : LstmFunctions{}};
      } else {
        sweep.cell = {shared, test.Has(kSigmoid) ? Activation::kSigmoid : Activation::kTanh, clip(0.5F)};
      }
      if (test.projection > 0) sweep.projection = projection.View();
      sweep.hidden = test.projection > 0 ? Unset(hidden, rows, test.cells) : sweep.output;
      return sweep;
    }

    void LayBackward(Sweep<Cell>& sweep, Random& random) {
      const int rows = sweep.output.rows;
      d_above.CopyFromHost(RandomNarrowMatrix(random, rows, test.Outputs()));
      sweep.d_above = d_above.View();
      sweep.cell.d_gates = Unset(d_gates, rows, Cell::kGates * test.cells);
      if (test.projection > 0) sweep.d_output = Unset(d_output, rows, test.projection);
    }

    Device& device;
    Case test;
    bool reversed;
    CuMatrix<T> recurrent, projection;
    CuMatrix<float> bias, peepholes, gates{device};
    CuMatrix<T> hidden{device}, d_above{device}, d_gates{device}, d_output{device};
    History<T> output{device, test.Outputs(), reversed};
    History<float> state{device, test.cells, reversed};
  };

  void Collect(const Sweep<Cell>& sweep, const std::string& prefix, Results& results) const {
    results[prefix + "output"] = ToHost(device_, sweep.output);
    results[prefix + "d_gates"] = ToHost(device_, sweep.cell.d_gates);
    if constexpr (kIsLstm) results[prefix + "state"] = ToHost(device_, sweep.cell.state);
    if (!sweep.projection) return;
    results[prefix + "hidden"] = ToHost(device_, sweep.hidden);
    results[prefix + "d_output"] = ToHost(device_, sweep.d_output);
  }

  Device& device_;
  std::deque<Direction> directions_;
  DeviceMemory workspace_;
};

// Near as a whole, and in each element too: the norm alone would hide one wrong cell among thousands.
void ExpectClose(const Matrix64& actual, const Matrix64& expected) {
  EXPECT_TRUE(IsNearInNorm(actual, expected, 0.015));
  double squares = 0;
  for (const double value : expected.values) squares += value * value;
  const double typical = std::sqrt(squares / static_cast<double>(expected.values.size()));
  EXPECT_TRUE(IsNear(Tabulate(actual.rows, actual.cols, std::cref(actual)), std::cref(expected),
                     {0.15 * typical, 0.03}));
}

void ExpectZeroInPadding(const HostMatrix& values, const BatchRows& batch) {
  EXPECT_TRUE(
      IsNear(values, [&](int r, int c) { return batch.rows[r].position.IsFrame() ? values(r, c) : 0; }, {}));
}

class Recurrences : public DeviceTest {
 protected:
  template <template <class> class Cell>
  void Check(const std::vector<Case>& cases) {
    for (const Case& test : cases) {
      if (test.IsLarge() && !device().IsGpu()) continue;
      const BatchRows batch = BatchRows::Ragged({test.steps, test.streams, test.Has(kCarried)}, random_);
      const Results expected = RandomRecurrence<Cell<float>>(device(), test).Run(batch, 1, /*stepwise=*/true);
      RandomRecurrence<Cell<Bf16>> recurrence(device(), test);
      const Results first = recurrence.Run(batch, 1);
      // Another batch comes between, so that nothing left in the workspace is right by chance.
      recurrence.Run(BatchRows::Full({std::max(test.steps - 1, 1), test.streams / 2 + 1}), 2);
      const Results second = recurrence.Run(batch, 1);

      for (const auto& [name, values] : first) {
        SCOPED_TRACE(fmt::format("{} of {} cells, projection {}, {} streams, {} steps, options {}", name,
                                 test.cells, test.projection, test.streams, test.steps, test.options));
        ExpectClose(PickRows(values, batch.Frames()), PickRows(expected.at(name), batch.Frames()));
        EXPECT_TRUE(SameBytes(values, second.at(name)));
        if (name.ends_with("d_output")) {
          EXPECT_TRUE(AllFinite(values.values));  // In padding, it only ever multiplies zeros.
        } else {
          ExpectZeroInPadding(values, batch);
        }
      }
    }
  }
};

TEST_P(Recurrences, Lstm) { Check<LstmCell>(kLstms); }
TEST_P(Recurrences, ProjectedLstm) { Check<LstmCell>(kProjectedLstms); }
TEST_P(Recurrences, SimpleCell) { Check<SimpleCell>(kSimpleLayers); }

INSTANTIATE_ON_EACH_DEVICE(Recurrences);

}  // namespace
}  // namespace senone
