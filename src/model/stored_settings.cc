#include "model/stored_settings.h"

#include <string>

#include "base/log.h"
#include "base/text.h"

namespace senone {

bool ReadSetting(ValueReader& reader, Layer& layer) {
  if (reader.PeekTag().empty()) return false;
  std::string name(TagName(reader.PeekTag()));
  // Older Kaldi had two other names, and stored the share that dropout keeps.
  const bool retention = SameIgnoringCase(name, "DropoutRetention");
  if (retention) name = "DropoutRate";
  if (SameIgnoringCase(name, "ClipGradient")) name = "GradClip";
  const SettingSpec* spec = layer.type->FindSetting(name);
  if (spec == nullptr) return false;
  const float value = WithContext(reader.Token(), [&] {
    return spec->use == SettingSpec::kStoredCount ? static_cast<float>(reader.Int()) : reader.Float();
  });
  layer.settings[spec->name] = retention ? 1 - value : value;
  return true;
}

void ReadSettings(ValueReader& reader, Layer& layer) {
  while (ReadSetting(reader, layer)) {
  }
}

void WriteSetting(ValueWriter& writer, const Layer& layer, const SettingSpec& spec) {
  writer.Token(fmt::format("<{}>", spec.name));
  if (spec.use == SettingSpec::kStoredCount) {
    writer.Int(static_cast<int>(layer.Setting(spec.name)));
  } else {
    writer.Float(layer.Setting(spec.name));
  }
}

}  // namespace senone
