#include "io/feature_prefetcher.h"

#include <utility>

namespace senone {

void FeaturePrefetcher::Fill(Run& run) {
  constexpr std::size_t kValues = 1 << 19;
  const std::size_t most_entries = table_.IsFiltered() ? 1 : 256;
  run.size = 0;
  try {
    for (std::size_t values = 0; values < kValues && run.size < most_entries; ++run.size) {
      if (run.size == run.entries.size()) run.entries.emplace_back();
      Entry& entry = run.entries[run.size];
      if (entry.features.values.capacity() > kValues) entry.features = {};
      run.is_last = !table_.NextMatrix(entry.features);
      if (run.is_last) return;
      entry.id = table_.Utterance();
      entry.is_finite = AllFinite(entry.features.values);
      values += entry.features.values.capacity();
    }
    run.entries.resize(run.size);
  } catch (...) {
    run.fault = std::current_exception();
    run.is_last = true;
  }
}

const FeaturePrefetcher::Entry* FeaturePrefetcher::Next() {
  while (next_ == current_.size) {
    if (current_.fault) std::rethrow_exception(current_.fault);
    if (current_.is_last) return nullptr;
    filled_.valid() ? filled_.get() : Fill(ahead_);
    std::swap(current_, ahead_);
    next_ = 0;
    if (!current_.is_last && !table_.IsFiltered())
      filled_ = std::async(std::launch::async, [this] { Fill(ahead_); });
  }
  return &current_.entries[next_++];
}

}  // namespace senone
