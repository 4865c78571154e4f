#include "cli/command_line.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <boost/program_options/variables_map.hpp>
#include <cmath>
#include <csignal>
#include <map>
#include <set>
#include <span>
#include <sstream>

#include "base/atomic_file.h"
#include "base/log.h"
#include "base/text.h"
#include "io/input_files.h"
#include "io/output.h"
#include "io/text_table.h"

namespace senone {
namespace po = boost::program_options;
namespace {

// By normalised name. A bare `--name` has no value.
using Settings = std::map<std::string, std::optional<std::string>>;

void AddSetting(std::string_view word, Settings& settings) {
  const auto equals = word.find('=');
  std::string name = LowerCase(Trimmed(word.substr(0, equals).substr(2)));
  std::ranges::replace(name, '_', '-');
  settings[name] = equals == std::string_view::npos
                       ? std::nullopt
                       : std::optional<std::string>(Trimmed(word.substr(equals + 1)));
}

void ReadConfig(const std::string& name, Settings& settings) {
  ForEachLine(name, [&](std::string_view line) {
    const std::string_view option = Trimmed(line.substr(0, line.find('#')));
    if (option.empty()) return;
    if (!option.starts_with("--")) Fail("expected a line '--name=value', found {}", Quoted(option));
    AddSetting(option, settings);
  });
}

// What the options set, and under that, what the --config files among them do.
Settings ReadOptions(std::span<const std::string> options) {
  Settings given, configured;
  for (const std::string& option : options) {
    AddSetting(option, given);
    if (!given.contains("config") || !given["config"]) continue;
    const std::string file = given.extract("config").mapped().value_or("");
    if (!file.empty()) ReadConfig(file, configured);
  }
  given.merge(configured);
  return given;
}

template <class Number>
Number ParseWithin(const std::string& text, Bounds bounds) {
  const auto value = Parse<Number>(text);
  if (!std::isfinite(value)) Fail("expected a finite number, found {}", Quoted(text));
  if (value < static_cast<float>(bounds.lowest))
    Fail("{} is below the lowest value, {}", text, bounds.lowest);
  if (value > static_cast<float>(bounds.highest))
    Fail("{} is above the highest value, {}", text, bounds.highest);
  return value;
}

// So that an echoed command can be pasted into a shell.
std::string ShellQuoted(const std::string& word) {
  if (!word.empty() && word.find_first_of(" \t\n\"'`$&|;<>()[]{}*?!#~\\") == std::string::npos) return word;
  return fmt::format("'{}'", fmt::join(Split(word, '\''), "'\\''"));
}

[[noreturn]] void PrintAndExit(const std::string& text) {
  WriteWhole("-", text);
  throw Exit{0};
}

}  // namespace

struct CommandLine::Table {
  static constexpr unsigned kLineLength = 110;

  po::options_description options{"Options", kLineLength};
  std::set<std::string> booleans;
};

CommandLine::CommandLine(Usage usage, int argc, const char* const* argv)
    : usage_(std::move(usage)), words_(argv + 1, argv + argc), table_(std::make_unique<Table>()) {}

CommandLine::~CommandLine() = default;

void CommandLine::Register(const std::string& name, const std::string& kind, const std::string& fallback,
                           const std::string& help, Setter set) {
  const auto notify = [name, set = std::move(set)](const std::string& text) {
    WithContext(fmt::format("--{}", name), [&] { set(text); });
  };
  table_->options.add_options()(
      name.c_str(), po::value<std::string>()->value_name(kind)->notifier(notify),
      (fallback.empty() ? help : fmt::format("{} (default: {})", help, fallback)).c_str());
}

void CommandLine::Add(const std::string& name, bool* value, const std::string& help) {
  table_->booleans.insert(name);
  Register(name, "true|false", *value ? "true" : "false", help, [=](const std::string& text) {
    const std::string word = LowerCase(text);
    *value = word == "true" || word == "t" || word == "1";
    if (!*value && word != "false" && word != "f" && word != "0")
      Fail("expected true or false, found {}", Quoted(text));
  });
}

void CommandLine::Add(const std::string& name, std::string* value, const std::string& help) {
  Register(name, "NAME", *value, help, [=](const std::string& text) { *value = text; });
}

void CommandLine::Add(const std::string& name, int* value, const std::string& help, Bounds bounds) {
  Register(name, "N", std::to_string(*value), help,
           [=](const std::string& text) { *value = ParseWithin<int>(text, bounds); });
}

void CommandLine::Add(const std::string& name, float* value, const std::string& help, Bounds bounds) {
  Register(name, "X", fmt::to_string(*value), help,
           [=](const std::string& text) { *value = ParseWithin<float>(text, bounds); });
}

void CommandLine::Add(const std::string& name, std::optional<int>* value, const std::string& help,
                      Bounds bounds) {
  Register(name, "N", "", help, [=](const std::string& text) { *value = ParseWithin<int>(text, bounds); });
}

void CommandLine::Add(const std::string& name, std::optional<float>* value, const std::string& help,
                      Bounds bounds) {
  Register(name, "X", "", help, [=](const std::string& text) { *value = ParseWithin<float>(text, bounds); });
}

void CommandLine::AddFlag(const std::string& name, const std::string& kind, const std::string& help,
                          std::function<void(const std::string&)> set) {
  table_->booleans.insert(name);
  Register(name, kind, "", help, std::move(set));
}

void CommandLine::AddWords(const std::string& name, const std::vector<std::string>& words,
                           const std::string& fallback, const std::string& help,
                           std::function<void(std::size_t)> choose) {
  const std::string kind = fmt::to_string(fmt::join(words, "|"));
  Register(name, kind, fallback, help, [=, choose = std::move(choose)](const std::string& text) {
    const auto chosen = std::ranges::find(words, LowerCase(text));
    if (chosen == words.end()) Fail("expected {}, found {}", kind, Quoted(text));
    choose(chosen - words.begin());
  });
}

std::string CommandLine::Help() const {
  std::ostringstream table;
  table << table_->options;
  std::string text = table.str();
  // Boost shows `--name VALUE`, but Kaldi's syntax has `=` there.
  for (auto at = text.find("\n  --"); at != std::string::npos; at = text.find("\n  --", at + 1))
    text[text.find(' ', at + 3)] = '=';
  return fmt::format("{1}\n\nUsage:   {0} [options] {2}\nExample: {0} {3}\n\n{4}", usage_.program,
                     usage_.description, usage_.arguments, usage_.example, text);
}

std::string CommandLine::Text() const {
  std::string text = usage_.program;
  for (const std::string& word : words_) text += fmt::format(" {}", ShellQuoted(word));
  return text;
}

void CommandLine::FailWithUsage() const {
  fmt::print(stderr, "{}", Help());
  throw Exit{1};
}

std::vector<std::string> CommandLine::Parse(std::size_t fewest, std::size_t most) {
  bool help = false, version = false, print_args = true;
  int verbosity = 0;
  std::string config;
  Add("config", &config, "A file of options, one to a line; the command line overrides it");
  Add("verbose", &verbosity, "From 1 up, log each utterance that is read for training or scored");
  Add("print-args", &print_args, "Echo the command line on standard error");
  Add("help", &help, "Print this and exit");
  Add("version", &version, "Print the version and exit");

  const auto word = std::ranges::find_if(
      words_, [](const std::string& each) { return !each.starts_with("--") || each == "--"; });
  const bool options_ended = word != words_.end() && *word == "--";
  std::vector<std::string> arguments(word + (options_ended ? 1 : 0), words_.end());

  po::parsed_options parsed(&table_->options);
  for (const auto& [name, value] : ReadOptions({words_.begin(), word})) {
    if (name.empty() || table_->options.find_nothrow(name, /*approx=*/false) == nullptr)
      Fail("unknown option --{}; see --help", name);
    if (!value && !table_->booleans.contains(name)) Fail("--{0} needs a value: write --{0}=VALUE", name);
    parsed.options.emplace_back(name, std::vector{value.value_or("true")});
  }
  po::variables_map variables;
  po::store(parsed, variables);
  po::notify(variables);

  if (help) PrintAndExit(Help());
  if (version) PrintAndExit(fmt::format("{} (Senone) {}\n", usage_.program, Version()));
  ConfigureLog(usage_.program, verbosity);
  if (print_args && IsLogged(Severity::kInfo)) fmt::print(stderr, "{} \n", Text());
  for (const std::string& argument : arguments) {
    if (!options_ended && argument.starts_with("--"))
      Fail("the option {} must stand before the arguments", argument);
  }
  if (arguments.size() < fewest || arguments.size() > most) FailWithUsage();
  return arguments;
}

int RunProgram(Usage usage, int argc, const char* const* argv,
               const std::function<void(CommandLine&)>& body) {
  constexpr int kErrorStatus = 255, kBrokenPipeStatus = 128 + SIGPIPE;
  // Failed writes become errors, which clean up. Unlike SIG_IGN, a handler is not inherited by commands.
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, [](int /*signal*/) {});
  AtomicFile::CleanUpOnSignals();
  const InputFiles inputs;
  try {
    ConfigureLog(usage.program, 0);
    CommandLine command_line(std::move(usage), argc, argv);
    body(command_line);
    return 0;
  } catch (const Exit& exit) {
    return exit.status;
  } catch (const ReaderGone&) {
    return kBrokenPipeStatus;
  } catch (const std::bad_alloc&) {
    LogText(Severity::kError, "out of memory");
  } catch (const std::exception& error) {
    LogText(Severity::kError, error.what());
  }
  return kErrorStatus;
}

}  // namespace senone
