#include "io/htk/kind.h"

#include <algorithm>
#include <array>
#include <span>

#include "base/log.h"
#include "base/text.h"

namespace senone {
namespace {

constexpr std::array<std::string_view, 13> kBaseNames{"WAVEFORM", "LPC",  "LPREFC", "LPCEPSTRA", "LPDELCEP",
                                                      "IREFC",    "MFCC", "FBANK",  "MELSPEC",   "USER",
                                                      "DISCRETE", "PLP",  "ANON"};
constexpr std::string_view kQualifierLetters = "ENDACZK0VT";  // From the bit of _E upwards.

}  // namespace

HtkKind HtkKind::Named(std::string_view name) {
  const std::vector<std::string> parts = Split(name, '_');
  const auto* base = std::ranges::find_if(
      kBaseNames, [&](std::string_view known) { return SameIgnoringCase(known, parts[0]); });
  if (base == kBaseNames.end()) Fail("expected a kind such as MFCC_E_D or USER, found {}", Quoted(name));
  HtkKind kind{static_cast<int>(base - kBaseNames.begin())};
  for (const std::string& qualifier : std::span(parts).subspan(1)) {
    const auto bit = LowerCase(kQualifierLetters).find(LowerCase(qualifier));
    if (qualifier.size() != 1 || bit == std::string::npos)
      Fail("the kind {} has the unknown qualifier _{}", Quoted(name), qualifier);
    kind.bits |= kEnergy << bit;
  }
  return kind;
}

std::string HtkKind::Name() const {
  std::string name =
      Base() < std::ssize(kBaseNames) ? std::string(kBaseNames[Base()]) : std::to_string(Base());
  for (std::size_t bit = 0; bit < kQualifierLetters.size(); ++bit) {
    if (Has(kEnergy << bit)) name += {'_', kQualifierLetters[bit]};
  }
  return name;
}

HtkKind HtkKind::WithOrders(int orders) const {
  return {Without(kDerivatives).bits | (orders > 0 ? kDelta : 0) | (orders > 1 ? kAcceleration : 0) |
          (orders > 2 ? kThird : 0)};
}

}  // namespace senone
