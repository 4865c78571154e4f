#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace senone {

// A 64-bit fingerprint of some arrays, to notice change and damage. It does not resist forgery.
class Digest {
 public:
  template <class Range>
  void Add(const Range& values) {
    AddBytes(std::as_bytes(std::span(values)));
  }

  std::uint64_t Value() const { return value_; }
  std::string Hex() const;
  bool operator==(const Digest&) const = default;

 private:
  void AddBytes(std::span<const std::byte> bytes);

  std::uint64_t value_ = 0;
};

}  // namespace senone
