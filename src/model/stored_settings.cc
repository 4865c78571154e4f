#include "model/stored_settings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <string>
#include <utility>

#include "base/log.h"
#include "base/text.h"

namespace senone {
namespace {

// What older releases of Kaldi, and its forks, call some settings and their values.
constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kOtherNames{
    {{"DropoutRetention", "DropoutRate"},
     {"ClipGradient", "GradClip"},
     {"ParamScale", "ParamRange"},
     {"Bernoulli", "bern"},
     {"Gaussian", "gauss"}}};

std::string_view UsualName(std::string_view name) {
  for (const auto& [other, usual] : kOtherNames) {
    if (SameIgnoringCase(name, other)) return usual;
  }
  return name;
}

float ReadSettingValue(ValueReader& reader, const SettingSpec& spec) {
  if (spec.use == SettingSpec::kStoredCount) return static_cast<float>(reader.Int());
  if (spec.use == SettingSpec::kStoredFlag) return reader.Bool() ? 1 : 0;
  if (spec.words.empty()) return reader.Float();
  const std::string word = reader.Token();
  for (std::size_t index = 0; index < spec.words.size(); ++index) {
    if (SameIgnoringCase(UsualName(word), spec.words[index])) return static_cast<float>(index);
  }
  Fail("expected {}, found {}", fmt::join(spec.words, " or "), Quoted(word));
}

}  // namespace

bool SkipTag(ValueReader& reader, std::string_view tag) {
  // AtEnd passes over the line breaks that some forks write into binary files.
  if (reader.AtEnd() || !SameIgnoringCase(reader.PeekTag(), tag)) return false;
  reader.Token();
  return true;
}

void ExpectToken(ValueReader& reader, std::string_view token) {
  const std::string found = reader.Token();
  if (!SameIgnoringCase(found, token)) Fail("expected '{}', found {}", token, Quoted(found));
}

bool ReadSetting(ValueReader& reader, Layer& layer) {
  // A fork's LSTM stores the number of streams that it was trained with.
  if (layer.Is("LstmProjected") && SkipTag(reader, "<NumStream>")) {
    reader.Int();
    return true;
  }
  if (reader.PeekTag().empty()) return false;
  const std::string name(TagName(reader.PeekTag()));
  const SettingSpec* spec = layer.type->FindSetting(name);
  if (spec == nullptr) spec = layer.type->FindSetting(UsualName(name));
  if (spec == nullptr) return false;
  const float value = WithContext(reader.Token(), [&] { return ReadSettingValue(reader, *spec); });
  layer.settings[spec->name] = SameIgnoringCase(name, "DropoutRetention") ? 1 - value : value;
  return true;
}

void ReadSettings(ValueReader& reader, Layer& layer) {
  while (ReadSetting(reader, layer)) {
  }
  for (const SettingSpec& spec : layer.type->settings) {
    if (spec.use == SettingSpec::kStoredWord) layer.settings[spec.name] = ReadSettingValue(reader, spec);
  }
}

void WriteSetting(ValueWriter& writer, const Layer& layer, const SettingSpec& spec) {
  if (spec.use == SettingSpec::kStoredWord) return writer.Token(spec.words[layer.Count(spec.name)]);
  if (!spec.written_at_fallback && layer.Setting(spec.name) == spec.fallback) return;
  writer.Token(fmt::format("<{}>", spec.name));
  if (spec.use == SettingSpec::kStoredChoice) {
    writer.Token(spec.words[layer.Count(spec.name)]);
  } else if (spec.use == SettingSpec::kStoredCount) {
    writer.Int(layer.Count(spec.name));
  } else if (spec.use == SettingSpec::kStoredFlag) {
    writer.Bool(layer.Setting(spec.name) != 0);
  } else {
    writer.Float(layer.Setting(spec.name));
  }
}

}  // namespace senone
