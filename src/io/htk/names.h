// How HTK and TNet make one file's name from another's.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/utterance_id.h"

namespace senone {

// The part of a name that is kept in another directory: what follows `/./`, or else the last element.
std::string_view PortablePart(std::string_view name);

std::string_view WithoutExtension(std::string_view name);

// Less the quotes around it, if it has a pair.
std::string_view Unquoted(std::string_view text);

// A name from a list or an MLF: unquoted, and with slashes for backslashes.
std::string NormalizedPath(std::string_view text);

// Each part that is given replaces the name's own; an empty one removes it.
struct Renaming {
  std::optional<std::string> directory = {};
  std::optional<std::string> extension = {};

  std::string Of(std::string_view name) const;
  // A key of Kaldi's is kept whole, as its dots and slashes mean nothing.
  std::string Of(const UtteranceId& utterance) const;
};

}  // namespace senone
