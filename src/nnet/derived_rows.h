#pragma once

#include "nnet/component.h"

namespace senone {

// Device memory for a description of a batch that the device works out itself, from another one.
class DerivedRows {
 public:
  explicit DerivedRows(Device& device) : device_(device) {}

  // Runs the operation that write(rows, step) returns, over the rows of `shape`. Returns `pass` with those
  // rows.
  template <class Write>
  Pass Derive(Pass pass, BatchShape shape, Write write) {
    auto* const step = step_.Array<StepValues>(1);
    device_.Apply(shape.Rows(), 1, write(rows_.Array<FrameRef>(shape.Rows()), step));
    pass.shape = shape;
    pass.step = step;
    return pass;
  }

  // The pass above a layer with that stride.
  Pass Strided(const Pass& pass, int stride) {
    Pass above = Derive(pass, pass.shape.Strided(stride), [&](FrameRef* rows, StepValues* step) {
      return KeepStridedRows{pass.step, pass.shape.streams, stride, rows, step};
    });
    above.look_ahead /= stride;
    return above;
  }

 private:
  Device& device_;
  DeviceMemory rows_{device_}, step_{device_};
};

}  // namespace senone
