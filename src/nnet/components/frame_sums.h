#pragma once

#include "nnet/component.h"

namespace senone {

// Gives each frame the sum over its group of frames, times scale / (per_frame * their number + constant).
template <class T>
class FrameSums {
 public:
  struct Factor {
    float scale = 1, per_frame = 0, constant = 1;
  };

  explicit FrameSums(Device& device) : device_(device) {}

  void Spread(const FrameGroups& groups, MatrixView<const T> in, Factor factor, MatrixView<T> out) {
    device_.ApplyToRows(in.rows, in.cols, SumGroups<T>{groups, in, sums_.Resize(in.rows, in.cols)});
    device_.ApplyToRows(
        in.rows, in.cols,
        SpreadSums<T>{groups, sums_.View(), factor.scale, factor.per_frame, factor.constant, out});
  }

 private:
  Device& device_;
  CuMatrix<float> sums_{device_};
};

}  // namespace senone
