#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>

#include "cumatrix/cu_matrix.h"
#include "cumatrix/cuda/gpu.h"

namespace senone {

using Event = Owned<cudaEvent_t, cudaEventDestroy>;
Event MakeEvent();

// The streams behind Device::Aside and Device::SideBySide. Under capture, their events become a graph's
// edges.
class Lanes {
 public:
  // A stream, and memory that only its work uses.
  struct Lane {
    Lane(Device& device, bool urgent);

    Owned<cudaStream_t, cudaStreamDestroy> stream;
    Event reached = MakeEvent();
    DeviceMemory scratch, library_workspace;
  };

  // Without `overlap`, each lane's work waits for all that was started before it.
  Lanes(Device& device, bool overlap) : device_(device), overlap_(overlap) {}

  Lane& Current() const { return *current_; }

  // What `later` is given from now on waits for what `earlier` has been given.
  static void Order(Lane& earlier, Lane& later);

  void Aside(const Device::Work& work);
  void Join();
  void SideBySide(int count, const std::function<void(int)>& work);
  void Mark(int number);
  cudaStream_t AfterMark(int number);

 private:
  Lane& Get(std::deque<Lane>& pool, std::size_t index, bool urgent);
  void RunOn(Lane& lane, const Device::Work& work);
  void FollowAsides();

  Device& device_;
  bool overlap_;
  Lane main_{device_, /*urgent=*/true};
  Lane* current_ = &main_;
  std::deque<Lane> asides_, siblings_;
  std::optional<Lane> after_marks_;
  std::map<int, Event> marks_;
  bool after_marks_is_busy_ = false;
  std::size_t asides_started_ = 0, siblings_busy_ = 0;
  int nesting_ = 0;
};

}  // namespace senone
