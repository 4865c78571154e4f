// libFuzzer's entry point. SENONE_FUZZ_TARGET chooses the parser.
#include <cstdint>
#include <cstdlib>

#include "base/log.h"
#include "fuzz/sandbox.h"
#include "fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const char* const kName = std::getenv("SENONE_FUZZ_TARGET");
  static const auto kTarget = senone::fuzz::TargetNamed(kName != nullptr ? kName : "");
  static const senone::fuzz::Sandbox kSandbox;
  senone::LogAsRank(1);  // Only rank 0 shows warnings.
  kSandbox.Run({reinterpret_cast<const char*>(data), size}, kTarget);
  return 0;
}
