// KlHmm: y[s] = -KL(x || q_s) = x . ln q_s + the entropy of x, where q_s is row s of the counts, scaled to a
// sum of 1. The counts are never trained.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "nnet/component.h"

namespace senone {
namespace {

HostMatrix LogDistributions(HostMatrix counts) {
  constexpr double kFloor = kProbabilityFloor;
  for (int s = 0; s < counts.rows; ++s) {
    const std::span<float> row = counts.Row(s);
    const double total = std::max(std::accumulate(row.begin(), row.end(), 0.0), kFloor);
    for (float& value : row) value = static_cast<float>(std::log(std::max(value / total, kFloor)));
  }
  return counts;
}

template <class T>
class KlHmm final : public Component<T> {
 public:
  using View = MatrixView<const T>;

  explicit KlHmm(const Blueprint<T>& plan)
      : device_(plan.device), log_q_(device_, LogDistributions(plan.layer.tensors.at("counts"))) {}

  View Propagate(const Pass& /*pass*/, View x) override {
    return Run(x, Transposed(log_q_.View()), {x, {}}, y_);
  }

  View Backpropagate(const Pass& /*pass*/, const Backward<T>& b, GradientSink<T>& /*sink*/) override {
    return Run(b.dy, AsIs(log_q_.View()), {b.x, b.dy}, dx_);
  }

 private:
  View Run(View in, Operand<T> log_q, AddEntropyRow<T> entropy, CuMatrix<T>& room) {
    entropy.out = room.Resize(in.rows, log_q.Cols());
    Gemm(device_, AsIs(in), log_q, Store<T>{entropy.out});
    device_.ApplyToRows(in.rows, in.cols + entropy.out.cols, entropy);
    return entropy.out;
  }

  Device& device_;
  CuMatrix<T> log_q_, y_{device_}, dx_{device_};
};

std::vector<TensorSpec> StateCounts(const Layer& layer) {
  return {{"counts", layer.output_dim, layer.input_dim, Uniform(0, 0), false}};
}

}  // namespace

std::vector<ComponentType> KlHmmTypes() {
  return {{{.name = "KlHmm", .tensors = StateCounts}, FactoriesOf<KlHmm>()}};
}

}  // namespace senone
