#include "train/block_filter.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/log.h"

namespace senone {

BlockFilter::BlockFilter(Device& device, const Sharing& sharing,
                         const std::vector<const Parameter*>& parameters, const NamedState& moments,
                         Constrain constrain)
    : device_(device),
      ranks_(*sharing.ranks),
      momentum_(sharing.block_momentum),
      constrain_(std::move(constrain)) {
  std::vector<Exchange::Shape> shapes;
  int columns = 0;
  for (const Parameter* parameter : parameters) {
    const int rows = parameter->Rows(), cols = parameter->Cols();
    filtered_.push_back(
        {parameter, CuMatrix<float>(device, rows, cols), CuMatrix<float>(device, rows, cols)});
    device.Apply(rows, cols, CopyWeights{parameter->Master(), {filtered_.back().start.View()}});
    shapes.push_back({rows, cols});
    columns += cols;
  }
  for (const auto& [name, matrix] : moments) {
    if (matrix->View().rows == 0) continue;
    moments_.push_back(matrix->View());
    shapes.push_back({moments_.back().rows, moments_.back().cols});
  }
  exchange_.emplace(*sharing.link, device, shapes);
  column_squares_.Resize(2, columns);
}

void BlockFilter::ListState(NamedState& state) {
  for (auto& [parameter, start, step] : filtered_) {
    const std::string name = StateName(parameter->LayerIndex(), parameter->Name());
    state[name + ".block_start"] = &start;
    state[name + ".block_step"] = &step;
  }
}

void BlockFilter::SetOff(float back) {
  for (const auto& [parameter, start, step] : filtered_) {
    device_.Apply(parameter->Rows(), parameter->Cols(),
                  SetOffFrom{start.View(), step.View(), back, parameter->Master()});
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
    device_.Apply(parameter->Rows(), parameter->Cols(),
                  FilterProgress{exchange_->Sums(next++), momentum_, step.View(), start.View()});
  }
  for (const MatrixView<float> moment : moments_) Copy(device_, exchange_->Sums(next++), moment);
  SetOff(0);
  return true;
}

// One whose weights are not finite; or have gone further in this block than their whole norm, and ten times
// as far as those of a typical rank. If all go astray together, cross-validation tells.
std::optional<int> BlockFilter::DivergedRank(float share) {
  constexpr float kTimesAsFar = 10;
  int next = 0, column = 0;
  for (const Filtered& each : filtered_) {
    for (int row = 0; const MatrixView<float> values : {exchange_->Own(next++), each.start.View()}) {
      ReduceEachColumn(device_, Reducer::kSum, Terms<float>{values, values},
                       Store<float>{column_squares_.View().Row(row++).Cols(column, values.cols)});
    }
    column += each.parameter->Cols();
  }
  Reduce(device_, Statistic::kSum, column_squares_.View(), squares_.View());
  const std::vector<float> squares = squares_.ToHost().values;
  const float norm = std::sqrt(squares[1]);
  const std::vector<float> distances = ranks_.Each(share > 0 ? std::sqrt(squares[0]) / share : 0);

  std::vector<float> moved;
  std::ranges::copy_if(distances, std::back_inserter(moved), [](float distance) { return distance > 0; });
  std::ranges::sort(moved);
  const float limit = moved.empty() ? 0 : std::max(norm, kTimesAsFar * moved[(moved.size() - 1) / 2]);
  const auto diverged =
      std::ranges::find_if(distances, [&](float each) { return !std::isfinite(each) || each > limit; });
  return diverged == distances.end() ? std::nullopt : std::optional<int>(diverged - distances.begin());
}

}  // namespace senone
