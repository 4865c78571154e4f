// The threads that a CPU device computes on.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>

#include "cumatrix/cpu/vectorize.h"

namespace senone {

// The caller and its helpers. OpenMP's barriers wait for every thread, so a process that takes one core
// stalls all the others. Here a thread that is late finds its tasks done, and nobody has waited for it.
class CpuThreads {
 public:
  using Task = std::function<void(int task, int thread)>;

  // The helpers take over the caller's floating-point settings.
  CpuThreads(InstructionSet instructions, int count);
  ~CpuThreads();

  InstructionSet Instructions() const { return instructions_; }
  int Count() const { return count_; }

  // Runs tasks 0 .. count - 1 in any order, and throws what one of them threw. A thread begins with its own
  // part of that range, so like calls find their data in the same cache. A task must not call Share.
  void Share(int count, const Task& task) const;

 private:
  class Helpers;

  InstructionSet instructions_;
  int count_;
  std::unique_ptr<Helpers> helpers_;  // Null for one thread.
};

// Calls body(begin, end) over 0 .. count, vectorised, and split among the threads if there are enough
// elements to pay for them.
template <class Body>
void ParallelFor(const CpuThreads& threads, int count, std::int64_t elements, const Body& body) {
  constexpr std::int64_t kElementsInPart = 1 << 10, kPartsForThread = 2;
  const std::int64_t parts =
      std::min({elements / kElementsInPart, kPartsForThread * threads.Count(), std::int64_t{count}});
  if (parts <= 1 || threads.Count() == 1) return RunVectorized(threads.Instructions(), body, 0, count);
  const auto boundary = [&](std::int64_t part) { return static_cast<int>(count * part / parts); };
  threads.Share(static_cast<int>(parts), [&](int part, int /*thread*/) {
    RunVectorized(threads.Instructions(), body, boundary(part), boundary(part + 1));
  });
}

}  // namespace senone
