#include "train/training_run.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/log.h"
#include "io/value_writer.h"
#include "model/model_file.h"
#include "nnet/network.h"
#include "nnet/registry.h"
#include "train/epoch.h"

namespace senone {
namespace {

using Utterances = std::vector<Utterance>;

Utterances ReadAll(const Job& job, const DataOptions& data) {
  CorpusStream corpus = job.OpenCorpus(data);
  Utterances utterances = corpus.All();
  std::int64_t frames = 0;
  for (const Utterance& utterance : utterances) frames += utterance.frames;
  const UtteranceCounts& counts = corpus.Counts();
  Log("Read {} utterances ({} frames); skipped {} with no targets and {} with other faults", counts.used,
      frames, counts.without_targets, counts.with_other_errors);
  return utterances;
}

// Takes the cross-validation set out of `train`, unless it has tables of its own.
Utterances CrossValidationSet(const Job& job, const TrainingRunOptions& options, Utterances& train) {
  if (!options.cv_features.empty()) {
    DataOptions data = options.data;
    data.features = options.cv_features;
    if (!options.cv_targets.empty()) data.targets = options.cv_targets;
    return ReadAll(job, data);
  }
  if (train.size() < 2) Fail("one utterance cannot both train and cross-validate; give --cv-features");
  // The same set for every seed, so that runs can be compared.
  std::ranges::shuffle(train, SeededRandom(0, RandomUse::kHeldOutSet));
  const auto first_held_out = train.end() - std::max<std::ptrdiff_t>(std::ssize(train) / 10, 1);
  Utterances held_out(first_held_out, train.end());
  train.erase(first_held_out, train.end());
  Log("Holding out {} of them for cross-validation", held_out.size());
  return held_out;
}

// The loss does not depend on how frames are batched, so cross-validation takes the fastest exact way.
BatchOptions CrossValidationBatching(const Model& model, const BatchOptions& training) {
  return {.batching = ContextOf(model.layers) == Context::kFrame ? Batching::kFrames : Batching::kUtterances,
          .shuffle = false,
          .minibatch_size = std::max(training.minibatch_size, 1024),
          .num_streams = std::max(training.num_streams, 32),
          .max_batch_frames = training.max_batch_frames,
          .few_shapes = training.few_shapes};
}

// The targets' weighted mass for each output. As in Kaldi's analyze-counts, each starts at one half.
std::vector<float> ClassCounts(const Utterances& utterances, int num_outputs) {
  std::vector<double> counts(num_outputs, 0.5);
  for (const Utterance& utterance : utterances) {
    const Examples& examples = utterance.window->OnHost();
    for (int t = utterance.first; t < utterance.first + utterance.frames; ++t) {
      for (const Target& target : examples.targets.Frame(t))
        counts[target.id] += examples.weights[t] * target.mass;
    }
  }
  return {counts.begin(), counts.end()};
}

// Kaldi's decode.sh needs a transform, so where there is none it gets one that changes nothing.
Model TransformToKeep(const Job& job, ModelFormat format) {
  if (!job.Transform().layers.empty()) return job.Transform();
  const int dim = job.Shape().feature_dim;
  return {{Layer{&Components().Find("Splice"), dim, dim, {}, {0}, {}}}, format};
}

// final.nnet goes last, so that it marks a directory that is complete.
void WriteResults(const Job& job, const Model& model, const Utterances& train,
                  const std::filesystem::path& directory) {
  if (job.Shape().objective == Objective::kXent) {
    Output counts((directory / "ali_train_pdf.counts").string());
    ValueWriter(counts, /*binary=*/false).Vector(ClassCounts(train, model.OutputDim()));
    counts.Commit();
  }
  WriteModel(TransformToKeep(job, model.format), Components(), {.binary = false},
             (directory / "final.feature_transform").string());
  WriteModel(model, Components(), {}, (directory / "final.nnet").string());
}

void PrepareDirectory(const std::filesystem::path& directory) {
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  if (error) Fail("cannot make the directory {}: {}", directory.string(), error.message());
  const std::string model = (directory / "final.nnet").string();
  if (std::filesystem::exists(model))
    Fail("{} exists already; choose another directory, or remove it to train anew", model);
  Output::CheckWritable(model);
}

std::string Describe(const EpochResult& result, Objective objective) {
  return fmt::format("{:.4f}", result.Loss()) +
         (objective == Objective::kXent ? fmt::format(" ({:.2f}%)", result.Accuracy()) : "");
}

}  // namespace

void RunTraining(Job& job, const TrainingRunOptions& options) {
  const BatchOptions batching = job.Checked(options.batching);
  Utterances train = ReadAll(job, options.data);
  const Utterances cv = CrossValidationSet(job, options, train);
  // Absolute, so that no directory's name is taken for a command.
  const std::filesystem::path directory = std::filesystem::absolute(options.directory);
  PrepareDirectory(directory);

  const auto run = [&](Utterances utterances, const BatchOptions& how, const PassSettings& settings) {
    return RunEpoch(job.GetTrainer(), [&] { return std::exchange(utterances, {}); }, how, settings);
  };
  const auto cross_validate = [&] {
    return run(cv, CrossValidationBatching(job.GetModel(), batching), {.training = false});
  };
  const Objective objective = job.Shape().objective;

  EpochResult best_result = cross_validate();
  if (!std::isfinite(best_result.Loss())) Fail("the initial model's outputs hold NaN or infinity");
  Log("epoch  0: cv loss {}", Describe(best_result, objective));
  Model best = job.GetModel();
  int best_epoch = 0;
  for (Newbob schedule(options.schedule, options.learn_rate, best_result.Loss()); !schedule.IsDone();) {
    const PassSettings settings{true, schedule.LearnRate(), options.seed, schedule.Epochs() + 1};
    std::ranges::shuffle(train, SeededRandom(options.seed, RandomUse::kUtteranceOrder, settings.epoch));
    const EpochResult trained = run(train, batching, settings), validated = cross_validate();
    const bool kept = schedule.Judge(job.FetchModel() ? validated.Loss() : NAN);
    Log("epoch {:2}: rate {:g}, train loss {}, cv loss {}, {:.0f} frames/s, {}", settings.epoch,
        settings.learn_rate, Describe(trained, objective), Describe(validated, objective),
        trained.FramesPerSecond(), kept ? "accepted" : "rejected");
    if (kept) {
      std::swap(best, job.GetModel());
      best_result = validated;
      best_epoch = settings.epoch;
    } else {
      job.GetTrainer().Load(best);
    }
  }
  if (best_epoch == 0 && options.schedule.max_epochs > 0) {
    Fail("no epoch lowered the cross-validation loss, so no model was written; try a --learn-rate below {}",
         options.learn_rate);
  }
  WriteResults(job, best, train, directory);
  Log("Wrote {} from epoch {}: cv loss {}", (options.directory / "final.nnet").string(), best_epoch,
      Describe(best_result, objective));
}

}  // namespace senone
