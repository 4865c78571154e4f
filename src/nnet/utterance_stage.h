#pragma once

#include <vector>

#include "nnet/derived_rows.h"

namespace senone {

// What a Distortion needs to know of the features.
struct BandLayout {
  std::vector<float> means;  // What a mask leaves in each band.
  float bands_in_1127_mels = 1;
};

// Turns a batch of UtteranceRefs into frames, for an InputStage to gather.
class UtteranceStage {
 public:
  UtteranceStage(Device& device, const BandLayout& bands)
      : device_(device),
        bands_(static_cast<int>(bands.means.size())),
        bands_in_1127_mels_(bands.bands_in_1127_mels),
        means_(mean_memory_.Upload(bands.means)) {}

  // Returns the pass with the rows of those frames.
  Pass Distort(const Pass& pass) {
    const int rows = pass.shape.Rows();
    const MatrixView<float> frames{frames_.Array<float>(std::size_t{1} * rows * bands_), rows, bands_,
                                   bands_};
    device_.ApplyToRows(rows, bands_,
                        DistortFrames{pass.step, pass.shape.steps, bands_in_1127_mels_, means_, frames});
    return rows_.Derive(pass, pass.shape, [&](FrameRef* refs, StepValues* step) {
      return LayOutUtterances{pass.step, pass.shape, frames, refs, step};
    });
  }

 private:
  Device& device_;
  int bands_;
  float bands_in_1127_mels_;
  DeviceMemory mean_memory_{device_}, frames_{device_};
  const float* means_;
  DerivedRows rows_{device_};
};

}  // namespace senone
