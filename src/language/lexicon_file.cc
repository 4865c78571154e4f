// No dictionary says which format it has, and one's marks are another's words and phones: `#` and `1`, for
// example. So each step below looks at all lines before it takes anything for a mark.
#include "language/lexicon_file.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "base/unicode.h"
#include "io/text_table.h"

namespace senone {
namespace {

constexpr std::string_view kShortPause = "sp";
constexpr std::string_view kDecimalDigits = "0123456789";

struct DictionaryEntry {
  std::string_view line, word;
  std::vector<std::string_view> fields;  // What follows the word. In the end, only the phones are left.
  std::optional<std::string> output = {};
  float probability = 1;
};
using DictionaryEntries = std::vector<DictionaryEntry>;

bool StartsWithHash(std::string_view field) { return field.starts_with('#'); }
bool IsWholeNumber(std::string_view field) {
  return !field.empty() && field.find_first_not_of(kDecimalDigits) == std::string_view::npos;
}

// "nan" and "inf" are syllables here. A decimal comma is taken for a point.
std::optional<float> NumberIn(std::string_view field) {
  if (field.find_first_of(kDecimalDigits) > 1) return std::nullopt;
  std::string text(field);
  std::ranges::replace(text, ',', '.');
  return TryParse<float>(text);
}
bool IsNumber(std::string_view field) { return NumberIn(field).has_value(); }
bool IsFraction(std::string_view field) { return IsNumber(field) && !IsWholeNumber(field); }

DictionaryEntries SplitEntries(const std::vector<std::string>& lines) {
  DictionaryEntries entries;
  for (const std::string& line : lines) {
    const std::vector<std::string_view> fields = SplitAtSpaces(line);
    if (fields.empty() || fields[0].starts_with(";;") || fields[0].starts_with("##")) continue;
    entries.push_back({line, fields[0], {fields.begin() + 1, fields.end()}});
  }
  return entries;
}

// Where a tab ends every word, a space before it is part of the word, and what follows it is no phone.
void RefusePhrases(const DictionaryEntries& entries) {
  const DictionaryEntry* phrase = nullptr;
  std::size_t single_words = 0;
  for (const DictionaryEntry& entry : entries) {
    if (StartsWithHash(entry.word)) continue;
    const std::size_t tab = entry.line.find('\t');
    if (tab == std::string_view::npos) return;
    const std::vector<std::string_view> before = SplitAtSpaces(entry.line.substr(0, tab));
    if (before.size() == 1) ++single_words;
    if (before.size() > 1 && !IsNumber(before[1]) && !before[1].starts_with('[') &&
        std::ranges::none_of(before, StartsWithHash))
      phrase = &entry;
  }
  if (phrase != nullptr && 2 * single_words >= entries.size()) {
    Fail("the word {} holds a space, so no transcript could name it; join its parts, or remove the line",
         Quoted(phrase->line.substr(0, phrase->line.find('\t'))));
  }
}

// HTK's `[OUTPUT]`. In Kaldi's `[noise] [noise]` the brackets are part of a phone's name, as nothing follows.
void TakeOutputSymbol(DictionaryEntry& entry) {
  std::vector<std::string_view>& fields = entry.fields;
  if (fields.empty() || !fields[0].starts_with('[')) return;
  const auto last = std::ranges::find_if(fields, [](std::string_view field) { return field.ends_with(']'); });
  if (last == fields.end() || (last + 1 == fields.end() && fields[0] != "[]")) return;
  const std::string symbol = fmt::to_string(fmt::join(fields.begin(), last + 1, " "));
  entry.output = symbol.substr(1, symbol.size() - 2);
  fields.erase(fields.begin(), last + 1);
  if (fields.empty()) fields = {"sil"};  // Such as `!ENTER []`.
}

// `#` starts a comment line or a remark, but also words such as CMUdict's #HASH-MARK. Those are followed by
// phones: ones that other words have or, unless the `#` stands alone, at least no longer than those.
void RemoveComments(DictionaryEntries& entries) {
  std::unordered_set<std::string_view> phones;
  std::size_t longest = 3;
  for (const DictionaryEntry& entry : entries) {
    if (StartsWithHash(entry.word)) continue;
    for (const std::string_view field :
         std::span(entry.fields.begin(), std::ranges::find_if(entry.fields, StartsWithHash))) {
      if (!IsFraction(field) && phones.insert(field).second) longest = std::max(longest, field.size());
    }
  }
  const auto is_phone = [&](std::string_view field) { return phones.contains(field); };
  for (DictionaryEntry& entry : entries) {
    const auto remark = std::ranges::find_if(entry.fields, StartsWithHash);
    if (!StartsWithHash(entry.word) && entry.fields.end() - remark > 1 && *remark == "#" &&
        std::all_of(remark + 1, entry.fields.end(), is_phone)) {
      Fail(
          "in the line {}, phones follow the #, so it may be a remark or a boundary; remove either the # or "
          "the remark",
          Quoted(entry.line));
    }
    entry.fields.erase(remark, entry.fields.end());
  }
  std::erase_if(entries, [&](const DictionaryEntry& entry) {
    if (!StartsWithHash(entry.word)) return false;
    const auto fits = [&](std::string_view field) {
      return is_phone(field) || IsFraction(field) || (entry.word != "#" && field.size() <= longest);
    };
    return std::ranges::all_of(entry.fields, IsNumber) || !std::ranges::all_of(entry.fields, fits);
  });
}

// A probability, to which Kaldi and the Montreal Forced Aligner may add three numbers about silence. Digits
// are phones too, in SAMPA for one, so a whole number counts only where the other lines bear that out.
void TakeProbabilities(DictionaryEntries& entries) {
  constexpr float kLeastProbability = 1e-6F;  // As in HTK.
  const auto starts_with = [](auto test) {
    return [test](const DictionaryEntry& entry) { return !entry.fields.empty() && test(entry.fields[0]); };
  };
  const auto is_one = [](std::string_view field) { return field == "1"; };
  const auto has_number_and_name = [&](const DictionaryEntry& entry) {
    return starts_with(IsNumber)(entry) && !std::ranges::all_of(entry.fields, IsNumber);
  };
  const bool some_have = std::ranges::any_of(entries, starts_with(IsFraction));
  const bool all_have = std::ranges::all_of(entries, has_number_and_name) &&
                        (some_have || std::ranges::any_of(entries, starts_with(is_one)));
  for (DictionaryEntry& entry : entries) {
    std::vector<std::string_view>& fields = entry.fields;
    if (!all_have && !starts_with(IsFraction)(entry) && !(some_have && starts_with(is_one)(entry))) continue;
    // NLTK's copy of CMUdict numbers a word's pronunciations in this column.
    if (!IsWholeNumber(fields[0]) || fields[0] == "0") entry.probability = NumberIn(fields[0]).value_or(1);
    if (entry.probability == 0) entry.probability = kLeastProbability;
    const bool has_four =
        fields.size() > 4 && std::all_of(fields.begin(), fields.begin() + 4, IsNumber) &&
        (!IsNumber(fields[4]) || std::any_of(fields.begin() + 1, fields.begin() + 4, IsFraction));
    fields.erase(fields.begin(), has_four ? fields.begin() + 4
                                          : std::find_if_not(fields.begin() + 1, fields.end(), IsFraction));
  }
}

// HTK's recipes end each word with `sp`, a pause that may be skipped. Here, silence may follow any word.
// Returns whether the dictionary is of that kind.
bool RemoveShortPauses(DictionaryEntries& entries) {
  const auto ends_in_pause = [](const DictionaryEntry& entry) {
    return entry.fields.size() > 1 && entry.fields.back() == kShortPause;
  };
  if (3 * std::ranges::count_if(entries, ends_in_pause) < std::ssize(entries)) return false;
  for (DictionaryEntry& entry : entries) {
    if (ends_in_pause(entry)) entry.fields.pop_back();
    std::ranges::replace(entry.fields, kShortPause, std::string_view("sil"));
  }
  return true;
}

// The byte that a backslash and three octal digits stand for, if the text starts so.
std::optional<char> OctalEscape(std::string_view text) {
  if (text.size() < 4 || text[0] != '\\' || text[1] > '3' || text.find_first_not_of("01234567", 1) < 4)
    return std::nullopt;
  return static_cast<char>((text[1] - '0') * 64 + (text[2] - '0') * 8 + (text[3] - '0'));
}

bool HasHtkMarks(const DictionaryEntry& entry) {
  for (std::size_t i = 0; i < entry.line.size(); ++i) {
    if (OctalEscape(entry.line.substr(i, 4))) return true;
  }
  return entry.output || entry.word.starts_with("\\'") || entry.word.starts_with("\\\"");
}

// Other backslashes stay, as in X-SAMPA's `r\`. So do single quotes, as in CMUdict's 'N'.
std::string WithoutHtkEscapes(std::string_view text) {
  if (text.size() > 2 && text.starts_with('"') && text.ends_with('"')) text = text.substr(1, text.size() - 2);
  std::string plain;
  while (!text.empty()) {
    const std::optional<char> byte = OctalEscape(text.substr(0, 4));
    if (text.starts_with("\\'") || text.starts_with("\\\"") || text.starts_with("\\\\"))
      text.remove_prefix(1);
    plain += byte.value_or(text[0]);
    text.remove_prefix(byte ? 4 : 1);
  }
  return plain;
}

std::string_view WithoutVariantNumber(std::string_view word) {
  const std::size_t open = word.rfind('(');
  const bool is_variant = open != 0 && open != std::string_view::npos && word.ends_with(')') &&
                          IsWholeNumber(word.substr(open + 1, word.size() - open - 2));
  return is_variant ? word.substr(0, open) : word;
}

std::string WithHtkEscapes(std::string_view text, bool escape_first, bool escape_last = false) {
  const bool has_space = HasSpace(text);
  std::string escaped;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const unsigned char byte = text[i];
    // A line that starts with 0xfe or 0xff may be taken for UTF-16.
    const bool is_unsafe = byte <= ' ' || byte == '\\' || byte >= (has_space ? 0x80 : 0xfe) ||
                           (i == 0 && (escape_first || byte == '#' || byte == '"')) ||
                           (i + 1 == text.size() && escape_last);
    escaped += is_unsafe ? fmt::format("\\{:03o}", byte) : std::string(1, text[i]);
  }
  return escaped;
}

}  // namespace

std::map<std::string, std::vector<Lexicon::Pronunciation>> ReadLexiconFile(const std::string& name) {
  constexpr std::size_t kMostLines = 10'000'000;
  std::vector<std::string> lines;
  const std::string file = ForEachLine(name, [&](std::string_view line) {
    if (lines.size() == kMostLines) Fail("it has more than {} lines", kMostLines);
    lines.emplace_back(line);
  });
  return WithContext(file, [&] {
    DictionaryEntries entries = SplitEntries(lines);
    RefusePhrases(entries);
    std::ranges::for_each(entries, TakeOutputSymbol);
    RemoveComments(entries);
    TakeProbabilities(entries);
    const bool is_htk = RemoveShortPauses(entries) || std::ranges::any_of(entries, HasHtkMarks);
    const auto plain = [&](std::string_view text) {
      return is_htk ? WithoutHtkEscapes(text) : std::string(text);
    };

    std::map<std::string, std::vector<Lexicon::Pronunciation>> words;
    for (const DictionaryEntry& entry : entries) {
      const std::string word = plain(WithoutVariantNumber(entry.word));
      Lexicon::Pronunciation& pronunciation = words[word].emplace_back();
      pronunciation.probability = entry.probability;
      if (entry.output) pronunciation.output = plain(*entry.output);
      pronunciation.phones.reserve(entry.fields.size());
      for (const std::string_view phone : entry.fields) pronunciation.phones.push_back(plain(phone));
    }
    return words;
  });
}

std::string LexiconLine(const std::string& word, const Lexicon::Pronunciation& pronunciation) {
  std::string line = WithHtkEscapes(word, word.starts_with(";;"), WithoutVariantNumber(word) != word);
  if (pronunciation.output) line += " [" + WithHtkEscapes(*pronunciation.output, false) + "]";
  if (pronunciation.probability != 1) line += fmt::format(" {}", pronunciation.probability);
  for (const std::string& phone : pronunciation.phones)
    line += " " + WithHtkEscapes(phone, phone.starts_with('[') || phone == kShortPause || IsNumber(phone));
  return line + "\n";
}

}  // namespace senone
