#pragma once

#include <cfenv>

#ifdef __x86_64__
#include <pmmintrin.h>
#endif

namespace senone {

// While it exists, the calling thread computes as a CPU device expects: rounding to
// nearest, with no traps and with denormals flushed. Then the caller's own settings and flags come back.
class BorrowedThread {
 public:
  BorrowedThread() {
    std::fegetenv(&environment_);
    std::fesetenv(FE_DFL_ENV);
#ifdef __x86_64__
    _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
#endif
  }
  BorrowedThread(const BorrowedThread&) = delete;
  BorrowedThread& operator=(const BorrowedThread&) = delete;
  ~BorrowedThread() { std::fesetenv(&environment_); }

 private:
  std::fenv_t environment_{};
};

}  // namespace senone
