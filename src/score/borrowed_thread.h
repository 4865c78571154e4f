#pragma once

#include <cfenv>

#include "cumatrix/open_device.h"

namespace senone {

// While it exists, the calling thread computes as a CPU device expects: rounding to
// nearest, with no traps and with denormals flushed. Then the caller's own settings and flags come back.
class BorrowedThread {
 public:
  BorrowedThread() {
    std::fegetenv(&environment_);
    std::fesetenv(FE_DFL_ENV);
    FlushDenormals();
  }
  BorrowedThread(const BorrowedThread&) = delete;
  BorrowedThread& operator=(const BorrowedThread&) = delete;
  ~BorrowedThread() { std::fesetenv(&environment_); }

 private:
  std::fenv_t environment_{};
};

}  // namespace senone
