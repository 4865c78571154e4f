#include "cumatrix/cu_math.h"

namespace senone {

void Reduce(Device& device, Statistic statistic, ConstView<float> in, MatrixView<float> out) {
  RequireShapes(in.rows > 0 && in.cols > 0);
  const Reducer reducer = statistic == Statistic::kMin   ? Reducer::kMin
                          : statistic == Statistic::kMax ? Reducer::kMax
                                                         : Reducer::kSum;
  const auto scale = [&](int count) {
    return statistic == Statistic::kMean ? 1.0F / static_cast<float>(count) : 1.0F;
  };
  const auto each_row = [&](ConstView<float> from, MatrixView<float> to) {
    RequireSameShape(from.Col(0), to);
    device.ApplyToRows(from.rows, from.cols, ReduceRow{reducer, from, scale(from.cols), to});
  };
  const auto each_column = [&](MatrixView<float> to) {
    ReduceEachColumn(device, reducer, Terms<float>{in}, Store<float>{to, scale(in.rows)});
  };
  if (out.rows == in.rows && out.cols == 1) return each_row(in, out);
  if (out.cols == in.cols) return each_column(out);
  const CuMatrix<float> columns(device, 1, in.cols);
  each_column(columns.View());
  each_row(columns.View(), out);
}

}  // namespace senone
