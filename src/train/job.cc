#include "train/job.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/log.h"
#include "nnet/input_stage.h"
#include "nnet/network.h"

namespace senone {
namespace {

// The name of the first layer of which that holds, or nothing.
template <class Test>
std::optional<std::string> FirstLayerThat(std::span<const Layer> layers, Test test) {
  const auto found = std::ranges::find_if(layers, [&](const Layer& layer) { return test(TimingOf(layer)); });
  if (found == layers.end()) return std::nullopt;
  return DescribeLayer(found - layers.begin(), found->type->name);
}

void CheckTiming(std::span<const Layer> layers, Batching batching) {
  constexpr const char* kInChunks = "nnet-train-multistream, or nnet-train --batching=chunks";
  constexpr const char* kWhole = "nnet-train-multistream-perutt, or nnet-train --batching=utterances";
  const auto single = FirstLayerThat(layers, std::mem_fn(&Timing::one_output));
  const auto reader = FirstLayerThat(layers, std::mem_fn(&Timing::ReadsNeighbours));
  const auto backward = FirstLayerThat(layers, std::mem_fn(&Timing::runs_backward));
  const auto ordered = FirstLayerThat(layers, std::not_fn(&Timing::IsFrameWise));
  if (batching == Batching::kFrames && ordered) {
    Fail("{} needs frames in their order, so the model cannot work on single frames. Use {}",
         single.value_or(reader.value_or(backward.value_or(*ordered))),
         single || reader || backward ? kWhole : kInChunks);
  }
  if (batching != Batching::kChunks) return;
  if (single)
    Fail("{} gives one output for a whole utterance, so the model cannot work on chunks. Use {}", *single,
         kWhole);
  if (reader) {
    Fail("{} would get wrong frames at the edges of chunks. Move it into the --feature-transform, or use {}",
         *reader, kWhole);
  }
  if (backward) {
    Warn(
        "{} looks ahead only to the end of each chunk, but in nnet-forward to the end of the utterance. "
        "For whole utterances use {}",
        *backward, kWhole);
  }
}

void CheckOnline(std::span<const Layer> layers) {
  const auto needs_more = [](const Layer* layer) {
    return layer->Is("BatchNorm") ||
           (!OwnTiming(*layer).IsFrameWise() && TypeOf(*layer).unrolled_activation == Activation::kIdentity);
  };
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (std::ranges::any_of(AllLayers(layers.subspan(i, 1)), needs_more)) {
      Fail("{} cannot be trained with an update after every frame; use nnet-train with another --batching",
           DescribeLayer(i, layers[i].type->name));
    }
  }
}

}  // namespace

DataShape DataShapeOf(const Model& transform, const Model& model, const TrainerOptions& options) {
  if (const Timing timing = TimingOf(transform.layers); timing.one_output || timing.stride > 1)
    Fail("a feature transform must give an output for every frame");
  DataShape shape{0,
                  0,
                  options.objective,
                  options.tasks,
                  TimingOf(model.layers).one_output,
                  TimingOf(model.layers).stride};
  if (!model.layers.empty()) {
    shape.feature_dim = model.InputDim();
    shape.num_outputs = model.OutputDim();
  }
  if (!transform.layers.empty()) shape.feature_dim = transform.InputDim();
  return shape;
}

std::span<const Layer> InputStageOf(std::span<const Layer> transform, Margins margins) {
  // The corpus keeps no margins, so whatever looks into them is done before.
  while (!FitsInputStage(transform) || (margins.Total() > 0 && !TimingOf(transform).IsFrameWise()))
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
  if (options.transcripts && !preprocessing_.empty())
    Fail(
        "on transcripts, a feature transform may only shift, scale and splice once; move the rest into the "
        "model");
  if (options.transcripts && shape_.one_label)
    Fail("on transcripts, the model must give more than one output an utterance");
  trainer_ = Trainer::Create(device, input_stage, model_, options);
}

UtteranceSource Job::OpenCorpus(ExampleSource read) const {
  return StreamToDevice(device_, std::move(read), preprocessing_);
}

BatchOptions Job::Checked(BatchOptions batching) const {
  constexpr std::int64_t kMostRows = 1 << 24;
  CheckTiming(model_.layers, batching.batching);
  if (batching.batching == Batching::kOnline) CheckOnline(model_.layers);
  if (batching.batching == Batching::kChunks &&
      std::int64_t{batching.num_streams} * batching.chunk_steps > kMostRows) {
    Fail("--num-streams times --batch-size may be at most {}", kMostRows);
  }
  batching.stride = shape_.stride;
  batching.chunk_steps =
      RoundUp(batching.chunk_steps, shape_.stride);  // Chunks start at steps that a stride keeps.
  batching.few_shapes = device_.IsGpu();
  return batching;
}

bool Job::FetchModel() {
  trainer_->Save(model_);
  return IsFinite(model_);
}

}  // namespace senone
