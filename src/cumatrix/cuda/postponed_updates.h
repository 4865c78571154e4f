#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "cumatrix/cuda/fused/product.h"
#include "cumatrix/cuda/lanes.h"

namespace senone {

// Device::Postpone. Large updates each fill the GPU, so nothing is lost by their waiting; and as one kernel
// they have one first tile to wait for, and one last tile to write while the tensor cores stand idle.
class PostponedUpdates {
 public:
  PostponedUpdates(Lanes& lanes, const GpuTraits& gpu) : lanes_(lanes), gpu_(gpu) {
    std::ranges::generate(ready_, MakeEvent);
  }

  bool Add(const GradientProduct<Bf16>& update) {
    if (!SuitsGroup(gpu_, update, /*first=*/updates_.empty())) return false;
    if (updates_.size() == kMostInGroup) Start();
    Check(cudaEventRecord(ready_[updates_.size()].get(), Stream()), "recording an event");
    updates_.push_back({update.a, update.b, {update.epilogue}});
    return true;
  }

  // The update of a bias costs next to nothing beside one that reads the same derivatives. Returns false if
  // there is none.
  bool Attach(const BiasUpdate& sums) {
    const MatrixView<const Bf16> dy = sums.terms.values;
    if (sums.reducer != Reducer::kSum || sums.terms.factors || sums.rows_per_part < dy.rows) return false;
    const auto partner = std::ranges::find_if(updates_, [&](const GroupedUpdate& update) {
      const MatrixView<const Bf16> read = update.a.view;
      return read.data == dy.data && read.rows == dy.rows && read.cols == dy.cols &&
             !update.epilogue.bias.weights.whole;
    });
    if (partner != updates_.end()) partner->epilogue.bias = sums.epilogue;
    return partner != updates_.end();
  }

  // Sets them aside.
  void Start() {
    if (updates_.empty()) return;
    lanes_.Aside([&] {
      for (std::size_t i = 0; i < updates_.size(); ++i)
        Check(cudaStreamWaitEvent(Stream(), ready_[i].get()), "ordering streams");
      LaunchGroup({Stream(), gpu_}, updates_);
    });
    updates_.clear();
  }

 private:
  cudaStream_t Stream() const { return lanes_.Current().stream.get(); }

  Lanes& lanes_;
  GpuTraits gpu_;
  std::vector<GroupedUpdate> updates_;
  std::array<Event, kMostInGroup> ready_;
};

}  // namespace senone
