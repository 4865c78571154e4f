#pragma once

#include <memory>
#include <span>
#include <vector>

struct soxr;

namespace senone {

// Changes the sample rate of one channel that comes in pieces. The result does not depend on how it is cut,
// and is not shifted in time. Between equal rates, the samples pass through.
class Resampler {
 public:
  Resampler(int from_rate, int to_rate);

  // The samples that are ready, which lag behind the input. Valid until the next call.
  std::span<const float> Push(std::span<const float> samples);
  std::span<const float> Finish();  // The rest, once the signal has ended.

 private:
  std::span<const float> Convert(const float* samples, std::size_t count);

  std::unique_ptr<soxr, void (*)(soxr*)> converter_;
  std::vector<float> ready_;
};

}  // namespace senone
