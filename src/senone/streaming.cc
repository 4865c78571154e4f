#include "senone/streaming.h"

#include <omp.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <limits>
#include <mutex>
#include <utility>

#include "base/control_groups.h"
#include "base/log.h"
#include "cumatrix/host_rows.h"
#include "cumatrix/open_device.h"
#include "nnet/component.h"
#include "senone/borrowed_thread.h"
#include "senone/load_scorer.h"

namespace senone {

// An engine is a device and a forwarder, for one call at a time. All read the same weights, and an engine
// gets memory for activations only when it is first used.
class StreamingModel::Engines {
 public:
  Engines(const Scorer& scorer, const StreamingOptions& options)
      : input_dim(scorer.input_dim), output_dim(scorer.model.OutputDim()) {
    const Precision precision =
        options.precision == StreamingOptions::Precision::kBf16 ? Precision::kBf16 : Precision::kFp32;
    const PieceOptions pieces{.score = scorer.score, .latency = LatencyOf(options)};
    const int count =
        options.max_threads > 0 ? options.max_threads : std::min(omp_get_num_procs(), CpuQuota());
    for (int i = 0; i < count; ++i) {
      Device& device = *devices_.emplace_back(OpenCpu(1));
      device.AllowInt8(options.precision == StreamingOptions::Precision::kInt8);
      idle_.push_back(
          &forwarders_.emplace_back(device, precision, input_dim, scorer.model.layers, pieces, parameters_));
    }
  }

  const PieceForwarder& Any() const { return forwarders_.front(); }

  // Calls work(forwarder, receiver) with an idle engine, and returns what the receiver got.
  template <class Work>
  std::vector<float> Collect(Work work) {
    const BorrowedThread thread;
    const auto give_back = [this](PieceForwarder* engine) { GiveBack(engine); };
    const std::unique_ptr<PieceForwarder, decltype(give_back)> engine(Take(), give_back);
    HostMatrix scores;
    work(*engine, [&](MatrixView<const float> rows) { AppendRows(rows, scores); });
    if (!AllFinite(scores.values)) Fail("the model's outputs hold NaN or infinity");
    return std::move(scores.values);
  }

  const int input_dim, output_dim;

 private:
  // The one that was used last, so that no more engines take memory than are ever needed at once.
  PieceForwarder* Take() {
    std::unique_lock lock(mutex_);
    given_back_.wait(lock, [&] { return !idle_.empty(); });
    PieceForwarder* engine = idle_.back();
    idle_.pop_back();
    return engine;
  }

  void GiveBack(PieceForwarder* engine) {
    const std::lock_guard lock(mutex_);
    idle_.push_back(engine);
    given_back_.notify_one();
  }

  std::vector<std::unique_ptr<Device>> devices_;
  SharedParameters parameters_;
  std::deque<PieceForwarder> forwarders_;
  std::mutex mutex_;
  std::condition_variable given_back_;
  std::vector<PieceForwarder*> idle_;
};

StreamingModel::StreamingModel(const std::string& path, const StreamingOptions& options) {
  const BorrowedThread thread;
  engines_ = std::make_shared<Engines>(LoadScorer(path, options), options);
}

int StreamingModel::InputDim() const { return engines_->input_dim; }
int StreamingModel::OutputDim() const { return engines_->output_dim; }
std::int64_t StreamingModel::Delay() const { return engines_->Any().Delay(); }

struct Stream::Utterance {
  std::shared_ptr<StreamingModel::Engines> engines;
  PieceState state = engines->Any().Start();
};

Stream::Stream(const StreamingModel& model) : utterance_(std::make_unique<Utterance>(model.engines_)) {}
Stream::Stream(Stream&& other) noexcept = default;
Stream& Stream::operator=(Stream&& other) noexcept = default;
Stream::~Stream() = default;

Stream::Utterance& Stream::Current() {
  if (!utterance_) Fail("the stream has been moved from");
  return *utterance_;
}

std::vector<float> Stream::Push(const float* values, std::size_t num_values) {
  Utterance& utterance = Current();
  const int dim = utterance.engines->input_dim;
  if (num_values % dim != 0)
    Fail("{} values are not whole frames: the model takes {} a frame", num_values, dim);
  if (num_values / dim > std::numeric_limits<int>::max() / 2)
    Fail("{} frames are too many for one push", num_values / dim);
  if (values == nullptr && num_values > 0) Fail("the features are a null pointer");
  if (!AllFinite({values, num_values})) Fail("the features hold NaN or infinity");
  return utterance.engines->Collect([&](PieceForwarder& engine, const Forwarder::Receiver& receive) {
    engine.Push(utterance.state, {values, static_cast<int>(num_values / dim), dim, dim}, receive);
  });
}

std::vector<float> Stream::Finish() {
  Utterance& utterance = Current();
  return utterance.engines->Collect([&](PieceForwarder& engine, const Forwarder::Receiver& receive) {
    engine.Finish(utterance.state, receive);
  });
}

}  // namespace senone
