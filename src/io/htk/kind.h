// HTK's parameter kinds, such as MFCC_E_D_A: a base kind in the low six bits, and qualifiers above them.
#pragma once

#include <string>
#include <string_view>

namespace senone {

struct HtkKind {
  static constexpr int kBaseMask = 077, kWaveform = 0, kIntegerReflections = 5, kUser = 9, kDiscrete = 10,
                       kAnonymous = 12;
  static constexpr int kEnergy = 0100, kNoStaticEnergy = 0200, kDelta = 0400, kAcceleration = 01000,
                       kCompressed = 02000, kZeroMean = 04000, kChecksum = 010000, kC0 = 020000,
                       kThird = 0100000;
  static constexpr int kDerivatives = kDelta | kAcceleration | kThird;
  static constexpr int kStorage = kCompressed | kChecksum;  // These say nothing about the values.

  int bits = kAnonymous;

  static HtkKind Named(std::string_view name);  // In any case.
  std::string Name() const;

  int Base() const { return bits & kBaseMask; }
  bool Has(int qualifiers) const { return (bits & qualifiers) != 0; }
  HtkKind Without(int qualifiers) const { return {bits & ~qualifiers}; }

  int NumEnergies() const { return (Has(kC0) ? 1 : 0) + (Has(kEnergy) ? 1 : 0); }
  int NumOrders() const { return Has(kThird) ? 3 : Has(kAcceleration) ? 2 : Has(kDelta) ? 1 : 0; }
  HtkKind WithOrders(int orders) const;

  bool operator==(const HtkKind&) const = default;
};

}  // namespace senone
