// Messages for the user, in the shape that Kaldi's scripts parse: `LOG (program[version]) text`.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string_view>
#include <utility>

#include "base/error.h"

namespace senone {

enum class Severity : std::uint8_t { kDetail, kInfo, kWarning, kError };

std::string_view Version();

// Names the program in later messages. Details show from `verbosity` 1 up.
void ConfigureLog(std::string_view program, int verbosity);

// For one of a job's several processes. Rank 0 speaks for all, so the others show nothing milder than
// `least`. Warnings and errors name the rank.
constexpr int kNoRank = -1;
void LogAsRank(int rank, Severity least = Severity::kError);

bool IsLogged(Severity severity);

void LogText(Severity severity, std::string_view text);

template <class... Args>
void LogDetail(fmt::format_string<Args...> format, Args&&... args) {
  LogText(Severity::kDetail, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void Log(fmt::format_string<Args...> format, Args&&... args) {
  LogText(Severity::kInfo, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void Warn(fmt::format_string<Args...> format, Args&&... args) {
  LogText(Severity::kWarning, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void Fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

// Fails with `what` and the system's explanation of errno.
[[noreturn]] void FailWithErrno(std::string_view what);

}  // namespace senone
