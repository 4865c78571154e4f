#include "audio/filterbank.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <kissfft/kissfft.hh>
#include <limits>
#include <numbers>
#include <numeric>

#include "base/log.h"
#include "base/random.h"

namespace senone {
namespace {

constexpr double kPreemphasis = 0.97;
constexpr double kEnergyFloor = std::numeric_limits<float>::epsilon();

double Mel(double hertz) { return 1127 * std::log1p(hertz / 700); }

// A Hann window to the power of 0.85.
std::vector<double> PoveyWindow(int length) {
  std::vector<double> window(length);
  for (int i = 0; i < length; ++i) window[i] = std::pow(std::sin(std::numbers::pi * i / (length - 1)), 1.7);
  return window;
}

std::vector<double> Dithered(std::span<const float> samples, double deviation) {
  std::vector<double> signal(samples.begin(), samples.end());
  Random random(samples.size());
  std::normal_distribution<double> normal;
  if (deviation > 0) {
    for (double& sample : signal) sample += deviation * normal(random);
  }
  return signal;
}

}  // namespace

Filterbank::Filterbank(int sample_rate, const FilterbankOptions& options)
    : shift_(sample_rate / 100),
      fft_size_(static_cast<int>(std::bit_ceil(static_cast<unsigned>(sample_rate / 40)))),
      dither_(options.dither),
      window_(PoveyWindow(sample_rate / 40)),
      triangles_(options.num_bins) {
  const double nyquist = sample_rate / 2.0;
  const double low = options.low_freq, high = options.high_freq + (options.high_freq > 0 ? 0 : nyquist);
  if (low >= high || high > nyquist)
    Fail("--low-freq and --high-freq give {} to {} Hz, which is no band below {} Hz", low, high, nyquist);

  const double spacing = (Mel(high) - Mel(low)) / (options.num_bins + 1);
  double centre = Mel(low);
  for (Triangle& triangle : triangles_) {
    centre += spacing;
    for (int k = 0; k < fft_size_ / 2; ++k) {
      const double weight = 1 - std::abs(Mel(2 * nyquist * k / fft_size_) - centre) / spacing;
      if (weight <= 0) continue;
      if (triangle.weights.empty()) triangle.first = k;
      triangle.weights.push_back(weight);
    }
    if (triangle.weights.empty())
      Fail("--num-mel-bins={} is too many: a band would be empty", options.num_bins);
  }
}

HostMatrix Filterbank::Compute(std::span<const float> samples) const {
  const std::vector<double> signal = Dithered(samples, dither_);
  const std::size_t length = window_.size();
  const int frames = signal.size() < length ? 0 : static_cast<int>(1 + (signal.size() - length) / shift_);
  HostMatrix features = HostMatrix::Zeros(frames, static_cast<int>(triangles_.size()));

  const kissfft<double> fft(fft_size_ / 2, /*inverse=*/false);
  std::vector<double> frame(fft_size_);
  std::vector<std::complex<double>> spectrum(fft_size_ / 2);
  for (int t = 0; t < frames; ++t) {
    const auto x = std::span(signal).subspan(static_cast<std::size_t>(t) * shift_, length);
    const double mean = std::reduce(x.begin(), x.end()) / static_cast<double>(length);
    // The window is 0 at the first sample, which has no predecessor.
    for (std::size_t i = 1; i < length; ++i)
      frame[i] = window_[i] * (x[i] - mean - kPreemphasis * (x[i - 1] - mean));
    fft.transform_real(frame.data(), spectrum.data());
    spectrum[0].imag(0);  // The bin at half the sample rate is packed here.
    for (int bin = 0; bin < features.cols; ++bin) {
      double energy = 0;
      int k = triangles_[bin].first;
      for (const double weight : triangles_[bin].weights) energy += weight * std::norm(spectrum[k++]);
      features(t, bin) = static_cast<float>(std::log(std::max(energy, kEnergyFloor)));
    }
  }
  return features;
}

}  // namespace senone
