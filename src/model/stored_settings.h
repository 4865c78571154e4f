// Tags, and a layer's settings as `<Name> value` pairs, which both model formats use.
#pragma once

#include <string_view>

#include "io/value_reader.h"
#include "io/value_writer.h"
#include "model/model.h"

namespace senone {

// Takes the next token if it is that tag, in any case.
bool SkipTag(ValueReader& reader, std::string_view tag);

// Takes the next token, and fails unless it is that one, in any case.
void ExpectToken(ValueReader& reader, std::string_view token);

// Reads one pair, if the next tag names one of the layer's settings.
bool ReadSetting(ValueReader& reader, Layer& layer);

// Reads all the pairs that follow, and then the settings that are bare words.
void ReadSettings(ValueReader& reader, Layer& layer);

void WriteSetting(ValueWriter& writer, const Layer& layer, const SettingSpec& spec);

}  // namespace senone
