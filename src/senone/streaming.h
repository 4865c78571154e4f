// Senone's public interface: an acoustic model that scores frames as they arrive. It needs C++17.
// Faults are thrown as std::runtime_error, with a message that names the file, component or option.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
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

}  // namespace senone
