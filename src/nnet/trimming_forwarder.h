#pragma once

#include "base/margins.h"
#include "nnet/forwarder.h"

namespace senone {

// As Forwarder::Create, for utterances that come between margins. Their outputs have none. The margins pass
// through all layers below the first recurrent one, whose state starts at the utterance's own first frame.
std::unique_ptr<Forwarder> CreateTrimmingForwarder(Device& device, Precision precision, Margins margins,
                                                   int input_dim, std::span<const Layer> layers,
                                                   const ScoreOptions& options = {},
                                                   SharedParameters* shared = nullptr);

// For layers that margins are to pass through.
void RequireNoStride(std::span<const Layer> layers);

// What a Receiver was given in host memory, to keep or to change.
HostMatrix CopyOfOutputs(MatrixView<const float> outputs);

}  // namespace senone
