// Senone's public interface: a Recognizer, which turns samples into words as they arrive, and a Stream, which
// scores frames for a decoder of the caller's. It needs C++17.
// Faults are thrown as std::runtime_error, with a message that names the file, component or option.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace senone {

struct StreamingOptions {
  enum class Scores : std::uint8_t {
    kPosteriors,     // The model's outputs as they are.
    kLogPosteriors,  // log(y + 1e-20).
    kLogLikelihoods  // That, less prior_scale times the log-priors.
  };
  enum class Precision : std::uint8_t { kFp32, kBf16, kInt8 };

  Scores scores = Scores::kPosteriors;
  Precision precision = Precision::kFp32;

  // Files. A directory of nnet-train's supplies those that are not named. Only kLogLikelihoods reads counts.
  std::string feature_transform;
  std::string class_frame_counts;
  float prior_scale = 1;

  // Only for layers that run backward in time, as in a BLSTM. They take `chunk_frames` frames at a time, and
  // see `look_ahead_frames` more.
  int chunk_frames = 40;
  int look_ahead_frames = 20;

  // How many calls may compute at once, each on its caller's thread; more wait. 0 for one on each core.
  int max_threads = 0;
};

class Stream;

// A loaded model. Any number of threads may use it at once, and its copies share the weights.
class __attribute__((visibility("default"))) StreamingModel {
 public:
  // `path` is a model file, or a directory of nnet-train's.
  explicit StreamingModel(const std::string& path, const StreamingOptions& options = {});
  StreamingModel(const StreamingModel&) = default;  // Also for moves, so that no model is ever empty.
  StreamingModel& operator=(const StreamingModel&) = default;

  int InputDim() const;
  int OutputDim() const;

  // A frame's scores are ready, at the latest, when so many frames after it have been pushed.
  std::int64_t Delay() const;

 private:
  friend class Stream;
  class Engines;

  std::shared_ptr<Engines> engines_;
};

// One utterance at a time. It keeps its model alive, and holds only its own context and recurrent state.
// One thread uses it at a time, but not always the same one.
class __attribute__((visibility("default"))) Stream {
 public:
  explicit Stream(const StreamingModel& model);
  Stream(Stream&& other) noexcept;
  Stream& operator=(Stream&& other) noexcept;
  ~Stream();

  // Takes whole frames of InputDim() values each, one after another. Returns the scores of the next frames
  // that are ready, OutputDim() for each. Features that are refused leave the stream as it was.
  std::vector<float> Push(const float* values, std::size_t num_values);
  std::vector<float> Push(const std::vector<float>& values) { return Push(values.data(), values.size()); }

  // Ends the utterance, and returns the rest of its scores. The next Push starts another.
  std::vector<float> Finish();

 private:
  struct Utterance;

  Utterance& Current();

  std::unique_ptr<Utterance> utterance_;
};

struct RecognizerOptions {
  // Files. With neither of the first two, the run's n-gram of its training transcripts is taken.
  std::string lm;       // An ARPA file, or sentences to estimate a trigram from.
  std::string phrases;  // Each utterance is one of its lines, or nothing.
  std::string lexicon;  // Words that are added to the run's, or replace them.

  float pause_seconds = 0.8F;  // So long without a word ends an utterance. With 0, only Finish does.
  std::optional<float> beam, acoustic_scale, word_penalty;  // By default, those of senone-recognize.

  StreamingOptions::Precision precision = StreamingOptions::Precision::kFp32;
  int max_threads = 0;  // As in StreamingOptions.
};

struct RecognizedWord {
  std::string text;
  double start = 0, end = 0;   // Seconds from the recording's start.
  float confidence = 0;        // From 0 to 1.
  std::int64_t utterance = 0;  // Counted from 0 in each recording.
};

struct Recognized {
  std::vector<RecognizedWord> final_words;    // They follow those of earlier calls, and will not change.
  std::vector<RecognizedWord> partial_words;  // The best guess at what follows. It replaces the last guess.
  std::int64_t utterances_ended = 0;          // So far in this recording.
};

class Recognizer;

// A run that was trained on audio and transcripts, with the words to recognise. Any number of threads may use
// it at once, and its copies share everything.
class __attribute__((visibility("default"))) RecognizerModel {
 public:
  explicit RecognizerModel(const std::string& directory, const RecognizerOptions& options = {});
  RecognizerModel(const RecognizerModel&) = default;  // Also for moves, so that no model is ever empty.
  RecognizerModel& operator=(const RecognizerModel&) = default;

 private:
  friend class Recognizer;
  class Shared;

  std::shared_ptr<const Shared> shared_;
};

// One channel of one recording at a time, at any sample rate. However the samples are cut into pushes, the
// final words are the same. It keeps its model alive. One thread uses it at a time.
class __attribute__((visibility("default"))) Recognizer {
 public:
  Recognizer(const RecognizerModel& model, int sample_rate);
  Recognizer(Recognizer&& other) noexcept;
  Recognizer& operator=(Recognizer&& other) noexcept;
  ~Recognizer();

  // Floats go from -1 to 1. Samples that are refused leave the recognizer as it was.
  Recognized Push(const std::int16_t* samples, std::size_t count);
  Recognized Push(const float* samples, std::size_t count);

  // Ends the recording, and returns the rest of its words as final. The next Push starts another.
  Recognized Finish();

 private:
  struct Recording;

  Recording& Current();

  std::unique_ptr<Recording> recording_;
};

}  // namespace senone
