#include "io/feature_prefetcher.h"

#include <span>

#include "base/log.h"
#include "io/input_pause.h"

namespace senone {

void FeaturePrefetcher::StartRun() {
  Run& run = runs_[started_++ % runs_.size()];
  run.progress = {};
  if (table_.IsFiltered()) return Fill(run);
  filled_ = std::async(std::launch::async, [this, &run] { Fill(run); });
}

void FeaturePrefetcher::Fill(Run& run) {
  Progress progress;
  const auto publish = [&] {
    const std::scoped_lock lock(mutex_);
    run.progress = progress;
    progressed_.notify_one();
  };
  // Whatever writes the features may be waiting for the targets of those before to be read.
  const auto on_pause = [&] {
    if (is_abandoned_) Fail("{} is no longer wanted", table_.Name());
    publish();
  };
  try {
    WatchForPauses([&] { ReadEntries(run.entries, progress); }, on_pause, /*first_milliseconds=*/0);
  } catch (...) {
    progress.fault = std::current_exception();
    progress.is_last = true;
  }
  progress.is_complete = true;
  publish();
}

void FeaturePrefetcher::ReadEntries(std::span<Entry> entries, Progress& progress) {
  constexpr std::size_t kValues = 1 << 19;
  if (table_.IsFiltered()) entries = entries.first(1);
  for (std::size_t values = 0; values < kValues && progress.size < entries.size(); ++progress.size) {
    Entry& entry = entries[progress.size];
    if (entry.features.values.capacity() > kValues) entry.features = {};
    if (!table_.NextMatrix(entry.features)) {
      progress.is_last = true;
      return;
    }
    entry.id = table_.Utterance();
    entry.is_finite = AllFinite(entry.features.values);
    values += entry.features.values.capacity();
  }
  for (Entry& unused : entries.subspan(progress.size)) unused = {};
}

FeaturePrefetcher::Progress FeaturePrefetcher::AwaitNextOf(const Run& run) {
  std::unique_lock lock(mutex_);
  progressed_.wait(lock, [&] { return next_ < run.progress.size || run.progress.is_complete; });
  return run.progress;
}

const FeaturePrefetcher::Entry* FeaturePrefetcher::Next() {
  for (;; ++turn_, next_ = 0) {
    if (started_ == turn_) StartRun();
    const Run& run = runs_[turn_ % runs_.size()];
    const Progress progress = AwaitNextOf(run);
    if (progress.is_complete && !progress.is_last && started_ == turn_ + 1 && !table_.IsFiltered())
      StartRun();
    if (next_ < progress.size) return &run.entries[next_++];
    if (progress.fault) std::rethrow_exception(progress.fault);
    if (progress.is_last) return nullptr;
  }
}

}  // namespace senone
