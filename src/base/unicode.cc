#include "base/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>
#include <optional>

#include "base/log.h"
#include "base/text.h"

namespace senone {
namespace {

struct Character {
  utf8proc_int32_t code;  // Negative for a byte that is not UTF-8.
  std::size_t bytes;

  bool IsSpace() const {
    constexpr int kNextLine = 0x85, kZeroWidthSpace = 0x200b, kZeroWidthNoBreakSpace = 0xfeff;
    if (code < 0x80) return IsBlank(code);
    const utf8proc_category_t category = utf8proc_category(code);
    return category == UTF8PROC_CATEGORY_ZS || category == UTF8PROC_CATEGORY_ZL ||
           category == UTF8PROC_CATEGORY_ZP || code == kNextLine || code == kZeroWidthSpace ||
           code == kZeroWidthNoBreakSpace;
  }
};

const utf8proc_uint8_t* Utf8Bytes(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

bool IsAsciiByte(unsigned char byte) { return byte < 0x80; }

Character FirstCharacter(std::string_view text) {
  if (IsAsciiByte(text.front())) return {text.front(), 1};
  utf8proc_int32_t code = -1;
  const utf8proc_ssize_t bytes = utf8proc_iterate(Utf8Bytes(text), std::ssize(text), &code);
  return bytes > 0 ? Character{code, static_cast<std::size_t>(bytes)} : Character{-1, 1};
}

// The number of bytes before the first character that is a space, or before the first that is not.
std::size_t BytesBefore(std::string_view text, bool space) {
  std::size_t place = 0;
  while (place < text.size()) {
    const Character character = FirstCharacter(text.substr(place));
    if (character.IsSpace() == space) break;
    place += character.bytes;
  }
  return place;
}

// Nothing if the text is not UTF-8.
std::optional<std::string> Composed(std::string_view text, int further_options = 0) {
  utf8proc_uint8_t* result = nullptr;
  // NOLINTNEXTLINE(bugprone-suspicious-enum-usage): the options are bits.
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | further_options);
  const utf8proc_ssize_t size = utf8proc_map(Utf8Bytes(text), std::ssize(text), &result, options);
  const std::unique_ptr<void, void (*)(void*)> owner(result, std::free);
  if (size == UTF8PROC_ERROR_NOMEM) throw std::bad_alloc();
  if (size < 0) return std::nullopt;
  return std::string(reinterpret_cast<const char*>(result), size);
}

}  // namespace

std::string Nfc(std::string_view text) {
  if (std::ranges::all_of(text, IsAsciiByte)) return std::string(text);
  return Composed(text).value_or(std::string(text));
}

std::string FoldCase(std::string_view text) {
  if (std::ranges::all_of(text, IsAsciiByte)) return LowerCase(text);
  return Composed(text, UTF8PROC_CASEFOLD).value_or(LowerCase(text));
}

std::vector<std::string> Letters(std::string_view word) {
  const std::optional<std::string> composed = Composed(word);
  if (!composed) Fail("the word {} is not valid UTF-8; save the file as UTF-8", Quoted(word));
  std::vector<std::string> letters;
  for (std::string_view rest = *composed; !rest.empty(); rest.remove_prefix(letters.back().size()))
    letters.emplace_back(rest.substr(0, FirstCharacter(rest).bytes));
  return letters;
}

std::vector<std::string_view> SplitAtSpaces(std::string_view text) {
  std::vector<std::string_view> words;
  for (;;) {
    text.remove_prefix(BytesBefore(text, /*space=*/false));
    if (text.empty()) return words;
    words.push_back(text.substr(0, BytesBefore(text, /*space=*/true)));
    text.remove_prefix(words.back().size());
  }
}

bool HasSpace(std::string_view text) { return BytesBefore(text, /*space=*/true) < text.size(); }

void RefuseUnusualSpace(std::string_view name) {
  const std::size_t place = BytesBefore(name, /*space=*/true);
  if (place < name.size()) {
    Fail("{} holds the space U+{:04X}; remove it, or replace it with a plain one", Quoted(name),
         FirstCharacter(name.substr(place)).code);
  }
}

}  // namespace senone
