#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <cerrno>
#include <memory>
#include <string>
#include <system_error>

namespace senone {
namespace {

std::unique_ptr<spdlog::logger> MakeLogger(std::string_view program, int verbosity) {
  auto logger = std::make_unique<spdlog::logger>(fmt::format("{}[{}]", program, Version()),
                                                 std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger->set_pattern("%v");
  logger->set_level(verbosity > 0 ? spdlog::level::debug : spdlog::level::info);
  return logger;
}

std::unique_ptr<spdlog::logger>& Logger() {
  static auto logger = MakeLogger("senone", 0);
  return logger;
}

}  // namespace

std::string_view Version() { return SENONE_VERSION; }

void ConfigureLog(std::string_view program, int verbosity) { Logger() = MakeLogger(program, verbosity); }

void LogText(Severity severity, std::string_view text) {
  static constexpr std::array<std::pair<spdlog::level::level_enum, std::string_view>, 4> kLevels{
      {{spdlog::level::debug, "VLOG[1]"},
       {spdlog::level::info, "LOG"},
       {spdlog::level::warn, "WARNING"},
       {spdlog::level::err, "ERROR"}}};
  const auto& [level, label] = kLevels.at(static_cast<std::size_t>(severity));
  Logger()->log(level, "{} ({}) {}", label, Logger()->name(), text);
}

void FailWithErrno(std::string_view what) { Fail("{}: {}", what, std::generic_category().message(errno)); }

}  // namespace senone
