// How a batch of whole utterances with transcripts is described in device memory: one for each stream.
#pragma once

#include <array>
#include <cstdint>

namespace senone {

// A random change to an utterance's features; ops/augment_ops.h has the formulas. The default changes
// nothing.
struct Distortion {
  struct Bands {
    int first = 0, end = 0;
  };
  using Curve = std::array<float, 4>;  // Over the bands, as coefficients of Legendre's polynomials.

  float first_time = 0, tempo = 1;  // Frame t is taken from the time first_time + t * tempo.
  float warp = 0;                   // The logarithm of the factor by which frequencies are read higher.
  Curve channel = {};               // Added to the log energies. Its constant term is the gain.
  const float* noise = nullptr;     // Frames of log energies, which repeat. May be absent.
  int noise_frames = 0, first_noise_frame = 0;
  Curve noise_channel = {};
  std::array<Bands, 2> masked_bands = {};
  std::uint32_t mask_key = 0;
  float time_mask_share = 0;  // Of the stretches of time that may have a mask.
};

// The default is a stream of padding.
struct UtteranceRef {
  const float* features = nullptr;
  const std::int32_t* graph = nullptr;  // Its transcript's; see graph_view.h.
  int stored_frames = 0;
  int frames = 0;  // After the distortion.
  int graph_states = 0;
  int number = 0;  // Among the corpus's utterances.
  float weight = 0;
  Distortion distortion = {};
};

}  // namespace senone
