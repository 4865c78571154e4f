// Components that cut a frame into blocks of equal width, and make each output block from a pool of them.
//   MaxPoolingComponent, AveragePoolingComponent   pool q has PoolSize blocks from block q * PoolStep on.
//   FramePoolingComponent                          each pool has a first block, a size and learned weights.
#include <algorithm>

#include "base/log.h"
#include "nnet/component.h"
#include "nnet/components/link_table.h"

namespace senone {
namespace {

// That a block is in a pool.
struct Member {
  int pool, block;
};

// Lists for the forward pass, and their transposes for the backward one. Member i has weight i.
template <class T>
class Pools {
 public:
  using View = MatrixView<const T>;

  Pools(const Blueprint<T>& plan, int width, const std::vector<Member>& members)
      : device_(plan.device),
        width_(width),
        forward_(plan.layer.output_dim, Table(plan.layer.output_dim, members, &Member::pool, &Member::block)),
        backward_(plan.layer.input_dim, Table(plan.layer.input_dim, members, &Member::block, &Member::pool)) {
  }

  template <class Rule>
  View Forward(View x, Rule rule) {
    return Run(forward_, x, rule, y_);
  }

  template <class Rule>
  View Backward(View dy, Rule rule) {
    return Run(backward_, dy, rule, dx_);
  }

 private:
  using Direction = std::pair<int, LinkTable>;  // With the number of columns that it gives.

  LinkTable Table(int cols, const std::vector<Member>& members, int Member::* to, int Member::* from) const {
    std::vector<LinkTable::Entry> entries;
    entries.reserve(members.size());
    for (int i = 0; i < std::ssize(members); ++i) entries.push_back({members[i].*to, {members[i].*from, i}});
    return {device_, cols / width_, entries};
  }

  template <class Rule>
  View Run(const Direction& direction, View in, Rule rule, CuMatrix<T>& room) {
    const MatrixView<T> out = room.Resize(in.rows, direction.first);
    device_.ApplyToRows(out.rows * (out.cols / width_), width_,
                        PoolBlocks<T, Rule>{in, direction.second.Lists(), width_, rule, out});
    return out;
  }

  Device& device_;
  int width_;
  Direction forward_, backward_;
  CuMatrix<T> y_{device_}, dx_{device_};
};

std::vector<Member> SlidingMembers(const Layer& layer) {
  std::vector<Member> members;
  for (int pool = 0; pool < layer.output_dim / layer.Count("PoolStride"); ++pool) {
    for (int i = 0; i < layer.Count("PoolSize"); ++i)
      members.push_back({pool, pool * layer.Count("PoolStep") + i});
  }
  return members;
}

template <class T>
class SlidingPooling final : public Component<T> {
 public:
  using View = MatrixView<const T>;

  explicit SlidingPooling(const Blueprint<T>& plan) : SlidingPooling(plan, SlidingMembers(plan.layer)) {}

  View Propagate(const Pass& /*pass*/, View x) override {
    return takes_max_ ? pools_.Forward(x, Largest{}) : pools_.Forward(x, average_);
  }

  View Backpropagate(const Pass& /*pass*/, const Backward<T>& b, GradientSink<T>& /*sink*/) override {
    return takes_max_ ? pools_.Backward(b.dy, WhereLargest<T>{b.x, b.y}) : pools_.Backward(b.dy, average_);
  }

 private:
  SlidingPooling(const Blueprint<T>& plan, const std::vector<Member>& members)
      : takes_max_(plan.layer.Is("MaxPoolingComponent")),
        pools_(plan, plan.layer.Count("PoolStride"), members),
        memory_(plan.device),
        average_{memory_.Upload(std::vector(members.size(), 1 / plan.layer.Setting("PoolSize")))} {}

  bool takes_max_;
  Pools<T> pools_;
  DeviceMemory memory_;
  WeightedSum average_;
};

// The layer's indices are a first frame and a size for each pool.
std::vector<Member> FrameMembers(const Layer& layer) {
  std::vector<Member> members;
  for (std::size_t i = 0; i < layer.indices.size(); i += 2) {
    for (int k = 0; k < layer.indices[i + 1]; ++k)
      members.push_back({static_cast<int>(i / 2), layer.indices[i] + k});
  }
  return members;
}

template <class T>
class FramePooling final : public Component<T> {
 public:
  using View = MatrixView<const T>;

  explicit FramePooling(const Blueprint<T>& plan)
      : device_(plan.device),
        width_(plan.layer.Count("FeatureDim")),
        members_(FrameMembers(plan.layer)),
        pools_(plan, width_, members_),
        weights_(plan.Vector("weights", WeightRule(plan))) {}

  View Propagate(const Pass& /*pass*/, View x) override {
    return pools_.Forward(x, WeightedSum{weights_.Values()});
  }

  View Backpropagate(const Pass& /*pass*/, const Backward<T>& b, GradientSink<T>& sink) override {
    const View dx = b.needs_dx ? pools_.Backward(b.dy, WeightedSum{weights_.Values()}) : View{};
    if (!weights_.IsTrained()) return dx;
    const MatrixView<T> dots = dots_.Resize(b.x.rows, static_cast<int>(members_.size()));
    for (int i = 0; i < dots.cols; ++i) {
      device_.ApplyToRows(dots.rows, width_,
                          RowDot<T>{b.dy.Cols(members_[i].pool * width_, width_),
                                    b.x.Cols(members_[i].block * width_, width_), 1, dots.Col(i)});
    }
    sink.ColumnSums(weights_, Terms<T>{dots});
    return dx;
  }

 private:
  static UpdateRule WeightRule(const Blueprint<T>& plan) {
    UpdateRule rule{plan.layer.Setting("LearnRateCoef")};
    if (plan.layer.Setting("Normalize") == 0) return rule;
    rule.constrain = [&device = plan.device, indices = plan.layer.indices](const Parameter& weights) {
      int first = 0;
      for (std::size_t i = 1; i < indices.size(); i += 2) {
        device.ApplyToRows(1, indices[i], NormalizeWeights{weights.Master().whole.Cols(first, indices[i])});
        first += indices[i];
      }
    };
    return rule;
  }

  Device& device_;
  int width_;
  std::vector<Member> members_;
  Pools<T> pools_;
  const Parameter& weights_;
  CuMatrix<T> dots_{device_};
};

void RequireFewMembers(std::int64_t count) {
  if (count > kLargestDim) Fail("its pools have more than {} members in all", kLargestDim);
}

std::vector<TensorSpec> CheckSlidingPools(const Layer& layer) {
  const int size = layer.Count("PoolSize"), step = layer.Count("PoolStep"), width = layer.Count("PoolStride");
  const int blocks = layer.input_dim / width;
  if (blocks * width != layer.input_dim || size > blocks || (blocks - size) % step != 0) {
    Fail(
        "pools of <PoolSize> {}, <PoolStep> {} apart, do not cover {} inputs in blocks of <PoolStride> {} "
        "exactly",
        size, step, layer.input_dim, width);
  }
  const int pools = 1 + (blocks - size) / step;
  if (pools * width != layer.output_dim)
    Fail("{} pools of {} do not make {} outputs", pools, width, layer.output_dim);
  RequireFewMembers(std::int64_t{pools} * size);
  return {};
}

std::vector<TensorSpec> PoolWeights(const Layer& layer) {
  const int width = layer.Count("FeatureDim"), frames = layer.input_dim / width;
  const std::vector<int>& indices = layer.indices;
  if (frames * width != layer.input_dim)
    Fail("{} inputs are not whole frames of <FeatureDim> {}", layer.input_dim, width);
  if (std::ssize(indices) * width != std::int64_t{2} * layer.output_dim || indices.size() % 2 != 0)
    Fail("{} pools of {} do not make {} outputs", indices.size() / 2, width, layer.output_dim);
  std::int64_t count = 0;
  for (std::size_t i = 0; i < indices.size(); i += 2) {
    if (indices[i] < 0 || indices[i + 1] < 1 || indices[i + 1] > frames - indices[i])
      Fail("a pool of {} frames from frame {} does not lie within the {} of the input", indices[i + 1],
           indices[i], frames);
    count += indices[i + 1];
  }
  RequireFewMembers(count);
  const Initializer equal_in_each_pool = [indices](std::span<float> values, Random& /*random*/) {
    auto next = values.begin();
    for (std::size_t i = 1; i < indices.size(); i += 2)
      next = std::fill_n(next, indices[i], 1 / static_cast<float>(indices[i]));
  };
  return {{"weights", TensorSpec::kVector, static_cast<int>(count), equal_in_each_pool}};
}

}  // namespace

std::vector<ComponentType> PoolingTypes() {
  const auto sliding = [](std::string name) -> ComponentType {
    return {{.name = std::move(name),
             .settings = {RequiredCount("PoolSize"), RequiredCount("PoolStep"), RequiredCount("PoolStride")},
             .tensors = CheckSlidingPools},
            FactoriesOf<SlidingPooling>()};
  };
  return {sliding("MaxPoolingComponent"),
          sliding("AveragePoolingComponent"),
          {{.name = "FramePoolingComponent",
            .settings = {RequiredCount("FeatureDim"),
                         {"LearnRateCoef", 0.01F},
                         {"Normalize", 0, SettingSpec::kStoredFlag}},
            .has_indices = true,
            .tensors = PoolWeights},
           FactoriesOf<FramePooling>()}};
}

}  // namespace senone
