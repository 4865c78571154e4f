#include "cumatrix/cpu/threads.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace senone {
namespace {

// Lets threads wait for a condition on atomic variables.
class Doorbell {
 public:
  // Most waits are shorter than going to sleep would be. Yielding leaves the core to any thread that has
  // work.
  template <class Condition>
  void Await(Condition holds) {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point bedtime = Clock::now() + std::chrono::microseconds(500);
    while (!holds()) {
      if (Clock::now() > bedtime) return Sleep(holds);
      std::this_thread::yield();
    }
  }

  void Ring() {
    if (sleepers_ == 0) return;
    const std::lock_guard lock(mutex_);
    rung_.notify_all();
  }

 private:
  template <class Condition>
  void Sleep(Condition holds) {
    std::unique_lock lock(mutex_);
    ++sleepers_;
    rung_.wait(lock, holds);
    --sleepers_;
  }

  std::mutex mutex_;
  std::condition_variable rung_;
  std::atomic<int> sleepers_ = 0;
};

}  // namespace

class CpuThreads::Helpers {
 public:
  explicit Helpers(int threads) : parts_(threads) {}
  Helpers(const Helpers&) = delete;
  Helpers& operator=(const Helpers&) = delete;
  ~Helpers() {
    ending_ = true;
    opened_.Ring();
  }

  // Apart from the constructor, so that if one cannot be started the others are ended.
  void Start() {
    for (int thread = 1; thread < std::ssize(parts_); ++thread)
      helpers_.emplace_back([this, thread] { Help(thread); });
  }

  void Share(std::int64_t count, const Task& task) {
    task_ = &task;
    const std::int64_t threads = std::ssize(parts_);
    for (int i = 0; i < threads; ++i) {
      parts_[i].next.store(static_cast<int>((count * i + threads - 1) / threads), std::memory_order_relaxed);
      parts_[i].end = static_cast<int>((count * (i + 1) + threads - 1) / threads);
    }
    ++round_;
    opened_.Ring();
    TakeTasks(0);
    ++round_;
    left_.Await([&] { return inside_ == 0; });
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  struct alignas(128) Part {
    std::atomic<int> next;
    int end;
  };

  void Help(int thread) {
    for (std::uint64_t done = 0, round = 0;; done = round) {
      opened_.Await([&] {
        round = round_;
        return ending_ || (round != done && round % 2 == 1);
      });
      if (ending_) return;
      // Either the caller sees this helper inside, or the helper sees that the round is over.
      ++inside_;
      if (round_ == round) TakeTasks(thread);
      if (--inside_ == 0) left_.Ring();
    }
  }

  void TakeTasks(int thread) {
    try {
      for (std::size_t i = 0; i < parts_.size(); ++i) {
        Part& part = parts_[(thread + i) % parts_.size()];
        while (part.next < part.end) {
          if (const int task = part.next++; task < part.end) (*task_)(task, thread);
        }
      }
    } catch (...) {
      const std::lock_guard lock(failure_mutex_);
      failure_ = std::current_exception();
    }
  }

  std::vector<Part> parts_;  // One for each thread.
  const Task* task_ = nullptr;
  std::atomic<std::uint64_t> round_ = 0;  // Odd while there may be tasks to take.
  std::atomic<int> inside_ = 0;           // How many helpers may be at them.
  std::atomic<bool> ending_ = false;
  Doorbell opened_, left_;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  std::vector<std::jthread> helpers_;  // Last, as they use all the rest.
};

CpuThreads::CpuThreads(InstructionSet instructions, int count)
    : instructions_(instructions),
      count_(count),
      helpers_(count > 1 ? std::make_unique<Helpers>(count) : nullptr) {
  if (helpers_) helpers_->Start();
}

CpuThreads::~CpuThreads() = default;

void CpuThreads::Share(int count, const Task& task) const {
  if (helpers_ && count > 1) return helpers_->Share(count, task);
  for (int i = 0; i < count; ++i) task(i, 0);
}

}  // namespace senone
