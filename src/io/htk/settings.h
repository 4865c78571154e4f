// The keys of HTK's and TNet's configuration files, and the variables that they set.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace senone {

// Keys ignore case, `-` and `_`. A variable's first value is its default.
class HtkSettings {
 public:
  using Setter = std::function<void(const std::string&)>;

  struct Key {
    std::string name;
    std::string help;
    char letter = 0;  // Of its short option, if it has one.
  };
  struct Entry {
    Key key;
    std::string fallback;
    Setter set;
    bool is_boolean = false;
  };
  // A value overrides those from a lower source, and earlier ones from its own.
  enum class Source : std::uint8_t { kFile, kFileWithPrefix, kLongOption, kShortOption };
  struct Value {
    std::string text;
    Source source;
    std::string where;  // For messages.
  };

  void Add(Key key, std::string fallback, Setter set);
  void Add(Key key, bool* value);
  void Add(Key key, std::string* value);
  void Add(Key key, int* value, int lowest, int highest);  // As in C: 021 is octal.
  void Add(Key key, float* value, float lowest, float highest);

  // Variable is an Enum or an optional one. Words ignore case.
  template <class Enum, class Variable>
  void AddChoice(Key key, Variable* value, const std::vector<std::pair<std::string, Enum>>& choices) {
    std::vector<std::string> words;
    std::string fallback;
    for (const auto& [word, meaning] : choices) {
      words.push_back(word);
      if (*value == meaning && fallback.empty()) fallback = word;
    }
    Add(std::move(key), fallback,
        [=](const std::string& text) { *value = choices[IndexOf(text, words)].second; });
  }

  // Returns false if there is no such key.
  bool Give(std::string_view key, Value value);

  // Lines of `KEY = value` or `PREFIX:KEY = value`. Those with another prefix are passed over. So are unknown
  // keys, as such files also serve HTK's own programs, but they are logged.
  void ReadFile(std::string_view name, std::string_view prefix);

  // Sets the variables to what was given.
  void Apply() const;

  const std::vector<Entry>& Entries() const { return entries_; }
  const std::map<std::string, Value>& Values() const { return values_; }  // By the keys' names.

 private:
  static std::size_t IndexOf(const std::string& text, const std::vector<std::string>& words);

  std::vector<Entry> entries_;
  std::map<std::string, Value> values_;
};

}  // namespace senone
