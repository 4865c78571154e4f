// A matrix on a device amid other values, which show whether an operation strays outside its views.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "cumatrix/cu_matrix.h"

namespace senone {

enum class Layout : std::uint8_t {
  kAligned,   // As a CuMatrix.
  kOffset,    // As some columns of one: rows start off a cache line.
  kOddStride  // Each row starts at another alignment.
};

template <class T>
class GuardedMatrix {
 public:
  // It lies amid NaN, which spoils any result that it gets into.
  static GuardedMatrix Input(Device& device, const HostMatrix& values, Layout layout) {
    return {device, values, layout, NAN};
  }

  // It lies amid a number, which Read expects to find again.
  static GuardedMatrix Output(Device& device, const HostMatrix& values, Layout layout) {
    return {device, values, layout, kGuard};
  }

  MatrixView<T> View() const { return view_; }

  // Of an output.
  HostMatrix Read() const {
    std::vector<T> all(Size());
    memory_.GetDevice().Download(all.data(), view_.data - first_, all.size() * sizeof(T));
    HostMatrix values = HostMatrix::Zeros(view_.rows, view_.cols);
    for (int r = 0; r < view_.rows; ++r) {
      T* row = &all[first_ + r * view_.stride];
      std::copy_n(row, view_.cols, values.Row(r).begin());
      std::fill_n(row, view_.cols, T(kGuard));
    }
    EXPECT_TRUE(std::ranges::all_of(all, [](float value) { return value == kGuard; }))
        << "written outside the view";
    return values;
  }

 private:
  static constexpr float kGuard = 7.25F;

  GuardedMatrix(Device& device, const HostMatrix& values, Layout layout, float guard) : memory_(device) {
    const int offset = layout == Layout::kAligned ? 0 : 3;
    const int stride =
        layout == Layout::kOddStride ? (values.cols + 2) | 1 : DeviceMemory::Stride<T>(values.cols + offset);
    view_ = {nullptr, values.rows, values.cols, stride};
    first_ = stride + offset;
    std::vector<T> all(Size(), T(guard));
    for (int r = 0; r < values.rows; ++r) std::ranges::copy(values.Row(r), &all[first_ + r * view_.stride]);
    view_.data = memory_.Upload(all) + first_;
  }

  std::size_t Size() const { return first_ + (view_.rows + 1) * view_.stride; }

  DeviceMemory memory_;
  MatrixView<T> view_;
  std::ptrdiff_t first_ = 0;
};

// The values of any view on a device.
template <class T>
HostMatrix ToHost(Device& device, MatrixView<T> view) {
  const CuMatrix<float> copy(device, view.rows, view.cols);
  device.Apply(view.rows, view.cols, Map<std::remove_const_t<T>, Store<float>>{view, {copy.View()}});
  return copy.ToHost();
}

}  // namespace senone
