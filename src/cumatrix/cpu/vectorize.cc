#include "cumatrix/cpu/vectorize.h"

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "base/log.h"

namespace senone {
namespace {

InstructionSet BestInstructionSet() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    return InstructionSet::kAvx512;
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return InstructionSet::kAvx2;
#endif
  return InstructionSet::kPortable;
}

}  // namespace

InstructionSet ChosenInstructionSet() {
  const char* setting = std::getenv("SENONE_CPU_ISA");
  const std::string_view limit = setting == nullptr ? "" : setting;
  if (limit.empty()) return BestInstructionSet();
  if (limit != "portable" && limit != "avx2")
    Fail("SENONE_CPU_ISA is '{}'; it may be portable or avx2", limit);
  return std::min(BestInstructionSet(), limit == "avx2" ? InstructionSet::kAvx2 : InstructionSet::kPortable);
}

}  // namespace senone
