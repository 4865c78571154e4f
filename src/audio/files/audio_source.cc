#include "audio/files/audio_source.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <future>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "audio/files/waiting_features.h"
#include "base/log.h"

namespace senone {
namespace {

using RecordingResult = std::vector<UtteranceFeatures>;

// Runs tasks in the order given, on several threads. Those that have not started when it ends never do.
class DecodingThreads {
 public:
  explicit DecodingThreads(int count) : count_(count) {}

  std::future<RecordingResult> Start(std::packaged_task<RecordingResult()> task) {
    if (std::ssize(threads_) < count_)
      threads_.emplace_back([this](const std::stop_token& stop) { Work(stop); });
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
    has_task_.notify_one();
    return tasks_.back().get_future();
  }

 private:
  void Work(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (has_task_.wait(lock, stop, [&] { return !tasks_.empty(); }) && !stop.stop_requested()) {
      auto task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
      lock.lock();
    }
  }

  int count_;
  std::mutex mutex_;
  std::condition_variable_any has_task_;
  std::deque<std::packaged_task<RecordingResult()>> tasks_;
  std::vector<std::jthread> threads_;  // Last, so that they end first.
};

class AudioSource final : public MatrixSource {
 public:
  AudioSource(AudioList list, const FrontEnd& front_end, const AudioOptions& options, int threads)
      : list_(std::move(list)),
        sample_rate_(front_end.sample_rate),
        filterbank_(sample_rate_, front_end.filterbank),
        options_(options),
        num_threads_(threads),
        threads_(threads) {}

  const std::string& Name() const override { return list_.name; }

  const std::string* NextKey() override {
    if (waiting_.Has(place_)) waiting_.Take(place_);
    if (2 * num_failed_ > Size()) FailAsMostDo();
    if (place_ + 1 < Size()) return &list_.utterances[++place_].key;
    if (!std::exchange(has_ended_, true)) Report();
    return nullptr;
  }

  std::optional<std::string> Read(HostMatrix& matrix, bool may_read_ahead) override {
    const AudioList::Utterance& utterance = list_.utterances[place_];
    UtteranceFeatures result = !utterance.fault.empty() ? UtteranceFeatures{.fault = utterance.fault}
                               : waiting_.Has(place_)   ? waiting_.Take(place_)
                                                        : ReadRecording(utterance.recording, may_read_ahead);
    ++num_read_;
    if (!result.fault.empty()) {
      if (num_failed_++ == 0) first_fault_ = fmt::format("{}: {}", utterance.key, result.fault);
      return result.fault;
    }
    if (result.recorded_rate != sample_rate_) ++resampled_[result.recorded_rate];
    matrix = std::move(result.features);
    return std::nullopt;
  }

 private:
  static constexpr std::size_t kMostBytesWaiting = 1 << 28, kMostBytesAhead = 1 << 28;

  int Size() const { return static_cast<int>(list_.utterances.size()); }

  // Returns the present utterance, and keeps the recording's later ones.
  UtteranceFeatures ReadRecording(int recording, bool may_read_ahead) {
    const std::vector<int>& all = list_.recordings[recording].utterances;
    const std::span<const int> utterances(std::ranges::lower_bound(all, place_), all.end());
    if (may_read_ahead && num_threads_ > 1) StartAhead(recording);
    RecordingResult results;
    if (const auto started = ahead_.find(recording); started != ahead_.end()) {
      results = ahead_.extract(started).mapped().get();
      results.erase(results.begin(), results.end() - std::ssize(utterances));
    } else {
      results = Compute(utterances);
    }
    std::size_t bytes = 0;
    for (const UtteranceFeatures& result : results) bytes += std::span(result.features.values).size_bytes();
    most_recording_bytes_ = std::max(most_recording_bytes_, bytes);
    for (std::size_t i = 1; i < results.size(); ++i) waiting_.Put(utterances[i], std::move(results[i]));
    return std::move(results[0]);
  }

  // One recording for each thread; and up to four while they are short, so that a longer one holds no thread
  // up.
  void StartAhead(int recording) {
    const std::int64_t fitting = most_recording_bytes_ == 0 ? 0 : kMostBytesAhead / most_recording_bytes_;
    const std::int64_t count =
        std::clamp<std::int64_t>(fitting, num_threads_, std::int64_t{4} * num_threads_);
    next_to_start_ = std::max(next_to_start_, recording);
    for (; next_to_start_ < std::min<std::int64_t>(recording + count, std::ssize(list_.recordings));
         ++next_to_start_) {
      const std::span<const int> utterances = list_.recordings[next_to_start_].utterances;
      ahead_[next_to_start_] = threads_.Start(
          std::packaged_task<RecordingResult()>([this, utterances] { return Compute(utterances); }));
    }
  }

  RecordingResult Compute(std::span<const int> utterances) const {
    return RecordingFeatures(list_, utterances, filterbank_, sample_rate_, options_);
  }

  [[noreturn]] void FailAsMostDo() const {
    Fail("{}: {} of the {} utterances that were tried cannot be read, such as {}", Name(), num_failed_,
         num_read_, first_fault_);
  }

  void Report() const {
    constexpr int kTooFewToJudge = 10;  // Of the share that a filter leaves.
    if (2 * num_failed_ > num_read_ && num_read_ > kTooFewToJudge) FailAsMostDo();
    for (const auto& [rate, count] : resampled_) {
      const std::string text =
          fmt::format("{}: {} utterances were resampled from {} to {} Hz", Name(), count, rate, sample_rate_);
      if (rate > sample_rate_) Log("{}", text);
      if (rate < sample_rate_) Warn("{}, so they have no sound above {} Hz", text, rate / 2);
    }
    if (num_failed_ > 0)
      Warn("{}: {} of {} utterances were skipped, such as {}", Name(), num_failed_, num_read_, first_fault_);
  }

  const AudioList list_;
  const int sample_rate_;
  const Filterbank filterbank_;
  const AudioOptions options_;
  const int num_threads_;

  int place_ = -1, num_read_ = 0, num_failed_ = 0;
  bool has_ended_ = false;
  std::string first_fault_;
  std::map<int, int> resampled_;  // The number of utterances, by their recorded rate.
  WaitingFeatures waiting_{kMostBytesWaiting};

  int next_to_start_ = 0;
  std::size_t most_recording_bytes_ = 0;
  std::map<int, std::future<RecordingResult>> ahead_;  // By recording.
  DecodingThreads threads_;                            // Last, as its tasks use the constants above.
};

}  // namespace

std::unique_ptr<MatrixSource> MakeAudioSource(AudioList list, const FrontEnd& front_end,
                                              const AudioOptions& options, int threads) {
  return std::make_unique<AudioSource>(std::move(list), front_end, options, threads);
}

}  // namespace senone
