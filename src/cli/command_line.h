// Kaldi's option syntax, over Boost.Program_options.
#pragma once

#include <functional>
#include <initializer_list>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace senone {

// Ends a program early, with nothing more to say.
struct Exit {
  int status;
};

struct Usage {
  std::string program;
  std::string arguments;
  std::string description;
  std::string example;  // What follows the program's name.
};

// The values that a number may take.
struct Bounds {
  double lowest = -std::numeric_limits<double>::infinity();
  double highest = std::numeric_limits<double>::infinity();
};

// Options are `--name=value`, before the arguments. Names ignore case, `_` equals `-`, and the last one wins.
// Each writes to a variable, whose first value is its default; an empty optional has none.
class CommandLine {
 public:
  CommandLine(Usage usage, int argc, const char* const* argv);
  ~CommandLine();

  void Add(const std::string& name, bool* value, const std::string& help);
  void Add(const std::string& name, std::string* value, const std::string& help);
  void Add(const std::string& name, int* value, const std::string& help, Bounds bounds = {});
  void Add(const std::string& name, float* value, const std::string& help, Bounds bounds = {});
  void Add(const std::string& name, std::optional<int>* value, const std::string& help, Bounds bounds = {});
  void Add(const std::string& name, std::optional<float>* value, const std::string& help, Bounds bounds = {});

  // An option that may stand bare, which gives `set` the word "true". `kind` shows its values in the help.
  void AddFlag(const std::string& name, const std::string& kind, const std::string& help,
               std::function<void(const std::string&)> set);

  // `read` is called with the file's name, if one is given.
  void AddFile(const std::string& name, const std::string& help,
               std::function<void(const std::string&)> read) {
    Register(name, "FILE", "", help, [read = std::move(read)](const std::string& file) {
      if (!file.empty()) read(file);
    });
  }

  // Variable is an Enum or an optional one.
  template <class Enum, class Variable>
  void AddChoice(const std::string& name, Variable* value,
                 std::initializer_list<std::pair<const char*, Enum>> choices, const std::string& help) {
    std::vector<std::string> words;
    std::vector<Enum> meanings;
    std::string fallback;
    for (const auto& [word, meaning] : choices) {
      words.emplace_back(word);
      meanings.push_back(meaning);
      if (*value == meaning) fallback = word;
    }
    AddWords(name, words, fallback, help, [=](std::size_t chosen) { *value = meanings[chosen]; });
  }

  // Sets the variables and returns the arguments. It handles --help, --version, --config, --verbose and
  // --print-args, and exits with the usage unless there are between `fewest` and `most` arguments.
  std::vector<std::string> Parse(std::size_t fewest, std::size_t most);

  // As it could be pasted into a shell.
  std::string Text() const;

  [[noreturn]] void FailWithUsage() const;

 private:
  using Setter = std::function<void(const std::string&)>;
  struct Table;

  void Register(const std::string& name, const std::string& kind, const std::string& fallback,
                const std::string& help, Setter set);
  void AddWords(const std::string& name, const std::vector<std::string>& words, const std::string& fallback,
                const std::string& help, std::function<void(std::size_t)> choose);
  std::string Help() const;

  Usage usage_;
  std::vector<std::string> words_;
  std::unique_ptr<Table> table_;
};

// A program's `main`: runs `body`, and turns what it throws into a message and Kaldi's exit status.
int RunProgram(Usage usage, int argc, const char* const* argv, const std::function<void(CommandLine&)>& body);

}  // namespace senone
