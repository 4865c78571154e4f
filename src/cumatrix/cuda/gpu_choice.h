// Which of a machine's GPUs to use, and how. Nothing here calls CUDA, so tests need no GPU.
#pragma once

#include <algorithm>
#include <cstddef>
#include <expected>
#include <functional>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "base/error.h"

namespace senone {

constexpr int kTuring = 75, kAmpere = 80;

// What can be known of a GPU without opening it.
struct GpuCard {
  int index;
  std::string name;
  int capability;  // 90 for Hopper.
  std::size_t total_bytes;
  bool exclusive;  // One process at a time may have it open.
};

struct GpuDriver {
  // Returns the card's free bytes, or why it cannot be opened.
  std::function<std::expected<std::size_t, std::string>(int index)> open;
  std::function<void(int index)> close;
};

// Returns the index of the card that OpenGpu describes, and leaves only that one open. An exclusive card is
// never opened just to look at it, since a job that starts at the same time would find it taken.
inline int ChooseGpu(std::vector<GpuCard> cards, std::optional<int> turn, const GpuDriver& driver) {
  std::string refusals;
  const auto refuse = [&](const GpuCard& card, const std::string& reason) {
    refusals +=
        (refusals.empty() ? "GPU " : "; GPU ") + std::to_string(card.index) + " (" + card.name + "): ";
    refusals += reason;
  };
  for (const GpuCard& card : cards) {
    if (card.capability < kTuring) refuse(card, "it is older than Turing");
  }
  std::erase_if(cards, [](const GpuCard& card) { return card.capability < kTuring; });
  if (turn && !cards.empty()) {
    std::ranges::rotate(cards, cards.begin() + *turn % std::ssize(cards));
  } else {
    std::ranges::stable_sort(cards, std::greater(),
                             [](const GpuCard& card) { return std::tie(card.exclusive, card.total_bytes); });
  }

  std::optional<int> best;
  std::size_t most_free = 0;
  for (const GpuCard& card : cards) {
    const auto free = driver.open(card.index);
    if (!free) {
      refuse(card, free.error());
    } else if (turn || card.exclusive) {
      return card.index;
    } else if (best && *free <= most_free) {
      driver.close(card.index);
    } else {
      if (best) driver.close(*best);
      best = card.index;
      most_free = *free;
    }
  }
  if (!best) throw Error(refusals);
  return *best;
}

// On capabilities 10 and 11, a product of cuBLAS can be wrong if another runs beside it (NVIDIA's bug
// 5807900). The fix is in cuBLAS 13.1.1, and again from 13.2.2 on. A version is written as 130101.
constexpr bool ProductsMayOverlap(int capability, int cublas_version) {
  const bool fixed = cublas_version >= 130202 || (cublas_version >= 130101 && cublas_version < 130200);
  return fixed || capability < 100 || capability >= 120;
}

}  // namespace senone
