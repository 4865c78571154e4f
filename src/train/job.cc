#include "train/job.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "nnet/input_stage.h"
#include "nnet/network.h"

namespace senone {
namespace {

void CheckContext(std::span<const Layer> layers, Batching batching) {
  const auto neediest = std::ranges::max_element(layers, {}, [](const Layer& l) { return ContextOf(l); });
  const Context context = ContextOf(*neediest);
  const std::string name = DescribeLayer(neediest - layers.begin(), neediest->type->name);
  const char* instead = context == Context::kPast
                            ? "nnet-train-multistream, or nnet-train --batching=chunks"
                            : "nnet-train-multistream-perutt, or nnet-train --batching=utterances";
  if (batching == Batching::kFrames && context != Context::kFrame)
    Fail("{} needs frames in their order, so the model cannot work on single frames. Use {}", name, instead);
  if (batching == Batching::kChunks && context == Context::kOneOutput)
    Fail("{} gives one output for a whole utterance, so the model cannot work on chunks. Use {}", name,
         instead);
  if (batching == Batching::kChunks && context == Context::kWholeUtterance) {
    Fail("{} would get wrong frames at the edges of chunks. Move it into the --feature-transform, or use {}",
         name, instead);
  }
  if (batching == Batching::kChunks && context == Context::kFuture) {
    Warn(
        "{} looks ahead only to the end of each chunk, but in nnet-forward to the end of the utterance. "
        "For whole utterances use {}",
        name, instead);
  }
}

void CheckOnline(std::span<const Layer> layers) {
  const auto lacks_unroller = [](const Layer* layer) {
    return OwnContext(*layer) != Context::kFrame &&
           TypeOf(*layer).unrolled_activation == Activation::kIdentity;
  };
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (std::ranges::any_of(AllLayers(layers.subspan(i, 1)), lacks_unroller)) {
      Fail("{} cannot be trained with an update after every frame; use nnet-train with another --batching",
           DescribeLayer(i, layers[i].type->name));
    }
  }
}

}  // namespace

DataShape DataShapeOf(const Model& transform, const Model& model, const TrainerOptions& options) {
  if (ContextOf(transform.layers) == Context::kOneOutput)
    Fail("a feature transform must give an output for every frame");
  DataShape shape{0, 0, options.objective, options.tasks, ContextOf(model.layers) == Context::kOneOutput};
  if (!model.layers.empty()) {
    shape.feature_dim = model.InputDim();
    shape.num_outputs = model.OutputDim();
  }
  if (!transform.layers.empty()) shape.feature_dim = transform.InputDim();
  return shape;
}

std::span<const Layer> InputStageOf(std::span<const Layer> transform, Margins margins) {
  // The corpus keeps no margins, so whatever looks into them is done before.
  while (!FitsInputStage(transform) || (margins.Total() > 0 && ContextOf(transform) != Context::kFrame))
    transform = transform.subspan(1);
  return transform;
}

bool IsFinite(const Model& model) {
  return std::ranges::all_of(AllLayers(model.layers), [](const Layer* layer) {
    return std::ranges::all_of(layer->tensors,
                               [](const auto& named) { return AllFinite(named.second.values); });
  });
}

Job::Job(Device& device, Model transform, Model model, const TrainerOptions& options, Margins margins)
    : device_(device),
      transform_(std::move(transform)),
      model_(std::move(model)),
      options_(options),
      shape_(DataShapeOf(transform_, model_, options)) {
  const std::span<const Layer> input_stage = InputStageOf(transform_.layers, margins);
  preprocessing_ = std::span(transform_.layers).first(transform_.layers.size() - input_stage.size());
  trainer_ = Trainer::Create(device, input_stage, model_, options);
}

UtteranceSource Job::OpenCorpus(ExampleSource read) const {
  return StreamToDevice(device_, std::move(read), preprocessing_);
}

BatchOptions Job::Checked(BatchOptions batching) const {
  constexpr std::int64_t kMostRows = 1 << 24;
  CheckContext(model_.layers, batching.batching);
  if (batching.batching == Batching::kOnline) CheckOnline(model_.layers);
  if (batching.batching == Batching::kChunks &&
      std::int64_t{batching.num_streams} * batching.chunk_steps > kMostRows) {
    Fail("--num-streams times --batch-size may be at most {}", kMostRows);
  }
  batching.few_shapes = device_.IsGpu();
  return batching;
}

bool Job::FetchModel() {
  trainer_->Save(model_);
  return IsFinite(model_);
}

}  // namespace senone
