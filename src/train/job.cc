#include "train/job.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "nnet/input_stage.h"
#include "nnet/network.h"

namespace senone {

Job::Job(Device& device, Model transform, Model model, const TrainerOptions& options)
    : device_(device),
      transform_(std::move(transform)),
      model_(std::move(model)),
      shape_{(transform_.layers.empty() ? model_ : transform_).InputDim(), model_.OutputDim(),
             options.objective} {
  std::span<const Layer> input_stage = transform_.layers;
  while (!FitsInputStage(input_stage)) input_stage = input_stage.subspan(1);
  preprocessing_ = std::span(transform_.layers).first(transform_.layers.size() - input_stage.size());
  trainer_ = Trainer::Create(device, input_stage, model_, options);
}

CorpusStream Job::OpenCorpus(const DataOptions& data) const {
  return {device_, data, shape_, preprocessing_};
}

BatchOptions Job::Checked(BatchOptions batching) const {
  constexpr std::int64_t kMostRows = 1 << 24;
  if (batching.batching == Batching::kFrames && ContextOf(model_.layers) != Context::kFrame) {
    const auto layer = std::ranges::find_if(
        model_.layers, [](const Layer& l) { return TypeOf(l).context != Context::kFrame; });
    Fail("{} needs frames in their order, so the model cannot work on single frames. Use {}",
         DescribeLayer(layer - model_.layers.begin(), layer->type->name),
         ContextOf(model_.layers) == Context::kPast
             ? "nnet-train-multistream, or nnet-train --batching=chunks"
             : "nnet-train-multistream-perutt, or nnet-train --batching=utterances");
  }
  if (batching.batching == Batching::kChunks &&
      std::int64_t{batching.num_streams} * batching.chunk_steps > kMostRows) {
    Fail("--num-streams times --batch-size may be at most {}", kMostRows);
  }
  batching.few_shapes = device_.IsGpu();
  return batching;
}

bool Job::FetchModel() {
  trainer_->Save(model_);
  return std::ranges::all_of(model_.layers, [](const Layer& layer) {
    return std::ranges::all_of(layer.tensors,
                               [](const auto& named) { return AllFinite(named.second.values); });
  });
}

}  // namespace senone
