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
  if (!overlap_) Order(*outer, lane);
  work();
  if (!overlap_) Order(lane, *outer);
  current_ = outer;
}

void Lanes::Aside(const Device::Work& work) {
  Lane& lane = Get(asides_, asides_started_++ % kMostAsides, /*urgent=*/false);
  Order(*current_, lane);
  RunOn(lane, work);
}

void Lanes::FollowAsides() {
  for (std::size_t i = 0; i < std::min(asides_started_, kMostAsides); ++i) Order(asides_[i], *current_);
}

void Lanes::Join() {
  FollowAsides();
  asides_started_ = 0;
  if (after_marks_ && std::exchange(after_marks_is_busy_, false)) Order(*after_marks_, *current_);
}

// Only an external event can be waited for from outside its graph.
void Lanes::Mark(int number) {
  Event& mark = marks_[number];
  if (!mark) mark = MakeEvent();
  Aside([&] {
    FollowAsides();
    cudaStreamCaptureStatus capture{};
    Check(cudaStreamIsCapturing(current_->stream.get(), &capture), "asking about a stream");
    const bool recording = capture == cudaStreamCaptureStatusActive;
    Check(cudaEventRecordWithFlags(mark.get(), current_->stream.get(),
                                   recording ? cudaEventRecordExternal : cudaEventRecordDefault),
          "recording an event");
  });
}

cudaStream_t Lanes::AfterMark(int number) {
  if (!after_marks_) after_marks_.emplace(device_, /*urgent=*/true);
  after_marks_is_busy_ = true;
  Check(cudaStreamWaitEvent(after_marks_->stream.get(), marks_.at(number).get()), "ordering streams");
  return after_marks_->stream.get();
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
