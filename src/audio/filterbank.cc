#include "audio/filterbank.h"

#include <kissfft/kiss_fftr.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <new>
#include <numbers>
#include <utility>

#include "base/log.h"
#include "io/size_limits.h"

namespace senone {
namespace {

constexpr float kPreemphasis = 0.97F;
constexpr float kEnergyFloor = std::numeric_limits<float>::epsilon();
constexpr std::size_t kSumLanes = 4;

double Mel(double hertz) { return 1127 * std::log1p(hertz / 700); }
double Hertz(double mel) { return 700 * std::expm1(mel / 1127); }

// A Hann window to the power of 0.85.
std::vector<float> PoveyWindow(int length) {
  std::vector<float> window(length);
  for (int i = 0; i < length; ++i)
    window[i] = static_cast<float>(std::pow(std::sin(std::numbers::pi * i / (length - 1)), 1.7));
  return window;
}

// White noise of mean 0 and deviation 1, which is nearly normal: the sum of the four bytes of a hash. The
// hash is MurmurHash3's finaliser.
float NoiseAt(std::uint32_t sample) {
  constexpr float kMean = 4 * 127.5F, kDeviation = 147.8F;  // sqrt(4 * (256^2 - 1) / 12)
  std::uint32_t hash = sample + 0x9e3779b9U;
  hash = (hash ^ (hash >> 16)) * 0x85ebca6bU;
  hash = (hash ^ (hash >> 13)) * 0xc2b2ae35U;
  hash ^= hash >> 16;
  const std::uint32_t pairs = (hash & 0x00ff00ffU) + ((hash >> 8) & 0x00ff00ffU);
  return (static_cast<float>(static_cast<int>((pairs & 0xffffU) + (pairs >> 16))) - kMean) * (1 / kDeviation);
}

// term(0) + ... + term(count - 1), as several running sums, so that the compiler may keep them in a vector.
template <std::size_t kLanes, class Term>
float SumInLanes(std::size_t count, Term term) {
  std::array<float, kLanes> sums{};
  std::size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
#pragma GCC unroll 1
    for (std::size_t lane = 0; lane < kLanes; ++lane) sums[lane] += term(i + lane);
  }
  float sum = 0;
  for (const float part : sums) sum += part;
  for (; i < count; ++i) sum += term(i);
  return sum;
}

void CheckFilterbankOptions(int sample_rate, const FilterbankOptions& options) {
  constexpr float kMostDither = 32768;
  CheckSampleRate(sample_rate);
  if (options.num_bins < 1 || options.num_bins > FilterbankOptions::kMostBins)
    Fail("--num-mel-bins={} is not between 1 and {}", options.num_bins, FilterbankOptions::kMostBins);
  const bool is_deviation = options.dither >= 0 && options.dither <= kMostDither;
  if (!is_deviation) Fail("--dither={} is not between 0 and {}", options.dither, kMostDither);
}

}  // namespace

void CheckSampleRate(int rate) {
  if (rate < kLowestSampleRate || rate > kHighestSampleRate)
    Fail("the sample rate, {} Hz, is not between {} and {}", rate, kLowestSampleRate, kHighestSampleRate);
}

Filterbank::Filterbank(int sample_rate, const FilterbankOptions& options)
    : shift_(sample_rate / 100), dither_(options.dither) {
  CheckFilterbankOptions(sample_rate, options);
  window_ = PoveyWindow(sample_rate / 40);
  fft_size_ = static_cast<int>(std::bit_ceil(window_.size()));
  const double nyquist = sample_rate / 2.0;
  const double low = options.low_freq, high = options.high_freq + (options.high_freq > 0 ? 0 : nyquist);
  const bool is_band = low >= 0 && low < high && high <= nyquist;
  if (!is_band)
    Fail("--low-freq and --high-freq give {} to {} Hz, which is no band below {} Hz", low, high, nyquist);

  std::vector<double> mels(fft_size_ / 2);
  for (int k = 0; k < fft_size_ / 2; ++k) mels[k] = Mel(2 * nyquist * k / fft_size_);
  const double spacing = (Mel(high) - Mel(low)) / (options.num_bins + 1);
  double centre = Mel(low);
  triangles_.resize(options.num_bins);
  for (Triangle& triangle : triangles_) {
    centre += spacing;
    triangle.centre = static_cast<float>(Hertz(centre));
    for (int k = 0; k < fft_size_ / 2; ++k) {
      const double weight = 1 - std::abs(mels[k] - centre) / spacing;
      if (weight <= 0) continue;
      if (triangle.weights.empty()) triangle.first = k;
      triangle.weights.push_back(static_cast<float>(weight));
    }
    if (triangle.weights.empty())
      Fail("--num-mel-bins={} is too many: a band would be empty", options.num_bins);
    triangle.weights.resize((triangle.weights.size() + kSumLanes - 1) / kSumLanes * kSumLanes);
  }
}

std::vector<float> Filterbank::CentreFrequencies() const {
  std::vector<float> centres(triangles_.size());
  std::ranges::transform(triangles_, centres.begin(), &Triangle::centre);
  return centres;
}

HostMatrix Filterbank::Compute(std::span<const float> samples) const {
  HostMatrix frames;
  FilterbankStream(*this).Push(samples, frames);
  return frames;
}

FilterbankStream::FilterbankStream(Filterbank filterbank)
    : bank_(std::move(filterbank)),
      fft_(kiss_fftr_alloc(bank_.fft_size_, /*inverse_fft=*/0, nullptr, nullptr), std::free),
      windowed_(bank_.fft_size_),
      spectrum_(bank_.fft_size_ + 2),
      power_(bank_.fft_size_ / 2 + kSumLanes) {
  if (!fft_) throw std::bad_alloc();
}

void FilterbankStream::Push(std::span<const float> samples, HostMatrix& frames) {
  constexpr std::size_t kPiece = 1 << 12;  // It stays in the cache.
  const std::size_t length = bank_.FrameLength();
  frames.cols = bank_.Dim();
  for (std::size_t done = 0; done < samples.size(); done += kPiece) {
    AppendDithered(samples.subspan(done, std::min(kPiece, samples.size() - done)));
    std::size_t start = 0;
    for (; start + length <= waiting_.size(); start += bank_.shift_) {
      CheckMatrixSize(frames.rows + 1, frames.cols);
      frames.values.resize(frames.values.size() + frames.cols);
      ComputeFrame(std::span(waiting_).subspan(start, length), frames.Row(frames.rows++));
    }
    waiting_.erase(waiting_.begin(), waiting_.begin() + start);
  }
}

void FilterbankStream::AppendDithered(std::span<const float> samples) {
  waiting_.insert(waiting_.end(), samples.begin(), samples.end());
  const float deviation = bank_.dither_;
  if (deviation == 0) return;
  std::uint32_t number = next_sample_;
  for (float& sample : std::span(waiting_).last(samples.size())) sample += deviation * NoiseAt(number++);
  next_sample_ = number;
}

void FilterbankStream::ComputeFrame(std::span<const float> samples, std::span<float> bands) {
  const std::size_t length = samples.size();
  const float* const x = samples.data();
  const float mean =
      SumInLanes<4 * kSumLanes>(length, [x](std::size_t i) { return x[i]; }) / static_cast<float>(length);
  // The window is 0 at the first sample, which has no predecessor.
  for (std::size_t i = 1; i < length; ++i)
    windowed_[i] = bank_.window_[i] * (x[i] - mean - kPreemphasis * (x[i - 1] - mean));

  kiss_fftr(fft_.get(), windowed_.data(), reinterpret_cast<kiss_fft_cpx*>(spectrum_.data()));
  for (std::size_t k = 0; k < windowed_.size() / 2; ++k)
    power_[k] = spectrum_[2 * k] * spectrum_[2 * k] + spectrum_[2 * k + 1] * spectrum_[2 * k + 1];

  for (std::size_t band = 0; band < bands.size(); ++band) {
    const Filterbank::Triangle& triangle = bank_.triangles_[band];
    const float *weights = triangle.weights.data(), *power = &power_[triangle.first];
    bands[band] =
        SumInLanes<kSumLanes>(triangle.weights.size(), [=](std::size_t k) { return weights[k] * power[k]; });
  }
  for (float& energy : bands) energy = std::log(std::max(energy, kEnergyFloor));
}

}  // namespace senone
