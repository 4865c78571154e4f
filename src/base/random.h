#pragma once

#include <cstdint>
#include <random>

namespace senone {

using Random = std::mt19937_64;

// What random numbers are drawn for. Each use has its own sequence, so that one never shifts another.
enum class RandomUse : std::uint8_t {
  kInitialWeights,
  kHeldOutSet,
  kUtteranceOrder,
  kBatches,
  kDropout,
  kDistortion
};

inline Random SeededRandom(int seed, RandomUse use, int epoch = 0) {
  std::seed_seq sequence{seed, static_cast<int>(use), epoch};
  return Random(sequence);
}

}  // namespace senone
