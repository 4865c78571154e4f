#include "score/forwarder_pool.h"

#include <omp.h>

#include <algorithm>

#include "base/control_groups.h"
#include "base/log.h"
#include "cumatrix/host_rows.h"
#include "cumatrix/open_device.h"
#include "score/borrowed_thread.h"

namespace senone {

ForwarderPool::ForwarderPool(const Scorer& scorer, Precision precision, LatencyControl latency, int size)
    : input_dim_(scorer.input_dim), output_dim_(scorer.model.OutputDim()) {
  const BorrowedThread thread;
  const PieceOptions pieces{.score = scorer.score, .latency = latency};
  const bool is_int8 = precision == Precision::kInt8;
  const int count = size > 0 ? size : std::min(omp_get_num_procs(), CpuQuota());
  for (int i = 0; i < count; ++i) {
    Device& device = *devices_.emplace_back(OpenCpu(1));
    device.AllowInt8(is_int8);
    idle_.push_back(&forwarders_.emplace_back(device, is_int8 ? Precision::kFp32 : precision, input_dim_,
                                              scorer.model.layers, pieces, parameters_));
  }
}

HostMatrix ForwarderPool::Push(PieceState& state, MatrixView<const float> frames) {
  return Collect(
      [&](PieceForwarder& forwarder, const auto& receive) { forwarder.Push(state, frames, receive); });
}

HostMatrix ForwarderPool::Finish(PieceState& state) {
  return Collect([&](PieceForwarder& forwarder, const auto& receive) { forwarder.Finish(state, receive); });
}

HostMatrix ForwarderPool::Collect(
    const std::function<void(PieceForwarder&, const PieceForwarder::Receiver&)>& work) {
  const BorrowedThread thread;
  const auto give_back = [this](PieceForwarder* forwarder) { GiveBack(forwarder); };
  const std::unique_ptr<PieceForwarder, decltype(give_back)> forwarder(Take(), give_back);
  HostMatrix scores;
  work(*forwarder, [&](MatrixView<const float> rows) { AppendRows(rows, scores); });
  if (!AllFinite(scores.values)) Fail("the model's outputs hold NaN or infinity");
  return scores;
}

// The one that was used last, so that no more take memory than are ever needed at once.
PieceForwarder* ForwarderPool::Take() {
  std::unique_lock lock(mutex_);
  given_back_.wait(lock, [&] { return !idle_.empty(); });
  PieceForwarder* forwarder = idle_.back();
  idle_.pop_back();
  return forwarder;
}

void ForwarderPool::GiveBack(PieceForwarder* forwarder) {
  const std::scoped_lock lock(mutex_);
  idle_.push_back(forwarder);
  given_back_.notify_one();
}

}  // namespace senone
