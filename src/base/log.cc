#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <atomic>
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

struct RankInLog {
  std::atomic<int> rank = kNoRank;
  std::atomic<Severity> least = Severity::kDetail;
} rank_in_log;

}  // namespace

std::string_view Version() { return SENONE_VERSION; }

void ConfigureLog(std::string_view program, int verbosity) { Logger() = MakeLogger(program, verbosity); }

void LogAsRank(int rank, Severity least) {
  rank_in_log.rank = rank;
  rank_in_log.least = rank > 0 ? least : Severity::kDetail;
}

bool IsLogged(Severity severity) { return severity >= rank_in_log.least; }

void LogText(Severity severity, std::string_view text) {
  if (!IsLogged(severity)) return;
  static constexpr std::array<std::pair<spdlog::level::level_enum, std::string_view>, 4> kLevels{
      {{spdlog::level::debug, "VLOG[1]"},
       {spdlog::level::info, "LOG"},
       {spdlog::level::warn, "WARNING"},
       {spdlog::level::err, "ERROR"}}};
  const auto& [level, label] = kLevels.at(static_cast<std::size_t>(severity));
  const int rank = severity >= Severity::kWarning ? rank_in_log.rank.load() : kNoRank;
  Logger()->log(level, "{} ({}) {}{}", label, Logger()->name(),
                rank == kNoRank ? "" : fmt::format("rank {}: ", rank), text);
}

void FailWithErrno(std::string_view what) { Fail("{}: {}", what, std::generic_category().message(errno)); }

}  // namespace senone
