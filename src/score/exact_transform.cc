#include "score/exact_transform.h"

#include <algorithm>
#include <utility>

#include "cumatrix/host_rows.h"
#include "nnet/input_stage.h"
#include "nnet/network.h"

namespace senone {
namespace {

void SetProductPrecision(Device& device, Precision precision) {
  device.AllowTf32(precision == Precision::kTf32);
  device.AllowInt8(precision == Precision::kInt8);
}

}  // namespace

std::size_t ExactTransform::CountLayers(std::span<const Layer> transform, Precision precision,
                                        Margins margins) {
  if (precision == Precision::kFp32) return 0;
  // Margins end before the first recurrence, and here none are cut off.
  if (margins.Total() > 0)
    transform = {transform.begin(), std::ranges::find_if(transform, [](const Layer& layer) {
                   return TimingOf(layer).recurrent;
                 })};
  std::size_t count = 0;
  while (!FitsInputStage(transform.subspan(count))) ++count;
  return count;
}

ExactTransform::ExactTransform(const Compute& compute, std::span<const Layer> layers)
    : device_(*compute.device), precision_(compute.precision), output_dim_(layers.back().output_dim) {
  const int input_dim = layers.front().input_dim;
  if (ObstacleToPieces(layers, {})) {
    whole_ = Forwarder::Create(device_, Precision::kFp32, input_dim, layers);
  } else {
    in_pieces_ = std::make_unique<PieceForwarder>(device_, Precision::kFp32, input_dim, layers,
                                                  PieceOptions{}, parameters_);
  }
}

HostMatrix ExactTransform::Apply(HostMatrix features) {
  HostMatrix outputs{0, output_dim_, {}};
  if (features.rows == 0) return outputs;
  outputs.values.reserve(static_cast<std::size_t>(features.rows) * output_dim_);
  const Forwarder::Receiver append = [&](MatrixView<const float> rows) { AppendRows(rows, outputs); };
  SetProductPrecision(device_, Precision::kFp32);
  if (in_pieces_) {
    PieceState state = in_pieces_->Start();
    in_pieces_->Push(state, ViewOf(features), append);
    in_pieces_->Finish(state, append);
  } else {
    whole_->Add(std::move(features), append);
    whole_->Flush(append);
  }
  SetProductPrecision(device_, precision_);
  return outputs;
}

}  // namespace senone
