// The loop of every program that only runs a model.
#pragma once

#include <cstdint>
#include <functional>

#include "io/table_reader.h"
#include "nnet/forwarder.h"

namespace senone {

struct ForwardCounts {
  std::int64_t utterances = 0;
  std::int64_t frames = 0;
};

struct ForwardVisitor {
  std::function<void(const UtteranceId&, MatrixView<const float> outputs)> take_outputs;
  std::function<void(const HostMatrix&)> see_features = {};
};

// Runs all of the reader's utterances, in order. Fails, naming the utterance, if its features do not fit, if
// its outputs are not finite, or if the visitor does. `outputs_are` is what messages call the outputs.
ForwardCounts ForwardUtterances(TableReader& reader, Forwarder& forwarder, int input_dim,
                                const ForwardVisitor& visitor, const char* outputs_are = "model's outputs");

}  // namespace senone
