#include "io/htk/names.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"

namespace senone {
namespace {

std::string Joined(const Renaming& parts, std::string_view middle) {
  const std::string directory = parts.directory.value_or(""), extension = parts.extension.value_or("");
  return (directory.empty() ? "" : directory + "/").append(middle) +
         (extension.empty() ? "" : "." + extension);
}

}  // namespace

std::string_view PortablePart(std::string_view name) {
  constexpr std::string_view kMark = "/./";
  const auto mark = name.find(kMark);
  return name.substr(mark != std::string_view::npos ? mark + kMark.size() : name.rfind('/') + 1);
}

std::string_view WithoutExtension(std::string_view name) {
  const auto dot = name.find_last_of("./");
  return dot != std::string_view::npos && name[dot] == '.' ? name.substr(0, dot) : name;
}

std::string_view Unquoted(std::string_view text) {
  const bool quoted = text.size() >= 2 && (text[0] == '"' || text[0] == '\'') && text.back() == text[0];
  return quoted ? text.substr(1, text.size() - 2) : text;
}

std::string NormalizedPath(std::string_view text) {
  if (std::ranges::any_of(text, [](unsigned char byte) { return byte < ' '; }))
    Fail("expected a name, found {}; is this a binary file?", Quoted(text));
  std::string path(Unquoted(text));
  std::ranges::replace(path, '\\', '/');
  return path;
}

std::string Renaming::Of(std::string_view name) const {
  if (directory) name = PortablePart(name);
  return Joined(*this, extension ? WithoutExtension(name) : name);
}

std::string Renaming::Of(const UtteranceId& utterance) const {
  return utterance.logical_name.empty() ? Joined(*this, utterance.key) : Of(utterance.logical_name);
}

}  // namespace senone
