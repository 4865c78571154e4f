#include "nnet/trimming_forwarder.h"

#include <algorithm>
#include <utility>

#include "base/log.h"

namespace senone {
namespace {

bool IsRecurrent(const Layer& layer) { return TimingOf(layer).recurrent; }

class ChainedForwarder final : public Forwarder {
 public:
  // The margins are cut off between the two. `upper` may be null.
  ChainedForwarder(Margins margins, std::unique_ptr<Forwarder> lower, std::unique_ptr<Forwarder> upper)
      : margins_(margins), lower_(std::move(lower)), upper_(std::move(upper)) {}

  void Add(HostMatrix utterance, const Receiver& receive) override {
    lower_->Add(std::move(utterance), TrimmingFor(receive));
  }

  void Flush(const Receiver& receive) override {
    lower_->Flush(TrimmingFor(receive));
    if (upper_) upper_->Flush(receive);
  }

  bool FoundFinite() const override { return (upper_ ? upper_ : lower_)->FoundFinite(); }

  Timing GetTiming() const override {
    Timing timing = lower_->GetTiming();
    timing.one_output = timing.one_output || (upper_ && upper_->GetTiming().one_output);
    return timing;
  }

 private:
  Receiver TrimmingFor(const Receiver& receive) {
    return [this, &receive](MatrixView<const float> outputs) {
      if (outputs.rows > 0) outputs = outputs.Rows(margins_.before, outputs.rows - margins_.Total());
      if (!upper_) return receive(outputs);
      upper_->Add(CopyOfOutputs(outputs), receive);
    };
  }

  Margins margins_;
  std::unique_ptr<Forwarder> lower_, upper_;
};

// A recurrence wants many utterances at once, and so wide outputs for all their frames would not fit a CPU's
// cache. The layers above the last one therefore get small batches of their own.
std::unique_ptr<Forwarder> CreateInStages(Device& device, Precision precision, int input_dim,
                                          std::span<const Layer> layers, const ScoreOptions& options,
                                          SharedParameters* shared) {
  const auto head = std::ranges::find_if(layers.rbegin(), layers.rend(), IsRecurrent).base();
  const std::span<const Layer> lower(layers.begin(), head), upper(head, layers.end());
  if (device.IsGpu() || lower.empty() || upper.empty() || !TimingOf(upper).IsFrameWise())
    return Forwarder::Create(device, precision, input_dim, layers, options, shared);
  return std::make_unique<ChainedForwarder>(
      Margins{}, Forwarder::Create(device, precision, input_dim, lower, {}, shared),
      Forwarder::Create(device, precision, head->input_dim, upper, options, shared));
}

}  // namespace

void RequireNoStride(std::span<const Layer> layers) {
  if (TimingOf(layers).stride > 1)
    Fail("a network with a stride takes no margins; set STARTFRMEXT and ENDFRMEXT to 0");
}

HostMatrix CopyOfOutputs(MatrixView<const float> outputs) {
  return {
      outputs.rows, outputs.cols, {outputs.data, outputs.data + std::ptrdiff_t{outputs.rows} * outputs.cols}};
}

std::unique_ptr<Forwarder> CreateTrimmingForwarder(Device& device, Precision precision, Margins margins,
                                                   int input_dim, std::span<const Layer> layers,
                                                   const ScoreOptions& options, SharedParameters* shared) {
  const auto create = [&](int dim, std::span<const Layer> some, const ScoreOptions& score) {
    return CreateInStages(device, precision, dim, some, score, shared);
  };
  if (margins.Total() == 0) return create(input_dim, layers, options);
  RequireNoStride(layers);
  const auto recurrent = std::ranges::find_if(layers, IsRecurrent);
  if (recurrent == layers.end())
    return std::make_unique<ChainedForwarder>(margins, create(input_dim, layers, options), nullptr);
  return std::make_unique<ChainedForwarder>(margins, create(input_dim, {layers.begin(), recurrent}, {}),
                                            create(recurrent->input_dim, {recurrent, layers.end()}, options));
}

}  // namespace senone
