#include "base/digest.h"

#include <fmt/format.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace senone {

void Digest::AddBytes(std::span<const std::byte> bytes) {
  value_ = XXH3_64bits_withSeed(bytes.data(), bytes.size(), value_);
}

std::string Digest::Hex() const { return fmt::format("{:016x}", value_); }

}  // namespace senone
