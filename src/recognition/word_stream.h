// From samples to words as they arrive: features, the network, the search and the ends of utterances.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "recognition/speech_model.h"
#include "search/decoder.h"

namespace senone {

struct TranscriberOptions {
  SpeechModelOptions model;
  DecoderOptions decoder;  // With neither a language model nor phrases, the run's n-gram is taken.
  float pause = 0.8F;      // So many seconds without a word end an utterance. With 0, nothing does.
};

// All that streams share.
class Transcriber {
 public:
  Transcriber(const std::string& directory, const TranscriberOptions& options);

 private:
  friend class WordStream;

  SpeechModel model_;
  Decoder decoder_;
  int pause_rows_;
};

// One recording after another, each in constant memory. Its words, with their times and confidences, are
// exactly the same however its samples are cut into pushes.
class WordStream {
 public:
  // Gets words that can no longer change. Only an utterance that has had words ends, perhaps with no more.
  using Receiver = std::function<void(std::span<const TimedText> words, bool ends_utterance)>;

  // The transcriber must outlive it.
  explicit WordStream(const Transcriber& transcriber);

  // For each recording, once the one before has been finished. Times count from here.
  void Start(int sample_rate);

  void Push(std::span<const float> samples, const Receiver& receive);  // On the 16-bit scale.
  void Finish(const Receiver& receive);

  // The best guess at what follows the words that were received.
  std::vector<TimedText> Unsettled() const;

  double Seconds() const { return static_cast<double>(num_samples_) / sample_rate_; }

 private:
  void ScoreWholeChunks(const Receiver& receive);
  void Advance(const HostMatrix& scores, const Receiver& receive);
  void TakeSettled();
  bool HasPaused() const;
  void EndUtterance(const Receiver& receive);
  std::vector<TimedText> InSeconds(std::span<const TimedWord> words) const;

  const SpeechModel& model_;
  const Decoder& decoder_;
  int pause_rows_;

  int sample_rate_ = 1;
  std::int64_t num_samples_ = 0;
  std::unique_ptr<FeatureStream> features_;
  HostMatrix frames_;  // Less than a chunk, between pushes.
  PieceState network_state_;
  Search search_;

  // Of the utterance in hand.
  std::int64_t first_row_ = 0;
  std::vector<TimedWord> settled_;     // Those that have not been handed over.
  std::optional<int> end_of_settled_;  // Of all that have settled.
};

}  // namespace senone
