#pragma once

#include <vector>

#include "nnet/components/link_table.h"

namespace senone {

// Copies chosen columns of each row, any number of times, into `parts` rows (see ops/column_ops.h).
template <class T>
class ColumnGather {
 public:
  using View = MatrixView<const T>;

  // `columns` counts from 0, and has one part after another. `run` is as in GatherColumns.
  ColumnGather(Device& device, int input_dim, const std::vector<int>& columns, int parts, int run = 1)
      : device_(device),
        input_dim_(input_dim),
        parts_(parts),
        run_(run),
        width_(static_cast<int>(columns.size()) / parts),
        columns_(memory_.Upload(columns)),
        copies_(device, input_dim, CopiesOf(columns)) {}

  View Gather(View x) {
    const MatrixView<T> tall = tall_.Resize(x.rows * parts_, width_);
    device_.Apply(tall.rows, tall.cols, GatherColumns<T>{x, columns_, parts_, tall, run_});
    return tall;
  }

  View Gathered() const { return tall_.View(); }

  // The derivative of x, given that of what was gathered.
  View PassDown(View d_tall) {
    const MatrixView<T> dx = dx_.Resize(d_tall.rows / parts_, input_dim_);
    device_.Apply(CeilDiv(dx.rows, SumCopies<T>::kRows), dx.cols,
                  SumCopies<T>{d_tall, copies_.Lists(), parts_, dx, run_});
    return dx;
  }

 private:
  std::vector<LinkTable::Entry> CopiesOf(const std::vector<int>& columns) const {
    std::vector<LinkTable::Entry> copies;
    copies.reserve(columns.size());
    for (int i = 0; i < std::ssize(columns); ++i) copies.push_back({columns[i], {i / width_, i % width_}});
    return copies;
  }

  Device& device_;
  int input_dim_, parts_, run_, width_;
  DeviceMemory memory_{device_};
  const int* columns_;
  LinkTable copies_;
  CuMatrix<T> tall_{device_}, dx_{device_};
};

}  // namespace senone
