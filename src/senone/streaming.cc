#include "senone/streaming.h"

#include <limits>

#include "base/log.h"
#include "score/borrowed_thread.h"
#include "score/forwarder_pool.h"
#include "senone/load_scorer.h"

namespace senone {

class StreamingModel::Engines : public ForwarderPool {
  using ForwarderPool::ForwarderPool;
};

StreamingModel::StreamingModel(const std::string& path, const StreamingOptions& options) {
  const BorrowedThread thread;
  engines_ = std::make_shared<Engines>(LoadScorer(path, options), PrecisionOf(options.precision),
                                       LatencyOf(options), options.max_threads);
}

int StreamingModel::InputDim() const { return engines_->InputDim(); }
int StreamingModel::OutputDim() const { return engines_->OutputDim(); }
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
  const int dim = utterance.engines->InputDim();
  if (num_values % dim != 0)
    Fail("{} values are not whole frames: the model takes {} a frame", num_values, dim);
  if (num_values / dim > std::numeric_limits<int>::max() / 2)
    Fail("{} frames are too many for one push", num_values / dim);
  if (values == nullptr && num_values > 0) Fail("the features are a null pointer");
  if (!AllFinite({values, num_values})) Fail("the features hold NaN or infinity");
  return utterance.engines->Push(utterance.state, {values, static_cast<int>(num_values / dim), dim, dim})
      .values;
}

std::vector<float> Stream::Finish() {
  Utterance& utterance = Current();
  return utterance.engines->Finish(utterance.state).values;
}

}  // namespace senone
