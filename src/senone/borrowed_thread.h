#pragma once

#include <omp.h>

#include <cfenv>

#ifdef __x86_64__
#include <pmmintrin.h>
#endif

namespace senone {

// While it exists, the calling thread computes as a CPU device with one thread expects: alone, rounding to
// nearest, with no traps and with denormals flushed. Then the caller's own settings and flags come back.
class BorrowedThread {
 public:
  BorrowedThread() {
    std::fegetenv(&environment_);
    std::fesetenv(FE_DFL_ENV);
#ifdef __x86_64__
    _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
#endif
    omp_set_num_threads(1);
  }
  BorrowedThread(const BorrowedThread&) = delete;
  BorrowedThread& operator=(const BorrowedThread&) = delete;
  ~BorrowedThread() {
    omp_set_num_threads(num_threads_);
    std::fesetenv(&environment_);
  }

 private:
  int num_threads_ = omp_get_max_threads();
  std::fenv_t environment_{};
};

}  // namespace senone
