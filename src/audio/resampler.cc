#include "audio/resampler.h"

#include <soxr.h>

#include <algorithm>
#include <mutex>

#include "audio/filterbank.h"
#include "base/log.h"

namespace senone {

Resampler::Resampler(int from_rate, int to_rate) : converter_(nullptr, soxr_delete) {
  CheckSampleRate(from_rate);
  CheckSampleRate(to_rate);
  if (from_rate == to_rate) return;
  // The default passband ends at 91% of the lower Nyquist frequency, which would weaken the top mel band.
  soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
  quality.passband_end = 0.97;
  static std::mutex design_mutex;  // libsoxr designs its filters with tables that all converters share.
  const std::scoped_lock lock(design_mutex);
  soxr_error_t error = nullptr;
  converter_.reset(soxr_create(from_rate, to_rate, /*num_channels=*/1, &error, nullptr, &quality, nullptr));
  if (error != nullptr) Fail("cannot resample from {} to {} Hz: {}", from_rate, to_rate, error);
}

std::span<const float> Resampler::Push(std::span<const float> samples) {
  return converter_ && !samples.empty() ? Convert(samples.data(), samples.size()) : samples;
}

std::span<const float> Resampler::Finish() {
  return converter_ ? Convert(nullptr, 0) : std::span<const float>();
}

// Null samples tell libsoxr of the end.
std::span<const float> Resampler::Convert(const float* samples, std::size_t count) {
  constexpr std::size_t kRoom = 1 << 12;
  std::size_t size = 0;
  for (std::size_t done = 0, made = kRoom; done < count || made == kRoom; size += made) {
    ready_.resize(std::max(ready_.size(), size + kRoom));
    std::size_t taken = 0;
    const soxr_error_t error = soxr_process(converter_.get(), samples ? samples + done : nullptr,
                                            count - done, &taken, &ready_[size], kRoom, &made);
    if (error != nullptr) Fail("cannot resample: {}", error);
    done += taken;
  }
  return std::span(ready_).first(size);
}

}  // namespace senone
