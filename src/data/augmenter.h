// Draws a Distortion for each use of an utterance.
#pragma once

#include <span>
#include <vector>

#include "base/random.h"
#include "cumatrix/cu_matrix.h"
#include "cumatrix/utterance_ref.h"

namespace senone {

// Each is a multiple of the usual amount; 0 turns it off.
struct AugmentOptions {
  float tempo = 1, warp = 1, channel = 1, noise = 1, masks = 1;

  bool operator==(const AugmentOptions&) const = default;
};

// What is known of features that are log mel energies. Others get only tempo and masks.
struct Acoustics {
  std::vector<float>
      band_weights;  // They undo the pre-emphasis, so that sums over the bands are a waveform's power.
  float bands_in_1127_mels = 1;
  HostMatrix white_noise;
  std::vector<HostMatrix> recorded_noises = {};

  // The logarithm of the mean power of a frame.
  float LevelOf(const HostMatrix& features) const;
};

class Augmenter {
 public:
  struct Source {
    int frames;
    int fewest_frames;  // That its transcript needs.
    float level;        // Acoustics::LevelOf.
  };
  struct Draw {
    Distortion distortion;
    int frames;
  };

  // `acoustics` may be null.
  Augmenter(Device& device, const AugmentOptions& options, int bands, const Acoustics* acoustics);

  // `harshness`, from 0 to 1, scales the channel, the noise and the masks. A flat start finds no alignments
  // through them.
  Draw operator()(const Source& source, float harshness, Random& random) const;

 private:
  struct Noise {
    std::size_t first_value;
    int frames;
    std::vector<float> powers;  // The weighted mean of each band.
  };

  void AddNoise(float speech_level, Distortion& distortion, Random& random) const;

  AugmentOptions options_;
  int bands_;
  std::vector<Noise> noises_;  // White noise comes first. Empty if the features are not log mel energies.
  DeviceMemory memory_;
  const float* noise_frames_ = nullptr;
};

}  // namespace senone
