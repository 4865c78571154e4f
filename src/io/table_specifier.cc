#include "io/table_specifier.h"

#include <map>
#include <utility>

#include "base/log.h"
#include "base/text.h"

namespace senone {

TableSpecifier TableSpecifier::Of(std::string_view text) {
  using S = TableSpecifier;
  static const std::map<std::string, std::pair<bool S::*, bool>> kFlags = {
      {"ark", {&S::archive, true}},  {"scp", {&S::script, true}},       {"t", {&S::text, true}},
      {"b", {&S::text, false}},      {"f", {&S::flush, true}},          {"nf", {&S::flush, false}},
      {"s", {&S::sorted, true}},     {"ns", {&S::sorted, false}},       {"o", {&S::once, true}},
      {"no", {&S::once, false}},     {"cs", {&S::called_sorted, true}}, {"ncs", {&S::called_sorted, false}},
      {"p", {&S::permissive, true}}, {"np", {&S::permissive, false}},   {"htk", {&S::htk, true}},
      {"mlf", {&S::mlf, true}}};
  TableSpecifier specifier;
  const auto colon = text.find(':');
  if (colon != std::string_view::npos) {
    for (const std::string& flag : Split(text.substr(0, colon), ',')) {
      if (Trimmed(flag) == "bg") continue;  // Trainers always read ahead.
      const auto found = kFlags.find(std::string(Trimmed(flag)));
      if (found == kFlags.end()) Fail("the table '{}' has the unknown flag {}", text, Quoted(flag));
      specifier.*found->second.first = found->second.second;
    }
    specifier.name = text.substr(colon + 1);
  }
  if (!specifier.archive && !specifier.script && !specifier.htk && !specifier.mlf) {
    Fail(
        "'{}' does not name a table: write 'ark:FILE' for an archive, 'scp:FILE' for a list, or 'htk:FILE' "
        "or 'mlf:FILE' for HTK's files",
        text);
  }
  if ((specifier.htk && specifier.archive) ||
      (specifier.mlf && (specifier.htk || specifier.archive || specifier.script)))
    Fail("'{}' names two kinds of table", text);
  return specifier;
}

TableSpecifier TableSpecifier::ForReading(std::string_view rspecifier) {
  TableSpecifier specifier = Of(rspecifier);
  if (specifier.script && (specifier.archive || specifier.htk))
    Fail("'{}': a table is read as {} or as scp, not both", rspecifier, specifier.htk ? "htk" : "ark");
  return specifier;
}

}  // namespace senone
