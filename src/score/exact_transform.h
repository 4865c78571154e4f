#pragma once

#include <memory>
#include <span>

#include "cumatrix/open_device.h"
#include "nnet/component.h"
#include "nnet/piece_forwarder.h"

namespace senone {

// Runs the start of a feature transform in fp32, as training does, on a device that is set to a lower
// precision.
class ExactTransform {
 public:
  // How many of the transform's first layers need this. The others are applied in fp32 as a batch is
  // gathered.
  static std::size_t CountLayers(std::span<const Layer> transform, Precision precision, Margins margins);

  // There is at least one layer.
  ExactTransform(const Compute& compute, std::span<const Layer> layers);

  HostMatrix Apply(HostMatrix features);

 private:
  Device& device_;
  Precision precision_;
  int output_dim_;
  SharedParameters parameters_;
  std::unique_ptr<PieceForwarder> in_pieces_;  // One of these two.
  std::unique_ptr<Forwarder> whole_;
};

}  // namespace senone
