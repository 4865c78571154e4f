// Operations that turn a batch's utterances into frames, distorted on the way. Everything is done
// to log mel energies, so the corpus stays on the device as it is.
#pragma once

#include "cumatrix/batch.h"
#include "cumatrix/matrix_view.h"
#include "cumatrix/utterance_ref.h"

namespace senone {

// Writes a FrameRef for each row, and a copy of the step that has these rows. It is element-wise, on one
// column.
struct LayOutUtterances {
  const StepValues* step;
  BatchShape shape;
  MatrixView<const float> frames;  // As DistortFrames writes them.
  FrameRef* rows;
  StepValues* derived;

  NNET_INLINE void operator()(int r, int /*c*/) const {
    const int t = r / shape.streams, stream = r % shape.streams;
    const UtteranceRef& utterance = step->utterances[stream];
    rows[r] = t < utterance.frames ? FrameRef{.features = &frames(stream * shape.steps + t, 0),
                                              .position = {t, utterance.frames - 1 - t},
                                              .weight = utterance.weight}
                                   : FrameRef{};
    if (r > 0) return;
    *derived = *step;
    derived->rows = rows;
  }
};

// Row stream * steps + t is frame t of that stream. With x the stored features, read between frames and bands
// by linear interpolation, band c is
//   ln(exp(x(time, c + shift) + channel(c)) + exp(noise(t, c) + noise_channel(c))),
// or the band's mean under a mask. Multiplying frequencies by e^warp moves a mel band by about
// shift = warp * k * (1 - exp(-c / k)), where k bands make 1127 mels.
struct DistortFrames {
  static constexpr int kStretch = 50, kLongestMask = 20;  // In frames. A stretch has at most one mask.

  const StepValues* step;
  int steps;
  float bands_in_1127_mels;
  const float* means;
  MatrixView<float> out;
  const UtteranceRef* utterances = nullptr;  // Set by Prepare.

  NNET_INLINE void Prepare() { utterances = step->utterances; }

  // A row operation, as most of the work is the same for all bands of a frame.
  template <class Team>
  NNET_INLINE void operator()(const Team& team, int r) const {
    const UtteranceRef& utterance = utterances[r / steps];
    const int t = r % steps, bands = out.cols;
    if (t >= utterance.frames) return;
    const Distortion d = utterance.distortion;
    float* const row = &out(r, 0);
    if (IsMasked(d, t)) return team.ForEach(bands, [&](int c) { row[c] = means[c]; });

    const float time = Clamp(d.first_time + static_cast<float>(t) * d.tempo, 0.0F,
                             static_cast<float>(utterance.stored_frames - 1));
    const int earlier = static_cast<int>(time);
    const float lateness = time - static_cast<float>(earlier), k = bands_in_1127_mels;
    const float* const before = utterance.features + std::ptrdiff_t{earlier} * bands;
    const float* const after = lateness > 0 ? before + bands : before;
    const float per_band = 2 / static_cast<float>(bands);
    team.ForEach(bands, [&](int c) {
      const auto band = static_cast<float>(c);
      const float place =
          Clamp(band + d.warp * k * (1 - Exp(-band / k)), 0.0F, static_cast<float>(bands - 1));
      const int low = static_cast<int>(place), high = low + 1 < bands ? low + 1 : low;
      const float height = place - static_cast<float>(low);
      row[c] = Mix(Mix(before[low], before[high], height), Mix(after[low], after[high], height), lateness) +
               ValueOf(d.channel, (band + 0.5F) * per_band - 1);
    });
    if (d.noise != nullptr) {
      const float* const noise = d.noise + std::ptrdiff_t{(d.first_noise_frame + t) % d.noise_frames} * bands;
      team.ForEach(bands, [&](int c) {
        row[c] = LogOfSum(row[c],
                          noise[c] + ValueOf(d.noise_channel, (static_cast<float>(c) + 0.5F) * per_band - 1));
      });
    }
    team.ForEach(bands, [&](int c) {
      const bool masked = ((c >= d.masked_bands[0].first) & (c < d.masked_bands[0].end)) |
                          ((c >= d.masked_bands[1].first) & (c < d.masked_bands[1].end));
      const float mean = means[c], value = row[c];
      row[c] = masked ? mean : value;
    });
  }

  // For u from -1 to 1.
  NNET_INLINE static float ValueOf(const Distortion::Curve& curve, float u) {
    return curve[0] + curve[1] * u + curve[2] * (1.5F * u * u - 0.5F) + curve[3] * u * (2.5F * u * u - 1.5F);
  }

  NNET_INLINE static float Mix(float a, float b, float share_of_b) { return a + share_of_b * (b - a); }

  NNET_INLINE static bool IsMasked(const Distortion& d, int t) {
    const std::uint32_t bits = Hash(d.mask_key, t / kStretch);
    const int length = static_cast<int>((bits >> 10) % (kLongestMask + 1));
    const int first = static_cast<int>((bits >> 20) % (kStretch - length + 1)), at = t % kStretch;
    return static_cast<float>(bits & 1023) < 1024 * d.time_mask_share && at >= first && at < first + length;
  }
};

}  // namespace senone
