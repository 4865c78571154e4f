// What every trainer program starts from.
#pragma once

#include <memory>
#include <span>

#include "data/batcher.h"
#include "data/corpus.h"
#include "model/model.h"
#include "train/trainer.h"

namespace senone {

// What they expect of the data. Either may be empty.
DataShape DataShapeOf(const Model& transform, const Model& model, const TrainerOptions& options);

// As much of the end of a feature transform as an InputStage can do. The rest is done as the corpus is read.
std::span<const Layer> InputStageOf(std::span<const Layer> transform, Margins margins = {});

bool IsFinite(const Model& model);

// A model and its feature transform on a device.
class Job {
 public:
  // The model has components. The transform is empty, or gives what the model takes. The corpus will have
  // those margins.
  Job(Device& device, Model transform, Model model, const TrainerOptions& options, Margins margins = {});

  Device& GetDevice() const { return device_; }
  const Model& Transform() const { return transform_; }
  Model& GetModel() { return model_; }
  const DataShape& Shape() const { return shape_; }
  const TrainerOptions& Options() const { return options_; }
  Trainer& GetTrainer() const { return *trainer_; }

  UtteranceSource OpenCorpus(ExampleSource read) const;

  // The part of the transform that the input stage cannot do.
  std::span<const Layer> Preprocessing() const { return preprocessing_; }

  // Fails if that batching would give the model wrong inputs, warns if it would cut its look-ahead, and fits
  // the rest to the device.
  BatchOptions Checked(BatchOptions batching) const;

  // Fetches the trained parameters into the model. Returns false if any is NaN or infinite.
  bool FetchModel();

 private:
  Device& device_;
  Model transform_;
  Model model_;
  TrainerOptions options_;
  DataShape shape_;
  std::span<const Layer> preprocessing_;
  std::unique_ptr<Trainer> trainer_;
};

}  // namespace senone
