#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/host_matrix.h"

struct kiss_fftr_state;

namespace senone {

constexpr int kLowestSampleRate = 1000, kHighestSampleRate = 768000;
void CheckSampleRate(int rate);

struct FilterbankOptions {
  static constexpr int kMostBins = 4096;

  int num_bins = 23;
  float low_freq = 20;  // Hz.
  float high_freq = 0;  // Hz; from 0 down, an offset from half the sample rate.
  float dither = 1;     // The standard deviation of noise that is added to the samples.

  bool operator==(const FilterbankOptions&) const = default;
};

// Log mel energies of 25 ms frames, 10 ms apart, as Kaldi's compute-fbank-feats defines them. Samples are on
// the 16-bit scale. The dither depends only on a sample's number, so the same samples give the same features.
class Filterbank {
 public:
  Filterbank(int sample_rate, const FilterbankOptions& options);

  int Dim() const { return static_cast<int>(triangles_.size()); }
  int FrameLength() const { return static_cast<int>(window_.size()); }  // In samples, as is the shift.
  int FrameShift() const { return shift_; }
  std::vector<float> CentreFrequencies() const;  // Of each band, in Hz.

  HostMatrix Compute(std::span<const float> samples) const;  // A row for each whole frame.

 private:
  friend class FilterbankStream;

  struct Triangle {
    float centre = 0;            // Hz.
    int first = 0;               // The Fourier bin of the first weight.
    std::vector<float> weights;  // Padded with zeros to whole vectors.
  };

  int shift_, fft_size_;
  float dither_;
  std::vector<float> window_;
  std::vector<Triangle> triangles_;
};

// The same for a signal that comes in pieces. However it is cut, the frames are exactly those of Compute.
class FilterbankStream {
 public:
  explicit FilterbankStream(Filterbank filterbank);

  // Appends the frames that these samples complete to `frames`, which may be empty.
  void Push(std::span<const float> samples, HostMatrix& frames);

 private:
  void AppendDithered(std::span<const float> samples);
  void ComputeFrame(std::span<const float> samples, std::span<float> bands);

  Filterbank bank_;
  std::unique_ptr<kiss_fftr_state, void (*)(void*)> fft_;
  std::uint32_t next_sample_ = 0;  // Modulo 2^32.
  std::vector<float> waiting_;     // Dithered samples, from the start of the next frame.
  std::vector<float> windowed_, spectrum_, power_;
};

}  // namespace senone
