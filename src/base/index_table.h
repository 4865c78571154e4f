#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace senone {

// A hash table, with linear probing, that numbers distinct items from 0. The items themselves stay in the
// caller's array: `matches(i)` says whether item i is the one sought.
class IndexTable {
 public:
  static constexpr int kAbsent = -1;

  static std::uint32_t Hash(std::uint32_t a, std::uint32_t b, std::uint32_t c = 0) {
    return (a * 0x9e3779b97f4a7c15U + b * 0xc2b2ae3d27d4eb4fU + c * 0xd6e8feb86659fd93U) >> 32;
  }

  template <class Matches>
  int Find(std::uint32_t hash, const Matches& matches) const {
    return slots_[PlaceOf(hash, matches)].index;
  }

  // The item's number, and whether it is new. The caller then appends it to its array.
  template <class Matches>
  std::pair<int, bool> FindOrAdd(std::uint32_t hash, const Matches& matches) {
    Slot& slot = slots_[PlaceOf(hash, matches)];
    if (slot.index != kAbsent) return {slot.index, false};
    slot = {hash, static_cast<int>(size_++)};
    if (2 * size_ > slots_.size()) Grow();
    return {static_cast<int>(size_ - 1), true};
  }

  // Leaves room for about twice as many items as there were.
  void Clear() { slots_.assign(std::max(kFewestSlots, std::bit_ceil(4 * std::exchange(size_, 0))), {}); }

 private:
  static constexpr std::size_t kFewestSlots = 64;

  struct Slot {
    std::uint32_t hash = 0;
    int index = kAbsent;
  };

  template <class Matches>
  std::size_t PlaceOf(std::uint32_t hash, const Matches& matches) const {
    const std::size_t mask = slots_.size() - 1;
    for (std::size_t place = hash & mask;; place = (place + 1) & mask) {
      const Slot& slot = slots_[place];
      if (slot.index == kAbsent || (slot.hash == hash && matches(slot.index))) return place;
    }
  }

  [[gnu::noinline]] void Grow() {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (slot.index != kAbsent) slots_[PlaceOf(slot.hash, [](int) { return false; })] = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(kFewestSlots);
  std::size_t size_ = 0;
};

}  // namespace senone
