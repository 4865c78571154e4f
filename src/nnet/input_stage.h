#pragma once

#include <span>

#include "nnet/component.h"

namespace senone {

// Builds a batch's input from the frames on the device. On the way it applies the usual feature transform,
// at most one Splice among any number of AddShift and Rescale, so spliced features are never stored.
template <class T>
class InputStage {
 public:
  InputStage(Device& device, int feature_dim, std::span<const Layer> layers);

  MatrixView<const T> Gather(const Pass& pass);

 private:
  Device& device_;
  DeviceMemory offsets_{device_}, scale_{device_}, shift_{device_};
  GatherFrames<T> gather_{};
  CuMatrix<T> batch_{device_};
};

// A stride fits only if the caller leaves the other frames out of the rows.
bool FitsInputStage(std::span<const Layer> layers, bool rows_are_strided = false);

}  // namespace senone
