#pragma once

#include <string_view>

namespace senone {

// Fails if the name, in Kaldi's notation, is standard input or a pipe, which a second reading would find
// empty or wait on for ever. A command is simply run again. `why` says what reads it twice.
void RequireReadableAgain(std::string_view name, std::string_view why);

}  // namespace senone
