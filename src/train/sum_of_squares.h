#pragma once

#include <vector>

#include "nnet/parameter.h"

namespace senone {

// The squared norm of a matrix for each parameter, such as its gradient, taken together.
class SumOfSquares {
 public:
  SumOfSquares(Device& device, const std::vector<const Parameter*>& parameters) : device_(device) {
    int columns = 0;
    for (const Parameter* parameter : parameters) {
      first_columns_.push_back(columns);
      columns += parameter->Cols();
    }
    by_column_.Resize(1, columns);
  }

  // Calls for different parameters may overlap on the device.
  void Set(int parameter, MatrixView<const float> matrix) {
    ReduceEachColumn(device_, Reducer::kSum, Terms<float>{matrix, matrix},
                     Store<float>{by_column_.View().Cols(first_columns_[parameter], matrix.cols)});
  }

  // Once all are set.
  void AddUp() { Reduce(device_, Statistic::kSum, by_column_.View(), total_.View()); }
  const CuMatrix<float>& Total() const { return total_; }

 private:
  Device& device_;
  std::vector<int> first_columns_;
  CuMatrix<float> by_column_{device_}, total_{device_, 1, 1};
};

}  // namespace senone
