#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "cumatrix/cuda/gpu.h"
#include "cumatrix/device.h"

namespace senone {

// Device::Replay, with CUDA graphs. Work runs as it is the first time, which allocates its memory and loads
// its kernels, and spares a shape that never comes again. The second time it is recorded.
class GraphCache {
 public:
  using Key = std::pair<const void*, std::uint64_t>;

  void Run(cudaStream_t stream, Key key, const Device::Work& work) {
    const auto known = graphs_.find(key);
    if (known == graphs_.end()) {
      work();
      graphs_.try_emplace(key);
      return;
    }
    if (!known->second) known->second = Record(stream, work);
    Check(cudaGraphLaunch(known->second.get(), stream), "launching a graph");
  }

  // Graphs hold addresses, so none may outlive any memory.
  void Clear() { graphs_.clear(); }

 private:
  using Executable = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

  static Executable Record(cudaStream_t stream, const Device::Work& work) {
    Check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "recording a graph");
    work();
    cudaGraph_t recorded = nullptr;
    Check(cudaStreamEndCapture(stream, &recorded), "recording a graph");
    const Owned<cudaGraph_t, cudaGraphDestroy> graph(recorded);
    cudaGraphExec_t executable = nullptr;
    Check(cudaGraphInstantiate(&executable, recorded, cudaGraphInstantiateFlagUseNodePriority),
          "building a graph");
    return Executable(executable);
  }

  std::map<Key, Executable> graphs_;
};

}  // namespace senone
