#include "cumatrix/cuda/lanes.h"

#include <algorithm>
#include <utility>

namespace senone {
namespace {

constexpr std::size_t kMostAsides = 16;

}  // namespace

void Lanes::Order(Lane& earlier, Lane& later) {
  Check(cudaEventRecord(earlier.reached.get(), earlier.stream.get()), "recording an event");
  Check(cudaStreamWaitEvent(later.stream.get(), earlier.reached.get()), "ordering streams");
}

Event MakeEvent() {
  cudaEvent_t event = nullptr;
  Check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "making an event");
  return Event(event);
}

Lanes::Lane::Lane(Device& device, bool urgent) : scratch(device), library_workspace(device) {
  int lowest = 0, highest = 0;
  Check(cudaDeviceGetStreamPriorityRange(&lowest, &highest), "asking for stream priorities");
  cudaStream_t made = nullptr;
  Check(cudaStreamCreateWithPriority(&made, cudaStreamNonBlocking, urgent ? highest : lowest),
        "making a stream");
  stream.reset(made);
}

Lanes::Lane& Lanes::Get(std::deque<Lane>& pool, std::size_t index, bool urgent) {
  while (pool.size() <= index) pool.emplace_back(device_, urgent);
  return pool[index];
}

void Lanes::RunOn(Lane& lane, const Device::Work& work) {
  Lane* const outer = std::exchange(current_, &lane);
  work();
  current_ = outer;
}

void Lanes::Aside(const Device::Work& work) {
  Lane& lane = Get(asides_, asides_started_++ % kMostAsides, /*urgent=*/false);
  Order(*current_, lane);
  RunOn(lane, work);
}

void Lanes::Join() {
  const std::size_t started = std::min(std::exchange(asides_started_, 0), kMostAsides);
  for (std::size_t i = 0; i < started; ++i) Order(asides_[i], *current_);
}

void Lanes::SideBySide(int count, const std::function<void(int)>& work) {
  // The first task stays on this lane. A nested call gets lanes of its own.
  const std::size_t first = siblings_busy_;
  siblings_busy_ += count - 1;
  ++nesting_;
  const auto sibling = [&](int task) -> Lane& { return Get(siblings_, first + task - 1, /*urgent=*/true); };
  for (int task = 1; task < count; ++task) Order(*current_, sibling(task));
  work(0);
  for (int task = 1; task < count; ++task) RunOn(sibling(task), [&] { work(task); });
  for (int task = 1; task < count; ++task) Order(sibling(task), *current_);
  if (--nesting_ == 0) siblings_busy_ = 0;
}

}  // namespace senone
