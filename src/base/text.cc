#include "base/text.h"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/split.hpp>
#include <charconv>
#include <cstdint>
#include <type_traits>

#include "base/log.h"

namespace senone {
namespace {

constexpr std::string_view kNoBreakSpace = "\xc2\xa0";

}  // namespace

std::string_view Trimmed(std::string_view text) {
  const auto first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlanks) + 1 - first);
}

std::string LowerCase(std::string_view text) { return boost::to_lower_copy(std::string(text)); }

bool SameIgnoringCase(std::string_view a, std::string_view b) { return boost::iequals(a, b); }

std::vector<std::string> Split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  boost::split(pieces, text, [separator](char byte) { return byte == separator; });
  return pieces;
}

std::string Quoted(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  std::string quoted = "'";
  for (const unsigned char byte : text.substr(0, kLongest)) {
    quoted +=
        byte < ' ' || byte == 0x7f ? fmt::format("\\x{:02x}", byte) : std::string(1, static_cast<char>(byte));
  }
  boost::replace_all(quoted, kNoBreakSpace, "<no-break space>");
  boost::replace_all(quoted, kByteOrderMark, "<byte order mark>");
  return quoted + (text.size() > kLongest ? "...'" : "'");
}

void RequireText(std::string_view bytes) {
  if (bytes.contains('\0'))
    Fail("expected text, found {}; is this a binary file? If it is UTF-16, save it as UTF-8", Quoted(bytes));
}

template <class Number>
std::optional<Number> TryParse(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number value{};
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  if constexpr (std::is_same_v<Number, float>) {
    // Text written from doubles may hold 1e-60, which is a float's zero.
    if (status == std::errc::result_out_of_range) return std::optional<float>(TryParse<double>(text));
  }
  if (status != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

template <class Number>
Number Parse(std::string_view text) {
  if (const auto value = TryParse<Number>(text)) return *value;
  Fail("expected {}, found {}", std::is_integral_v<Number> ? "a whole number" : "a number", Quoted(text));
}

template std::optional<int> TryParse(std::string_view);
template std::optional<std::int64_t> TryParse(std::string_view);
template std::optional<float> TryParse(std::string_view);
template std::optional<double> TryParse(std::string_view);
template int Parse(std::string_view);
template std::int64_t Parse(std::string_view);
template float Parse(std::string_view);
template double Parse(std::string_view);

}  // namespace senone
