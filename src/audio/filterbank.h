#pragma once

#include <span>
#include <vector>

#include "base/host_matrix.h"

namespace senone {

struct FilterbankOptions {
  int num_bins = 23;
  float low_freq = 20;  // Hz.
  float high_freq = 0;  // Hz; from 0 down, an offset from half the sample rate.
  float dither = 1;     // The standard deviation of noise that is added to the samples.
};

// Log mel energies of 25 ms frames, 10 ms apart, as Kaldi's compute-fbank-feats defines them.
class Filterbank {
 public:
  Filterbank(int sample_rate, const FilterbankOptions& options);

  // A row for each whole frame. The dither is seeded: the same samples give the same features.
  HostMatrix Compute(std::span<const float> samples) const;

 private:
  struct Triangle {
    int first = 0;  // The Fourier bin of the first weight.
    std::vector<double> weights;
  };

  int shift_, fft_size_;
  float dither_;
  std::vector<double> window_;
  std::vector<Triangle> triangles_;
};

}  // namespace senone
