#include "data/augmenter.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cumatrix/ops/augment_ops.h"

namespace senone {
namespace {

constexpr float kNepersPerDecibel = 0.230258509F;  // Of power.

float Between(float low, float high, Random& random) {
  return low + (high - low) * static_cast<float>(random() >> 40) * 0x1p-24F;
}
float Around0(float limit, Random& random) { return Between(-limit, limit, random); }
bool Happens(float probability, Random& random) { return Between(0, 1, random) < probability; }
int Below(int end, Random& random) { return static_cast<int>(random() % static_cast<std::uint64_t>(end)); }

std::vector<float> WeightedPowers(const HostMatrix& features, std::span<const float> weights) {
  std::vector<float> powers(features.cols);
  for (int t = 0; t < features.rows; ++t) {
    std::ranges::transform(powers, features.Row(t), powers.begin(),
                           [](float sum, float x) { return sum + Exp(x); });
  }
  for (int c = 0; c < features.cols; ++c) powers[c] *= weights[c] / static_cast<float>(features.rows);
  return powers;
}

}  // namespace

float Acoustics::LevelOf(const HostMatrix& features) const {
  const std::vector<float> powers = WeightedPowers(features, band_weights);
  return std::log(std::accumulate(powers.begin(), powers.end(), 0.0F));
}

Augmenter::Augmenter(Device& device, const AugmentOptions& options, int bands, const Acoustics* acoustics)
    : options_(options), bands_(bands), memory_(device) {
  if (acoustics == nullptr) return;
  std::vector<float> values;
  const auto keep = [&](const HostMatrix& noise) {
    noises_.push_back({values.size(), noise.rows, WeightedPowers(noise, acoustics->band_weights)});
    values.insert(values.end(), noise.values.begin(), noise.values.end());
  };
  keep(acoustics->white_noise);
  std::ranges::for_each(acoustics->recorded_noises, keep);
  noise_frames_ = memory_.Upload(values);
}

Augmenter::Draw Augmenter::operator()(const Source& source, float harshness, Random& random) const {
  constexpr float kTempo = 0.2F, kWarp = 0.15F, kGainDecibels = 15, kChannelDecibels = 6;
  constexpr float kUninterpolatedShare = 0.2F, kNoisyShare = 0.5F, kMaskedBandShare = 0.25F,
                  kMaskedStretchShare = 0.7F;
  Distortion d;
  // Interpolation smooths the features, so some are left as they will be in use. Starting up to two frames
  // late shows a stride each of its phases.
  const bool interpolates = !Happens(kUninterpolatedShare, random);
  const auto spare = static_cast<float>(source.frames - source.fewest_frames);
  d.first_time = std::min(Between(0, options_.tempo > 0 ? 3 : 0, random), spare);
  if (!interpolates) d.first_time = std::floor(d.first_time);
  const float span = static_cast<float>(source.frames - 1) - d.first_time;
  if (interpolates) d.tempo = std::exp(Around0(kTempo * options_.tempo, random));
  const int frames = std::max(1 + static_cast<int>(span / d.tempo), source.fewest_frames);
  if (frames > 1) d.tempo = std::min(d.tempo, span / static_cast<float>(frames - 1));

  if (!noises_.empty()) {
    if (interpolates) d.warp = Around0(kWarp * options_.warp, random);
    for (float& term : d.channel)
      term = Around0(kChannelDecibels * kNepersPerDecibel * options_.channel * harshness, random);
    d.channel[0] *= kGainDecibels / kChannelDecibels;
    if (Happens(kNoisyShare * options_.noise * harshness, random)) AddNoise(source.level, d, random);
  }

  for (Distortion::Bands& mask : d.masked_bands) {
    const float share = std::min(Between(0, kMaskedBandShare * options_.masks * harshness, random), 1.0F);
    const auto count = static_cast<int>(share * static_cast<float>(bands_));
    mask.first = Below(bands_ - count + 1, random);
    mask.end = mask.first + count;
  }
  d.mask_key = static_cast<std::uint32_t>(random());
  d.time_mask_share = kMaskedStretchShare * options_.masks * harshness;
  return {d, frames};
}

// The noise is mixed in before the channel, which it therefore shares with the speech.
void Augmenter::AddNoise(float speech_level, Distortion& d, Random& random) const {
  constexpr float kLowestSnr = 3, kHighestSnr = 30, kRecordedShare = 0.7F, kColouredShare = 0.6F;
  const bool is_recorded = noises_.size() > 1 && Happens(kRecordedShare, random);
  const Noise& noise = noises_[is_recorded ? 1 + Below(static_cast<int>(noises_.size()) - 1, random) : 0];
  d.noise = noise_frames_ + noise.first_value;
  d.noise_frames = noise.frames;
  d.first_noise_frame = Below(noise.frames, random);
  // Real noise mostly falls with frequency: over the mel bands, pink noise has a slope of about -2.5.
  if (!is_recorded && Happens(kColouredShare, random))
    d.noise_channel = {0, Between(-5, 1, random), Around0(1.5F, random), Around0(1, random)};
  float power = 0;
  for (int c = 0; c < bands_; ++c) {
    const float u = (2 * static_cast<float>(c) + 1) / static_cast<float>(bands_) - 1;
    power += noise.powers[c] * std::exp(DistortFrames::ValueOf(d.noise_channel, u));
  }
  d.noise_channel[0] =
      speech_level - std::log(power) - Between(kLowestSnr, kHighestSnr, random) * kNepersPerDecibel;
  std::ranges::transform(d.noise_channel, d.channel, d.noise_channel.begin(), std::plus());
}

}  // namespace senone
