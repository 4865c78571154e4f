// Words and numbers in text. Bytes above 127 are never blanks or letters, so UTF-8 passes through.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace senone {

constexpr std::string_view kBlanks = " \t\n\v\f\r";
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr bool IsBlank(int byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

std::string_view Trimmed(std::string_view text);
std::string LowerCase(std::string_view text);
bool SameIgnoringCase(std::string_view a, std::string_view b);

// The pieces between separators, empty ones included.
std::vector<std::string> Split(std::string_view text, char separator);

// Untrusted text, quoted and cut short for a message, with what would be invisible spelled out.
std::string Quoted(std::string_view text);

// Fails on a zero byte, at which a file's name or a command would silently end.
void RequireText(std::string_view bytes);

// The number that all of `text` spells. Number is int, std::int64_t, float or double.
template <class Number>
std::optional<Number> TryParse(std::string_view text);

// The same, with an Error in place of nothing.
template <class Number>
Number Parse(std::string_view text);

}  // namespace senone
