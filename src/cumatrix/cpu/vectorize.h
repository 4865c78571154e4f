// Runs a loop, compiled for the widest vector instructions that this CPU has.
#pragma once

#include <cstdint>

namespace senone {

enum class InstructionSet : std::uint8_t { kPortable, kAvx2, kAvx512 };

// The CPU's best, or less if the environment variable SENONE_CPU_ISA says `portable` or `avx2`.
InstructionSet ChosenInstructionSet();

// `flatten` inlines the whole body, which compiles it anew for the wrapper's target.
template <class Body>
[[gnu::flatten]] void RunPortable(const Body& body, int begin, int end) {
  body(begin, end);
}

#ifdef __x86_64__
template <class Body>
[[gnu::flatten, gnu::target("avx2,fma")]] void RunAvx2(const Body& body, int begin, int end) {
  body(begin, end);
}

template <class Body>
[[gnu::flatten, gnu::target("avx512f,avx512bw,avx512dq,avx512vl,fma")]] void RunAvx512(const Body& body,
                                                                                       int begin, int end) {
  body(begin, end);
}
#endif

template <class Body>
void RunVectorized(InstructionSet set, const Body& body, int begin, int end) {
#ifdef __x86_64__
  if (set == InstructionSet::kAvx512) return RunAvx512(body, begin, end);
  if (set == InstructionSet::kAvx2) return RunAvx2(body, begin, end);
#endif
  RunPortable(body, begin, end);
}

}  // namespace senone
