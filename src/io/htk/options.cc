#include "io/htk/options.h"

#include "base/log.h"
#include "base/text.h"
#include "io/htk/patterns.h"
#include "io/htk/settings.h"

namespace senone {
namespace {

constexpr const char* kLabelExtensionKey = "SOURCETRANSCEXT";
constexpr int kWidestWindow = 1000, kWidestMargin = 10000;

std::vector<int> ParseWindows(const std::string& text) {
  constexpr std::size_t kMostOrders = 9;
  std::vector<int> windows;
  for (const std::string& word : Split(text, '_')) {
    windows.push_back(TryParse<int>(word).value_or(0));
    if (windows.back() < 1 || windows.back() > kWidestWindow || windows.size() > kMostOrders) {
      Fail("expected up to {} numbers from 1 to {}, such as 3_1, found {}", kMostOrders, kWidestWindow,
           Quoted(text));
    }
  }
  return windows;
}

}  // namespace

std::string MaskedFiles::PathFor(const std::string& logical_name) const {
  const std::string file = MatchMask(mask, logical_name).value_or("");
  if (file.empty()) Fail("the mask {} picks no file name out of {}", Quoted(mask), logical_name);
  return fmt::format("{}/{}", directory.empty() ? "." : directory, file);
}

HtkOptions HtkOptions::Read(std::string_view name) {
  HtkOptions options;
  HtkSettings settings;
  options.Register(settings);
  settings.Add({kLabelExtensionKey, "The extension of the names in an MLF"}, &options.label_extension);
  settings.ReadFile(name, "TNET");
  settings.Apply();
  std::string& keys = options.keys.emplace();
  for (const auto& [key, value] : settings.Values()) {
    if (key != kLabelExtensionKey) keys += fmt::format("{} = \"{}\"\n", key, value.text);
  }
  return options;
}

void HtkOptions::Register(HtkSettings& settings) {
  settings.Add({"NATURALREADORDER", "Write features in this machine's byte order; either order is read"},
               &natural_order);
  settings.Add({"STARTFRMEXT", "Frames of context before each utterance, for the transform"}, &margins.before,
               0, kWidestMargin);
  settings.Add({"ENDFRMEXT", "The same after it"}, &margins.after, 0, kWidestMargin);
  settings.Add(
      {"TARGETKIND", "The kind to convert features to; ANON is that of the first file"}, "ANON",
      [this](const std::string& text) { target_kind = HtkKind::Named(text).Without(HtkKind::kStorage); });
  const std::array names{"DELTAWINDOW", "ACCWINDOW", "THIRDWINDOW"};
  for (std::size_t order = 0; order < names.size(); ++order) {
    settings.Add({names[order], fmt::format("Frames on each side for derivatives of order {}", order + 1)},
                 &windows[order], 1, kWidestWindow);
  }
  settings.Add({"DERIVWINDOWS", "In place of those, a window for each order, such as 3_1"}, "",
               [this](const std::string& text) { listed_windows = ParseWindows(text); });
  settings.Add({"CMEANDIR", "The folder of files of means"}, &means.directory);
  settings.Add({"CMEANMASK", "Its % signs pick such a file's name out of a logical name"}, &means.mask);
  settings.Add({"VARSCALEDIR", "The folder of files of variances"}, &variances.directory);
  settings.Add({"VARSCALEMASK", "Its % signs pick such a file's name out of a logical name"},
               &variances.mask);
  settings.Add({"VARSCALEFN", "A file of the variances to scale all features to"}, &global_scale);
}

bool HtkOptions::ChangesFeatures() const {
  return margins.Total() > 0 || target_kind != HtkKind{} || !listed_windows.empty() || !means.mask.empty() ||
         !variances.mask.empty() || !global_scale.empty();
}

}  // namespace senone
