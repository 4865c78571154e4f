#include "train/block_filter.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "base/log.h"

namespace senone {

BlockFilter::BlockFilter(Device& device, const Sharing& sharing,
                         const std::vector<const Parameter*>& parameters,
                         std::vector<MatrixView<float>> moments, Constrain constrain)
    : device_(device),
      ranks_(*sharing.ranks),
      momentum_(sharing.block_momentum),
      constrain_(std::move(constrain)),
      moments_(std::move(moments)),
      squares_(device, parameters) {
  std::vector<Exchange::Shape> shapes;
  for (const Parameter* parameter : parameters) {
    const int rows = parameter->Rows(), cols = parameter->Cols();
    filtered_.push_back(
        {parameter, CuMatrix<float>(device, rows, cols), CuMatrix<float>(device, rows, cols)});
    shapes.push_back({rows, cols});
  }
  for (const MatrixView<float> moment : moments_) shapes.push_back({moment.rows, moment.cols});
  exchange_ = std::make_unique<Exchange>(*sharing.link, device, shapes);
}

void BlockFilter::ListState(NamedState& state) {
  for (auto& [parameter, start, step] : filtered_) {
    const std::string name = StateName(parameter->LayerIndex(), parameter->Name());
    state[name + ".block_start"] = &start;
    state[name + ".block_step"] = &step;
  }
}

void BlockFilter::BeginPass() {
  for (const auto& [parameter, start, step] : filtered_) {
    device_.Apply(parameter->Rows(), parameter->Cols(), CopyWeights{parameter->Master(), {start.View()}});
    SetAll(device_, step.View(), 0);
  }
}

void BlockFilter::EndPass() {
  for (const auto& [parameter, start, step] : filtered_) {
    device_.Apply(parameter->Rows(), parameter->Cols(),
                  SetOffFrom{start.View(), step.View(), momentum_, parameter->Master()});
    constrain_(*parameter);
  }
}

bool BlockFilter::Merge(float share) {
  int next = 0;
  for (const auto& [parameter, start, step] : filtered_) {
    device_.Apply(parameter->Rows(), parameter->Cols(),
                  WeighProgress{parameter->Master(), start.View(), share, exchange_->Own(next++)});
  }
  for (const MatrixView<float> moment : moments_)
    MapElements(device_, moment, Store<float>{exchange_->Own(next++), share});
  if (const std::optional<int> rank = DivergedRank(share)) {
    Log("Rank {} diverged, so this epoch is given up", *rank);
    return false;
  }
  exchange_->NoteAllFormed();
  exchange_->Sum();

  next = 0;
  for (const auto& [parameter, start, step] : filtered_) {
    device_.Apply(
        parameter->Rows(), parameter->Cols(),
        FilterProgress{exchange_->Sums(next++), momentum_, step.View(), start.View(), parameter->Master()});
    constrain_(*parameter);
  }
  for (const MatrixView<float> moment : moments_) Copy(device_, exchange_->Sums(next++), moment);
  return true;
}

// Over a matrix of each parameter's shape.
float BlockFilter::Norm(const std::function<MatrixView<float>(int)>& matrix) {
  for (int i = 0; i < std::ssize(filtered_); ++i) squares_.Set(i, matrix(i));
  squares_.AddUp();
  return std::sqrt(squares_.Total().ToHost().values[0]);
}

// One whose weights are not finite; or have gone ten times as far in this block as those of a typical rank,
// and further than their whole norm. If all go astray together, cross-validation tells.
std::optional<int> BlockFilter::DivergedRank(float share) {
  constexpr float kTimesAsFar = 10;
  const std::vector<float> distances =
      ranks_.Each(share > 0 ? Norm([&](int i) { return exchange_->Own(i); }) / share : 0);
  const auto broken =
      std::ranges::find_if(distances, [](float distance) { return !std::isfinite(distance); });
  if (broken != distances.end()) return broken - distances.begin();

  std::vector<float> moved;
  std::ranges::remove_copy(distances, std::back_inserter(moved), 0.0F);
  std::ranges::sort(moved);
  if (moved.empty() || moved.back() <= kTimesAsFar * moved[(moved.size() - 1) / 2] ||
      moved.back() <= ranks_.Max(Norm([&](int i) { return filtered_[i].start.View(); }))) {
    return std::nullopt;
  }
  return std::ranges::max_element(distances) - distances.begin();
}

}  // namespace senone
