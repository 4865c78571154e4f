#include "train/run/training_run.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <optional>
#include <utility>

#include "base/log.h"
#include "base/stopwatch.h"
#include "train/run/block_length.h"
#include "train/run/console.h"
#include "train/run/identity.h"
#include "train/run/run_results.h"
#include "train/run/shared_checkpoint.h"
#include "train/run/stop_signal.h"
#include "train/run/worst_fits.h"

namespace senone {
namespace {

// Tells when some seconds have passed since it last said so.
class Interval {
 public:
  explicit Interval(double seconds) : seconds_(seconds) {}

  bool IsOver() {
    if (stopwatch_.Seconds() < seconds_) return false;
    stopwatch_ = {};
    return true;
  }

 private:
  double seconds_;
  Stopwatch stopwatch_;
};

class TrainingRun {
 public:
  TrainingRun(Job& job, TrainingData& data, ModelBundle model, const RunDirectory* directory,
              TrainingRunOptions options)
      : job_(job),
        trainer_(job.GetTrainer()),
        data_(data),
        model_(std::move(model)),
        directory_(directory),
        options_(std::move(options)),
        // Only minibatches leave out the frames of weight 0.
        share_{job.Options().sharing, options_.batching.batching == Batching::kFrames
                                          ? data.OwnFramesWithWeight()
                                          : data.TrainSet().own_frames * options_.copies},
        ranks_(*share_.sharing.ranks),
        epoch_frames_(ranks_.Sum(share_.frames)),
        console_(job.Shape().objective, epoch_frames_) {
    options_.batching = job.Checked(options_.batching);
    data.Place(job.GetDevice(), job.Preprocessing());
    options_.batching.randomizer_size = std::min(options_.batching.randomizer_size, data.FramesInBudget());
    if (share_.sharing.sync == Sync::kBmuf) PlanBlocks();
  }

  void Run() {
    const auto identity = IdentityOf(job_, data_, options_);
    std::optional<Checkpoint> earlier = ResumeTogether(ranks_, directory_, identity);
    const bool resumes = earlier.has_value();
    if (resumes) {
      checkpoint_ = std::move(*earlier);
    } else {
      Begin(identity);
    }
    Schedule schedule(options_.schedule, checkpoint_.history[0].cv.Loss());
    for (const EpochRecord& record : std::span(checkpoint_.history).subspan(1))
      schedule.Judge(record.cv.Loss());
    if (resumes && ranks_.Leads()) AnnounceResuming(schedule);
    for (const EpochRecord& record : checkpoint_.history) console_.ShowRow(record);

    const StopSignal stop_signal;
    while (!schedule.IsDone()) TrainEpoch(schedule);
    const bool was_complete = ranks_.Any(ranks_.Leads() && directory_->Has(kFinalModel));
    if (ranks_.Leads()) Conclude();
    if (data_.Spoken() != nullptr && !was_complete) ListWorstFits();
    if (ranks_.Leads()) AnnounceResult();
    // One that came after the last checkpoint.
    if (const int signal = ranks_.Max(StopSignal::Received())) StopSignal::Obey(signal);
  }

 private:
  RunResults Results() { return {job_, data_, *directory_, checkpoint_, console_, options_.command, model_}; }

  void PlanBlocks() {
    if (options_.block_frames == 0) {
      options_.block_frames =
          DefaultBlockFrames(options_.batching, job_.Options().optimizer.momentum, epoch_frames_,
                             data_.TrainSet().utterances * options_.copies, ranks_.Count());
    }
    share_.blocks = static_cast<int>(
        Clamp<std::int64_t>(epoch_frames_ / ranks_.Count() / options_.block_frames, 1, INT_MAX));
    Log("The ranks merge their models {} times an epoch, with a block momentum of {:.3g}", share_.blocks,
        share_.sharing.block_momentum);
  }

  void Begin(const std::map<std::string, std::string>& identity) {
    const EpochResult initial = CrossValidate();
    if (!std::isfinite(initial.Loss())) Fail("the initial model's outputs hold NaN or infinity");
    TrainerState state = trainer_.Snapshot();
    checkpoint_ = {.identity = identity,
                   .history = {{.cv = initial}},
                   .best = state.ParametersOnly(),
                   .epoch_start = std::move(state)};
    Save();
  }

  void AnnounceResuming(const Schedule& schedule) const {
    if (schedule.IsDone()) return Log("This run is finished already");
    if (directory_->Has(kFinalModel))
      Fail("{} is not from this run, which is unfinished; move it away to resume",
           directory_->File(kFinalModel));
    Log("Resuming in epoch {}, after {} of its {} frames", schedule.Epochs() + 1,
        checkpoint_.epoch_so_far.frames, epoch_frames_);
  }

  EpochResult CrossValidate(const EpochWatcher& watch = {}) {
    return RunEpoch(trainer_, data_.Open(data_.CvSet().own),
                    CrossValidationBatching(job_.GetModel(), options_.batching), {.training = false}, watch,
                    {}, share_);
  }

  // It shows progress and saves. Rank 0's clock counts, and a signal to any rank.
  EpochWatcher WatcherOf(int epoch) {
    return [this, epoch, progress = Interval(console_.SecondsBetweenUpdates()),
            saving = Interval(options_.checkpoint_seconds)](
               std::int64_t /*frames*/, const std::function<EpochResult()>& so_far) mutable {
      const bool shows = ranks_.Leads() && progress.IsOver();
      const bool saves = ranks_.Any((ranks_.Leads() && saving.IsOver()) || StopSignal::Received() != 0);
      if (!saves && !ranks_.Any(shows)) return true;
      const EpochResult result = so_far();
      if (!std::isfinite(result.totals.loss)) return false;  // The rest of the epoch could not mend that.
      if (shows && result.totals.weight > 0) console_.ShowProgress(epoch, result);
      if (saves) SaveWithinEpoch(trainer_.Snapshot(), result);
      return true;
    };
  }

  UtteranceSource UtterancesOfEpoch(int epoch) {
    std::vector<int> order, copy = data_.TrainSet().own;
    Random random = SeededRandom(options_.seed, RandomUse::kUtteranceOrder, epoch);
    for (int i = 0; i < options_.copies; ++i) {
      // Online training keeps the list's order, as TNet does.
      if (options_.batching.batching != Batching::kOnline) std::ranges::shuffle(copy, random);
      order.insert(order.end(), copy.begin(), copy.end());
    }
    if (data_.Spoken() == nullptr) return data_.Open(std::move(order));

    // Channels, noise and masks come in between a twentieth and a fifth of the run, unless the model can
    // align already.
    const auto harshness = [&](int epochs_done) {
      const float share = static_cast<float>(epochs_done) / static_cast<float>(options_.schedule.max_epochs);
      return options_.starts_trained ? 1 : (share - 0.05F) / 0.15F;
    };
    Random seeds = SeededRandom(options_.seed, RandomUse::kDistortion, epoch);
    seeds.discard(ranks_.Rank());
    const SpokenCorpus::Draws draws{Random(seeds()), order.size(), harshness(epoch - 1), harshness(epoch)};
    return data_.Spoken()->Distorted(job_.GetDevice(), data_.Open(std::move(order)), draws);
  }

  // On all ranks. It scores the training set, undistorted, with the final model.
  void ListWorstFits() {
    std::vector<int> all = data_.TrainSet().own;
    all.insert(all.end(), data_.CvSet().own.begin(), data_.CvSet().own.end());
    trainer_.Restore(checkpoint_.best);
    RunEpoch(trainer_, data_.Open(all), CrossValidationBatching(job_.GetModel(), options_.batching),
             {.training = false}, {}, {}, share_);
    const std::vector<Fit> worst = WorstFits(*data_.Spoken(), all, ranks_);
    if (!ranks_.Leads()) return;
    Results().WriteReports({}, worst);
    LogWorstFits(worst);
  }

  void TrainEpoch(Schedule& schedule) {
    EpochRecord record{schedule.Epochs() + 1, schedule.RatesAt(0.5).learn_rate};
    const auto all_frames =
        static_cast<double>(share_.sharing.sync == Sync::kBmuf ? share_.frames : epoch_frames_);
    const PassSettings settings{
        .seed = options_.seed, .epoch = record.epoch, .rates_after = [&](std::int64_t frames) {
          return schedule.RatesAt(static_cast<double>(frames) / all_frames);
        }};
    const bool within = checkpoint_.epoch_so_far.frames > 0;
    trainer_.Restore(within ? checkpoint_.within_epoch : checkpoint_.epoch_start);

    record.train = RunEpoch(trainer_, UtterancesOfEpoch(record.epoch), options_.batching, settings,
                            WatcherOf(record.epoch), EpochResult(checkpoint_.epoch_so_far), share_);
    TrainerState state = trainer_.Snapshot();
    if (!ranks_.Any(!std::isfinite(record.train.Loss()) || !state.IsFinite())) {
      record.cv = CrossValidate([&](std::int64_t /*frames*/, const auto& /*so_far*/) {
        if (StopSignal::Received() != 0 && share_.sharing.sync == Sync::kNone)
          SaveWithinEpoch(TrainerState(state), record.train);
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
    checkpoint_.frames_of_ranks = {};
    Save([&] {
      if (ranks_.Leads()) Results().WriteReports();
      console_.ShowRow(record);
    });
  }

  void SaveWithinEpoch(TrainerState&& state, const EpochResult& so_far) {
    checkpoint_.within_epoch = std::move(state);
    checkpoint_.epoch_so_far = so_far;
    AddEachRanksPart(ranks_, trainer_, checkpoint_);
    Save();
  }

  // What is announced is safe already, whatever becomes of the report or the process.
  void Save(const std::function<void()>& announce = [] {}) {
    const int signal = ranks_.Max(StopSignal::Received());
    if (ranks_.Leads()) WriteCheckpoint(checkpoint_, directory_->File(kCheckpoint));
    announce();
    if (signal == 0) return;
    console_.ClearBar();
    Log("Stopped with a checkpoint; the same command resumes");
    ranks_.AwaitAll();  // The launcher kills all as soon as one has gone.
    StopSignal::Obey(signal);
  }

  void Conclude() {
    const EpochRecord& best = checkpoint_.BestRecord();
    const bool no_gain = best.epoch == 0 && options_.schedule.max_epochs > 0;
    if (no_gain && options_.starts_trained) {
      Warn("no epoch lowered the cross-validation loss, so the model stays as it was");
    } else if (no_gain) {
      // So that the directory can be used for the next try.
      std::filesystem::remove(directory_->File(kCheckpoint));
      const auto halvings = std::ranges::count(checkpoint_.history.begin(), checkpoint_.history.end() - 1,
                                               Verdict::kDiverged, &EpochRecord::verdict);
      Fail(
          "no epoch lowered the cross-validation loss, so no model was written; try a --learn-rate below "
          "{:.3g}",
          std::ldexp(options_.schedule.learn_rate, -static_cast<int>(halvings)));
    }
    if (checkpoint_.history.back().verdict == Verdict::kDiverged)
      Warn("training ended early, as it kept diverging");
    if (!directory_->Has(kFinalModel)) Results().WriteAll();
  }

  void AnnounceResult() const {
    const EpochRecord& best = checkpoint_.BestRecord();
    Log("The report is {}", (directory_->Path() / kReport).string());
    Log("Wrote {} from epoch {}: cv loss {}", (directory_->Path() / kFinalModel).string(), best.epoch,
        console_.LossText(best.cv));
  }

  Job& job_;
  Trainer& trainer_;
  TrainingData& data_;
  ModelBundle model_;
  const RunDirectory* directory_;
  TrainingRunOptions options_;
  EpochShare share_;
  Ranks& ranks_;
  std::int64_t epoch_frames_;  // Of all ranks.
  Console console_;
  Checkpoint checkpoint_;
};

}  // namespace

BatchOptions CrossValidationBatching(const Model& model, const BatchOptions& training) {
  if (training.batching == Batching::kTranscribed) return training;
  return {.batching = TimingOf(model.layers).IsFrameWise() ? Batching::kFrames : Batching::kUtterances,
          .shuffle = false,
          .minibatch_size = std::max(training.minibatch_size, 1024),
          .randomizer_size = std::min(training.randomizer_size, kWindowFrames),
          .num_streams = std::max(training.num_streams, 32),
          .max_batch_frames = training.max_batch_frames,
          .few_shapes = training.few_shapes};
}

void RunTraining(Job& job, TrainingData& data, ModelBundle model, const RunDirectory* directory,
                 const TrainingRunOptions& options) {
  TrainingRun(job, data, std::move(model), directory, options).Run();
}

}  // namespace senone
