#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>
#include <variant>
#include <vector>

namespace senone {

// Runs tasks on several threads, and gives their results in the order of Add. Each thread has a State of its
// own, which it hands to its tasks. Those that have not started when this ends never do.
template <class Result, class State = std::monostate>
class OrderedWork {
 public:
  using Task = std::packaged_task<Result(State&)>;

  explicit OrderedWork(int num_threads) : num_threads_(num_threads) {}

  template <class Function>
  void Add(Function function) {
    Task task(std::move(function));
    results_.push_back(task.get_future());
    if (std::ssize(threads_) < num_threads_)
      threads_.emplace_back([this](const std::stop_token& stop) { Work(stop); });
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
    has_tasks_.notify_one();
  }

  // Calls `take` with the oldest results, until no more than `most_left` are to come. It waits for them, and
  // throws what their tasks threw.
  template <class Take>
  void Drain(int most_left, Take take) {
    for (; std::ssize(results_) > most_left; results_.pop_front()) take(results_.front().get());
  }

 private:
  void Work(const std::stop_token& stop) {
    for (State state; !stop.stop_requested();) {
      std::unique_lock lock(mutex_);
      if (!has_tasks_.wait(lock, stop, [&] { return !tasks_.empty(); })) return;
      Task task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task(state);
    }
  }

  int num_threads_;
  std::deque<std::future<Result>> results_;
  std::mutex mutex_;
  std::condition_variable_any has_tasks_;
  std::deque<Task> tasks_;
  std::vector<std::jthread> threads_;  // Last, so that they end first.
};

}  // namespace senone
