#pragma once

#include <algorithm>
#include <vector>

#include "nnet/components/link_table.h"

namespace senone {

// Copies chosen columns of each row, any number of times, into `parts` rows (see ops/column_ops.h).
template <class T>
class ColumnGather {
 public:
  using View = MatrixView<const T>;

  // `columns` counts from 0, and has one part after another.
  ColumnGather(Device& device, int input_dim, const std::vector<int>& columns, int parts)
      : device_(device),
        input_dim_(input_dim),
        parts_(parts),
        width_(static_cast<int>(columns.size()) / parts),
        columns_(memory_.Upload(columns)),
        copies_(device, input_dim, CopiesOf(columns)),
        inverse_(parts == 1 ? UploadInverse(columns) : nullptr) {}

  View Gather(View x) {
    const MatrixView<T> tall = tall_.Resize(x.rows * parts_, width_);
    device_.Apply(tall.rows, tall.cols, GatherColumns<T>{x, columns_, parts_, tall});
    return tall;
  }

  View Gathered() const { return tall_.View(); }

  // The derivative of x, given that of what was gathered.
  View PassDown(View d_tall) {
    const MatrixView<T> dx = dx_.Resize(d_tall.rows / parts_, input_dim_);
    device_.Apply(dx.rows, dx.cols,
                  inverse_ != nullptr ? ElementOp(GatherColumns<T>{d_tall, inverse_, 1, dx})
                                      : SumCopies<T>{d_tall, copies_.Lists(), parts_, dx});
    return dx;
  }

 private:
  std::vector<LinkTable::Entry> CopiesOf(const std::vector<int>& columns) const {
    std::vector<LinkTable::Entry> copies;
    copies.reserve(columns.size());
    for (int i = 0; i < std::ssize(columns); ++i) copies.push_back({columns[i], {i / width_, i % width_}});
    return copies;
  }

  // Null unless the columns are a permutation, whose derivative needs no sums.
  const int* UploadInverse(const std::vector<int>& columns) {
    if (width_ != input_dim_) return nullptr;
    std::vector<int> inverse(input_dim_, -1);
    for (int i = 0; i < width_; ++i) inverse[columns[i]] = i;
    return std::ranges::min(inverse) < 0 ? nullptr : inverse_memory_.Upload(inverse);
  }

  Device& device_;
  int input_dim_, parts_, width_;
  DeviceMemory memory_{device_}, inverse_memory_{device_};
  const int* columns_;
  LinkTable copies_;
  const int* inverse_;
  CuMatrix<T> tall_{device_}, dx_{device_};
};

}  // namespace senone
