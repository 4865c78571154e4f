#include "audio/front_end.h"

#include "base/log.h"
#include "base/text.h"
#include "io/text_table.h"

namespace senone {
namespace {

void ApplyFrontEndSetting(std::string_view setting, FrontEnd& front_end) {
  const std::size_t equals = setting.find('=');
  if (equals == std::string_view::npos) Fail("expected a line '--name=value', found {}", Quoted(setting));
  const std::string_view name = Trimmed(setting.substr(0, equals)),
                         value = Trimmed(setting.substr(equals + 1));
  if (name == "--sample-frequency") {
    front_end.sample_rate = Parse<int>(value);
  } else if (name == "--num-mel-bins") {
    front_end.filterbank.num_bins = Parse<int>(value);
  } else if (name == "--low-freq") {
    front_end.filterbank.low_freq = Parse<float>(value);
  } else if (name == "--high-freq") {
    front_end.filterbank.high_freq = Parse<float>(value);
  } else if (name == "--dither") {
    front_end.filterbank.dither = Parse<float>(value);
  } else {
    Fail("the front end has no setting {}", Quoted(name));
  }
}

}  // namespace

std::string FrontEnd::Text() const {
  return fmt::format("--sample-frequency={}\n--num-mel-bins={}\n--low-freq={}\n--high-freq={}\n--dither={}\n",
                     sample_rate, filterbank.num_bins, filterbank.low_freq, filterbank.high_freq,
                     filterbank.dither);
}

FrontEnd FrontEnd::Read(std::string_view name) {
  FrontEnd front_end;
  bool is_empty = true;
  const std::string file = ForEachLine(name, [&](std::string_view line) {
    const std::string_view setting = Trimmed(line.substr(0, line.find('#')));
    if (setting.empty()) return;
    ApplyFrontEndSetting(setting, front_end);
    is_empty = false;
  });
  if (is_empty) Fail("{} holds no settings", file);
  WithContext(file, [&] { return Filterbank(front_end.sample_rate, front_end.filterbank); });
  return front_end;
}

}  // namespace senone
