// A HostMatrix as a queue of rows.
#pragma once

#include "base/host_matrix.h"
#include "cumatrix/matrix_view.h"

namespace senone {

inline void AppendRows(MatrixView<const float> rows, HostMatrix& queue) {
  for (int r = 0; r < rows.rows; ++r)
    queue.values.insert(queue.values.end(), &rows(r, 0), &rows(r, rows.cols));
  queue.rows += rows.rows;
  queue.cols = rows.cols;
}

inline void DropFirstRows(int count, HostMatrix& queue) {
  queue.values.erase(queue.values.begin(), queue.values.begin() + std::ptrdiff_t{count} * queue.cols);
  queue.rows -= count;
}

}  // namespace senone
