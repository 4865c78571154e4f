#include <algorithm>
#include <cmath>
#include <utility>

#include "base/log.h"
#include "recognition/word_stream.h"
#include "score/borrowed_thread.h"
#include "senone/load_scorer.h"
#include "senone/streaming.h"

namespace senone {
namespace {

TranscriberOptions CheckedOptions(const RecognizerOptions& options) {
  RequireWithin("max_threads", options.max_threads, 0, kMostCallerThreads);
  RequireWithin("pause_seconds", options.pause_seconds, 0.0F, 3600.0F);
  RequireWithin("beam", options.beam.value_or(0), 0.0F, SearchOptions::kNoBeam);
  RequireWithin("acoustic_scale", options.acoustic_scale.value_or(1), 1e-6F, 1e6F);
  RequireWithin("word_penalty", options.word_penalty.value_or(0), -1e9F, 1e9F);
  return {.model = {AsFile(options.lexicon), PrecisionOf(options.precision), options.max_threads},
          .decoder = {.lm = AsFile(options.lm),
                      .phrases = AsFile(options.phrases),
                      .beam = options.beam,
                      .acoustic_scale = options.acoustic_scale,
                      .word_penalty = options.word_penalty},
          .pause = options.pause_seconds};
}

}  // namespace

class RecognizerModel::Shared : public Transcriber {
  using Transcriber::Transcriber;
};

RecognizerModel::RecognizerModel(const std::string& directory, const RecognizerOptions& options) {
  const BorrowedThread thread;
  shared_ = std::make_shared<const Shared>(directory, CheckedOptions(options));
}

struct Recognizer::Recording {
  std::shared_ptr<const RecognizerModel::Shared> shared;
  int sample_rate;
  WordStream stream{*shared};
  std::int64_t utterances_ended = 0;

  // Calls work(receiver), and returns what that leads to.
  template <class Work>
  Recognized Collect(Work work) {
    Recognized result;
    const auto append = [&](std::span<const TimedText> words, std::vector<RecognizedWord>& to) {
      for (const auto& [text, begin, end, confidence] : words)
        to.push_back({text, begin, end, confidence, utterances_ended});
    };
    work([&](std::span<const TimedText> words, bool ends_utterance) {
      append(words, result.final_words);
      if (ends_utterance) ++utterances_ended;
    });
    append(stream.Unsettled(), result.partial_words);
    result.utterances_ended = utterances_ended;
    return result;
  }

  template <class Sample>
  Recognized Push(const Sample* samples, std::size_t count, float scale) {
    constexpr float kLoudest = 1e6F;  // A frame's energy stays far from overflowing.
    const BorrowedThread thread;
    if (samples == nullptr && count > 0) Fail("the samples are a null pointer");
    const std::span<const Sample> given(samples, count);
    if (!std::ranges::all_of(given, [&](float sample) { return std::abs(sample) <= kLoudest; }))
      Fail("the samples hold NaN, infinity or huge values");
    std::vector<float> scaled(count);
    std::ranges::transform(given, scaled.begin(), [&](float sample) { return scale * sample; });
    return Collect([&](const WordStream::Receiver& receive) { stream.Push(scaled, receive); });
  }
};

Recognizer::Recognizer(const RecognizerModel& model, int sample_rate) {
  const BorrowedThread thread;
  recording_ = std::make_unique<Recording>(model.shared_, sample_rate);
  recording_->stream.Start(sample_rate);
}

Recognizer::Recognizer(Recognizer&& other) noexcept = default;
Recognizer& Recognizer::operator=(Recognizer&& other) noexcept = default;
Recognizer::~Recognizer() = default;

Recognizer::Recording& Recognizer::Current() {
  if (!recording_) Fail("the recognizer has been moved from");
  return *recording_;
}

Recognized Recognizer::Push(const std::int16_t* samples, std::size_t count) {
  return Current().Push(samples, count, 1);
}
Recognized Recognizer::Push(const float* samples, std::size_t count) {
  return Current().Push(samples, count, 32768);
}

Recognized Recognizer::Finish() {
  const BorrowedThread thread;
  Recording& recording = Current();
  Recognized result =
      recording.Collect([&](const WordStream::Receiver& receive) { recording.stream.Finish(receive); });
  recording.stream.Start(recording.sample_rate);
  recording.utterances_ended = 0;
  return result;
}

}  // namespace senone
