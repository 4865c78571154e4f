// A layer's settings as `<Name> value` pairs, which both model formats use.
#pragma once

#include "io/value_reader.h"
#include "io/value_writer.h"
#include "model/model.h"

namespace senone {

// Reads one pair, if the next tag names one of the layer's settings.
bool ReadSetting(ValueReader& reader, Layer& layer);

// Reads all the pairs that follow.
void ReadSettings(ValueReader& reader, Layer& layer);

void WriteSetting(ValueWriter& writer, const Layer& layer, const SettingSpec& spec);

}  // namespace senone
