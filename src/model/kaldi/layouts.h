// What stands between a component's dimensions and its <!EndOfComponent> in Kaldi's files. As a rule that is
// its settings, its indices, its tensors and its nested networks, so a new type needs no layout of its own.
#pragma once

#include <functional>

#include "io/value_reader.h"
#include "io/value_writer.h"
#include "model/model.h"

namespace senone {

struct KaldiSource {
  ValueReader& reader;
  std::function<Model()> read_network;
};

struct KaldiSink {
  ValueWriter& writer;
  std::function<void(const Model&)> write_network;
};

// The layer has its type, tag and dimensions. It is left complete and checked.
void ReadKaldiFields(const KaldiSource& source, Layer& layer);

// With Kaldi's line breaks, as other projects parse its text by line.
void WriteKaldiFields(const KaldiSink& sink, const Layer& layer);

// For the <Transmit> of Kaldi's forks, an identity: makes a Copy take each of its columns in turn.
void CopyAllColumns(Layer& layer);

}  // namespace senone
