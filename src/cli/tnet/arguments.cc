#include "cli/tnet/arguments.h"

#include <algorithm>
#include <cctype>

#include "base/log.h"
#include "base/text.h"

namespace senone {
namespace {

using Source = HtkSettings::Source;

bool IsOption(const std::string& word) {
  return word.size() > 1 && word[0] == '-' &&
         (word[1] == '-' || std::isalpha(static_cast<unsigned char>(word[1])) != 0);
}

void GiveLongOption(const std::string& word, HtkSettings& settings) {
  const auto equals = word.find('=');
  const std::string option = word.substr(0, equals);
  if (equals == std::string::npos) Fail("{0} needs a value: write {0}=VALUE", option);
  if (!settings.Give(option, {word.substr(equals + 1), Source::kLongOption, option}))
    Fail("unknown option {}; see --help", option);
}

// The value is the rest of the option's word, or else the next word, which is then taken from `rest`.
std::string ValueOf(const std::string& word, std::span<const std::string>& rest) {
  if (word.size() > 2) return word.substr(2);
  if (rest.empty() || IsOption(rest[0])) Fail("{} needs a value", word);
  const std::string& value = rest[0];
  rest = rest.subspan(1);
  return value;
}

void GiveShortOption(const std::string& word, std::span<const std::string>& rest, HtkSettings& settings) {
  const std::string option = word.substr(0, 2);
  const auto entry =
      std::ranges::find(settings.Entries(), word[1], [](const auto& each) { return each.key.letter; });
  if (entry == settings.Entries().end() || (entry->is_boolean && word != option))
    Fail("unknown option {}; see --help", word);
  std::string value = entry->is_boolean ? "TRUE" : ValueOf(word, rest);
  if (const auto earlier = settings.Values().find(entry->key.name);
      earlier != settings.Values().end() && earlier->second.source == Source::kShortOption) {
    if (option == "-H") Fail("-H is given twice; join the models with cat, or use --FEATURETRANSFORM");
    if (option == "-S") value = fmt::format("{},{}", earlier->second.text, value);
  }
  settings.Give(entry->key.name, {value, Source::kShortOption, option});
}

}  // namespace

TnetArguments ParseTnetArguments(std::span<const std::string> words, HtkSettings& settings) {
  TnetArguments arguments;
  bool options_ended = false;
  while (!options_ended && !words.empty() && IsOption(words[0])) {
    const std::string& word = words[0];
    words = words.subspan(1);
    if (word == "--") {
      options_ended = true;
    } else if (word == "-A") {
      arguments.echo = true;
    } else if (word.starts_with("-C")) {
      arguments.config_files.push_back(ValueOf(word, words));
    } else if (word.starts_with("--")) {
      GiveLongOption(word, settings);
    } else {
      GiveShortOption(word, words, settings);
    }
  }
  if (const auto late = std::ranges::find_if(words, IsOption); !options_ended && late != words.end())
    Fail("the option {} must stand before the feature file {}", *late, Quoted(words[0]));
  arguments.feature_files.assign(words.begin(), words.end());
  return arguments;
}

std::string TnetOptionHelp(const HtkSettings& settings) {
  const auto line = [](char letter, const std::string& name, const std::string& help) {
    return fmt::format("  {:2} {:20} {}\n", letter != 0 ? std::string{'-', letter} : "", name, help);
  };
  std::string text = line('A', "", "Echo the command") + line('C', "", "A file of lines KEY = value");
  for (const HtkSettings::Entry& entry : settings.Entries()) {
    text += line(entry.key.letter, fmt::format("--{}", entry.key.name),
                 entry.fallback.empty() ? entry.key.help
                                        : fmt::format("{} (default: {})", entry.key.help, entry.fallback));
  }
  return text;
}

}  // namespace senone
