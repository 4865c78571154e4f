// The loop of every program that only runs a model.
#pragma once

#include <cstdint>
#include <functional>

#include "io/table_reader.h"
#include "nnet/forwarder.h"
#include "nnet/piece_forwarder.h"

namespace senone {

struct ForwardCounts {
  std::int64_t utterances = 0;
  std::int64_t frames = 0;
};

struct ForwardVisitor {
  std::function<void(const UtteranceId&, MatrixView<const float> outputs)> take_outputs;
  std::function<void(HostMatrix&)> prepare =
      {};  // Sees the features once they are checked, and may change them.
  // If given, this runs each utterance that is too long for a batch, whose outputs then go to `take_piece`.
  PieceForwarder* for_long = nullptr;
  std::function<void(const UtteranceId&, MatrixView<const float> piece, int total_rows)> take_piece = {};
};

// Runs all of the reader's utterances, in order, and passes on what it has whenever the input pauses. Fails,
// naming the utterance, if its features do not fit, if its outputs are not finite, or if the visitor does.
// `outputs_are` is what messages call the outputs.
ForwardCounts ForwardUtterances(TableReader& reader, Forwarder& forwarder, int input_dim,
                                const ForwardVisitor& visitor, const char* outputs_are = "model's outputs");

}  // namespace senone
