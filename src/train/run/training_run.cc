#include "train/run/training_run.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "base/log.h"
#include "io/value_writer.h"
#include "model/model_file.h"
#include "nnet/network.h"
#include "nnet/registry.h"
#include "train/run/console.h"
#include "train/run/identity.h"
#include "train/run/report.h"
#include "train/run/stop_signal.h"

namespace senone {
namespace {

// Tells when some seconds have passed since it last said so.
class Interval {
 public:
  explicit Interval(double seconds) : length_(seconds) {}

  bool IsOver() {
    const auto now = std::chrono::steady_clock::now();
    if (now - start_ < length_) return false;
    start_ = now;
    return true;
  }

 private:
  std::chrono::duration<double> length_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// The loss does not depend on how frames are batched, so cross-validation takes the fastest exact way.
BatchOptions CrossValidationBatching(const Model& model, const BatchOptions& training) {
  return {.batching = ContextOf(model.layers) == Context::kFrame ? Batching::kFrames : Batching::kUtterances,
          .shuffle = false,
          .minibatch_size = std::max(training.minibatch_size, 1024),
          .randomizer_size = std::min(training.randomizer_size, kWindowFrames),
          .num_streams = std::max(training.num_streams, 32),
          .max_batch_frames = training.max_batch_frames,
          .few_shapes = training.few_shapes};
}

class TrainingRun {
 public:
  TrainingRun(Job& job, TrainingData& data, const RunDirectory& directory, TrainingRunOptions options)
      : job_(job),
        trainer_(job.GetTrainer()),
        data_(data),
        directory_(directory),
        options_(std::move(options)),
        train_frames_(data.FramesIn(data.TrainSet())),
        console_(job.Shape().objective, train_frames_) {
    options_.batching = job.Checked(options_.batching);
    options_.batching.randomizer_size = std::min(options_.batching.randomizer_size, data.FramesInBudget());
  }

  void Run() {
    const auto identity = IdentityOf(job_, data_, options_);
    std::optional<Checkpoint> earlier = directory_.Resume(identity);
    const bool resumes = earlier.has_value();
    checkpoint_ = resumes ? std::move(*earlier) : Begin(identity);
    Schedule schedule(options_.schedule, checkpoint_.history[0].cv.Loss());
    for (const EpochRecord& record : std::span(checkpoint_.history).subspan(1))
      schedule.Judge(record.cv.Loss());
    if (resumes && schedule.IsDone()) {
      Log("This run is finished already");
    } else if (resumes) {
      if (directory_.Has(kFinalModel))
        Fail("{} is not from this run, which is unfinished; move it away to resume",
             directory_.File(kFinalModel));
      Log("Resuming in epoch {}, after {} of its {} frames", schedule.Epochs() + 1,
          checkpoint_.epoch_so_far.frames, train_frames_);
    }
    for (const EpochRecord& record : checkpoint_.history) console_.ShowRow(record);

    const StopSignal stop_signal;
    while (!schedule.IsDone()) TrainEpoch(schedule);
    const EpochRecord& best = checkpoint_.BestRecord();
    if (best.epoch == 0 && options_.schedule.newbob.max_epochs > 0) {
      // So that the directory can be used for the next try.
      std::filesystem::remove(directory_.File(kCheckpoint));
      const auto halvings = std::ranges::count(checkpoint_.history.begin(), checkpoint_.history.end() - 1,
                                               Verdict::kDiverged, &EpochRecord::verdict);
      Fail(
          "no epoch lowered the cross-validation loss, so no model was written; try a --learn-rate below "
          "{:.3g}",
          std::ldexp(options_.schedule.learn_rate, -static_cast<int>(halvings)));
    }
    if (checkpoint_.history.back().verdict == Verdict::kDiverged)
      Warn("training ended early, as it kept diverging");
    if (!directory_.Has(kFinalModel)) WriteResults();
    Log("The report is {}", (directory_.Path() / kReport).string());
    Log("Wrote {} from epoch {}: cv loss {}", (directory_.Path() / kFinalModel).string(), best.epoch,
        console_.LossText(best.cv));
    if (StopSignal::WasReceived()) StopSignal::Obey();  // One that came after the last checkpoint.
  }

 private:
  Checkpoint Begin(const std::map<std::string, std::string>& identity) {
    const EpochResult initial = CrossValidate();
    if (!std::isfinite(initial.Loss())) Fail("the initial model's outputs hold NaN or infinity");
    TrainerState state = trainer_.Snapshot();
    Checkpoint checkpoint{.identity = identity,
                          .history = {{.cv = initial}},
                          .best = state.ParametersOnly(),
                          .epoch_start = std::move(state)};
    WriteCheckpoint(checkpoint, directory_.File(kCheckpoint));
    return checkpoint;
  }

  EpochResult CrossValidate(const EpochWatcher& watch = {}) {
    return RunEpoch(trainer_, data_.Open(job_, data_.CvSet()),
                    CrossValidationBatching(job_.GetModel(), options_.batching), {.training = false}, watch);
  }

  void TrainEpoch(Schedule& schedule) {
    EpochRecord record{schedule.Epochs() + 1, schedule.RatesAt(0.5).learn_rate};
    const PassSettings settings{
        .seed = options_.seed, .epoch = record.epoch, .rates_after = [&](std::int64_t frames) {
          return schedule.RatesAt(static_cast<double>(frames) / static_cast<double>(train_frames_));
        }};
    std::vector<int> order = data_.TrainSet();
    if (options_.batching.batching != Batching::kOnline)  // That keeps the list's order, as TNet does.
      std::ranges::shuffle(order, SeededRandom(options_.seed, RandomUse::kUtteranceOrder, record.epoch));
    const bool within = checkpoint_.epoch_so_far.frames > 0;
    trainer_.Restore(within ? checkpoint_.within_epoch : checkpoint_.epoch_start);

    Interval progress(console_.SecondsBetweenUpdates()), saving(options_.checkpoint_seconds);
    const auto watch = [&](std::int64_t /*frames*/, const std::function<EpochResult()>& so_far) {
      const bool shows = progress.IsOver(), saves = saving.IsOver() || StopSignal::WasReceived();
      if (!shows && !saves) return true;
      const EpochResult result = so_far();
      if (!std::isfinite(result.totals.loss)) return false;  // The rest of the epoch could not mend that.
      if (shows && result.totals.weight > 0) console_.ShowProgress(record.epoch, result);
      if (saves) SaveWithinEpoch(trainer_.Snapshot(), result);
      return true;
    };
    record.train = RunEpoch(trainer_, data_.Open(job_, std::move(order)), options_.batching, settings, watch,
                            EpochResult(checkpoint_.epoch_so_far));
    TrainerState state = trainer_.Snapshot();
    if (std::isfinite(record.train.Loss()) && state.IsFinite()) {
      record.cv = CrossValidate([&](std::int64_t /*frames*/, const auto& /*so_far*/) {
        if (StopSignal::WasReceived()) SaveWithinEpoch(state, record.train);
        return true;
      });
    }

    record.verdict = schedule.Judge(record.cv.Loss());
    checkpoint_.history.push_back(record);
    if (record.verdict == Verdict::kAccepted) checkpoint_.best = state.ParametersOnly();
    if (record.verdict == Verdict::kAccepted || record.verdict == Verdict::kKept)
      checkpoint_.epoch_start = std::move(state);
    if (schedule.IsDone()) checkpoint_.epoch_start = {};
    checkpoint_.within_epoch = {};
    checkpoint_.epoch_so_far = {};
    WriteReports({});
    console_.ShowRow(record);
    Save();
  }

  void SaveWithinEpoch(TrainerState state, const EpochResult& so_far) {
    checkpoint_.within_epoch = std::move(state);
    checkpoint_.epoch_so_far = so_far;
    Save();
  }

  void Save() {
    const bool stops = StopSignal::WasReceived();
    WriteCheckpoint(checkpoint_, directory_.File(kCheckpoint));
    if (!stops) return;
    console_.ClearBar();
    Log("Stopped with a checkpoint; the same command resumes");
    StopSignal::Obey();
  }

  void WriteReports(std::vector<Confusion> confusions) {
    const Objective objective = job_.Shape().objective;
    const EpochRecord& best = checkpoint_.BestRecord();
    const auto amount = [&](const std::vector<int>& set) {
      return fmt::format("{} utterances, {} frames", set.size(), data_.FramesIn(set));
    };
    directory_.Write(kMetrics, MetricsLines(checkpoint_.history, objective));
    directory_.Write(
        kReport,
        ReportHtml(
            {.title = "Training in " + directory_.Path().string(),
             .facts = {{"Best", fmt::format("epoch {}, cv loss {}", best.epoch, console_.LossText(best.cv))},
                       {"Train", amount(data_.TrainSet())},
                       {"cv", amount(data_.CvSet())},
                       {"Device",
                        fmt::format("{}, {}", job_.GetDevice().Name(), checkpoint_.identity["--precision"])},
                       {"Run as", options_.command}},
             .objective = objective,
             .history = checkpoint_.history,
             .skipped = data_.Skipped(),
             .confusions = std::move(confusions)}));
  }

  // final.nnet goes last, so that it marks a directory that is complete.
  void WriteResults() {
    constexpr std::size_t kConfusionsShown = 15;
    trainer_.Restore(checkpoint_.best);
    trainer_.Save(job_.GetModel());
    const Model& model = job_.GetModel();
    const bool classifies = job_.Shape().objective == Objective::kXent;
    WriteReports(classifies ? MostConfused(job_, data_.CvSample(), kConfusionsShown)
                            : std::vector<Confusion>());
    const auto write_text = [&](std::string_view name, const std::function<void(ValueWriter)>& write) {
      Output output(directory_.File(name));
      write(ValueWriter(output, /*binary=*/false));
      output.Commit();
    };
    if (classifies) write_text(kClassCounts, [&](ValueWriter writer) { writer.Vector(data_.ClassCounts()); });
    write_text(kFeatureMoments, [&](ValueWriter writer) { writer.Matrix(ViewOf(data_.Moments())); });
    // Kaldi's decode.sh needs a transform, so where there is none it gets one that changes nothing.
    const int dim = job_.Shape().feature_dim;
    const Model identity{{Layer{&Components().Find("Splice"), dim, dim, {}, {0}, {}}}, model.format};
    WriteModel(job_.Transform().layers.empty() ? identity : job_.Transform(), Components(), {.binary = false},
               directory_.File(kFinalTransform));
    WriteModel(model, Components(), {}, directory_.File(kFinalModel));
  }

  Job& job_;
  Trainer& trainer_;
  TrainingData& data_;
  const RunDirectory& directory_;
  TrainingRunOptions options_;
  std::int64_t train_frames_;
  Console console_;
  Checkpoint checkpoint_;
};

}  // namespace

void RunTraining(Job& job, TrainingData& data, const RunDirectory& directory,
                 const TrainingRunOptions& options) {
  TrainingRun(job, data, directory, options).Run();
}

}  // namespace senone
