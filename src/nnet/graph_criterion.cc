#include "nnet/graph_criterion.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "cumatrix/ops/graph_ops.h"
#include "nnet/loss.h"

namespace senone {
namespace {

class TrellisMemory {
 public:
  explicit TrellisMemory(Device& device) : values_(device), totals_(device) {}

  Trellis For(BatchShape shape, int states) {
    const MatrixView<float> all = values_.Matrix<float>(shape.Rows(), 3 * states);
    return {all.Cols(0, states), all.Cols(states, states), all.Cols(2 * states, states),
            totals_.Array<double>(shape.streams)};
  }

 private:
  DeviceMemory values_, totals_;
};

// What each output counts as in GuessPhones. CTC merges only repeats of one output, and two outputs of a
// letter may follow each other, so there each stands for itself.
std::vector<int> GuessOfEachOutput(const GraphObjective& objective) {
  std::vector<int> guesses = objective.phone_of_output;
  if (objective.denominator.empty()) std::ranges::iota(guesses, 0);
  return guesses;
}

// The phones that a stream's guesses stand for.
std::vector<int> PhonesOf(const GraphObjective& objective, std::span<const int> guesses, int stream,
                          int streams, int frames) {
  std::vector<int> phones;
  for (int t = 0, last = 0; t < frames; ++t) {
    const int guess = guesses[t * streams + stream];
    const int phone = objective.denominator.empty() ? objective.phone_of_output[guess / 2] : guess / 2;
    if (phone > 0 && (guess / 2 != last / 2 || guess > last)) phones.push_back(phone);
    last = guess;
  }
  return phones;
}

template <class T>
class GraphCriterion final : public Criterion<T> {
 public:
  GraphCriterion(Device& device, const GraphObjective& objective)
      : device_(device),
        objective_(objective),
        denominator_(denominator_memory_.Upload(objective.denominator)),
        denominator_states_(objective.denominator.empty() ? 0
                                                          : GraphView(objective.denominator.data()).states),
        phone_of_output_(phone_memory_.Upload(GuessOfEachOutput(objective))),
        phones_(std::ranges::max(objective.phone_of_output) + 1) {}

  // Room for the numerators only grows, and by half at least, so that few recordings are made in vain.
  int Reserve(BatchShape shape, std::span<const UtteranceRef> utterances) override {
    totals_.Reserve(shape.streams);
    for (const UtteranceRef& utterance : utterances) {
      for (; numerator_states_ < utterance.graph_states; ++growths_)
        numerator_states_ = RoundUp(numerator_states_ * 3 / 2, ArcLists::kGroup);
    }
    return growths_;
  }

  MatrixView<const T> Evaluate(const Pass& pass, MatrixView<const T> x) override {
    batch_ = {pass.step,
              pass.shape.streams,
              x,
              log_sums_.Array<float>(x.rows),
              denominator_,
              of_numerators_.For(pass.shape, numerator_states_),
              of_denominator_.For(pass.shape, denominator_states_)};
    const int states = std::max(numerator_states_, denominator_states_), width = std::max(states, x.cols);
    const SweepGraphs<T> sweeps{batch_};
    device_.ApplyToGraphs({x.rows, x.cols, 0, FindLogSums<T>{batch_}});
    device_.ApplyToGraphs({sweeps.Tasks(), states, 2 * states, sweeps});
    if (!pass.training) {
      device_.ApplyToGraphs({x.rows, width, 2 * phones_,
                             GuessPhones<T>{batch_, phone_of_output_, phones_, guesses_.Array<int>(x.rows),
                                            totals_.OnDevice()}});
      return {};
    }
    device_.ApplyToGraphs(
        {x.rows, width, x.cols, DiffGraphs<T>{batch_, dx_.Resize(x.rows, x.cols), totals_.OnDevice()}});
    return dx_.View();
  }

  void Review(BatchShape shape, std::span<const UtteranceRef> utterances) override {
    if (!objective_.judge) return;
    std::vector<int> guesses(shape.Rows());
    device_.Download(guesses.data(), guesses_.Array<int>(guesses.size()), sizeof(int) * guesses.size());
    const std::vector<LossTotals> of_streams = totals_.Collect();
    for (int s = 0; s < shape.streams; ++s) {
      const UtteranceRef& utterance = utterances[s];
      if (utterance.weight == 0) continue;
      const auto frames = static_cast<int>(std::lround(of_streams[s].weight / utterance.weight));
      const auto [edits, phones] =
          objective_.judge(utterance.number, of_streams[s].loss / of_streams[s].weight,
                           PhonesOf(objective_, guesses, s, shape.streams, frames));
      reviewed_.phone_errors += edits;
      reviewed_.phones += phones;
    }
  }

  PassTotals Take() override {
    PassTotals totals = std::exchange(reviewed_, {});
    totals += {totals_.Take()};
    return totals;
  }

 private:
  Device& device_;
  const GraphObjective& objective_;
  DeviceMemory denominator_memory_{device_}, phone_memory_{device_}, log_sums_{device_}, guesses_{device_};
  const std::int32_t* denominator_;
  int denominator_states_, numerator_states_ = ArcLists::kGroup, growths_ = 0;
  const int* phone_of_output_;
  int phones_;
  TrellisMemory of_numerators_{device_}, of_denominator_{device_};
  GraphBatch<T> batch_{};
  CuMatrix<T> dx_{device_};
  RowTotals totals_{device_};
  PassTotals reviewed_;
};

}  // namespace

template <class T>
std::unique_ptr<Criterion<T>> MakeGraphCriterion(Device& device, const GraphObjective& objective) {
  return std::make_unique<GraphCriterion<T>>(device, objective);
}

template std::unique_ptr<Criterion<float>> MakeGraphCriterion(Device&, const GraphObjective&);
template std::unique_ptr<Criterion<Bf16>> MakeGraphCriterion(Device&, const GraphObjective&);

}  // namespace senone
