// What a Distortion does to frames, against its formula in float64, and what an Augmenter draws.
#include "data/augmenter.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>
#include <vector>

#include "nnet/input_stage.h"
#include "nnet/utterance_stage.h"
#include "support/batches.h"
#include "support/device_fixture.h"
#include "support/guarded_matrix.h"
#include "support/matrices.h"

namespace senone {
namespace {

constexpr int kBands = 37;
constexpr float kBandsIn1127Mels = 14, kMaskValue = -77;

struct DistortedUse {
  HostMatrix stored;
  int frames;
  Distortion distortion = {};
};

double CurveAtBand(const Distortion::Curve& curve, int band) {
  double sum = 0;
  for (unsigned degree = 0; degree < curve.size(); ++degree)
    sum += curve[degree] * std::legendre(degree, (2 * band + 1.0) / kBands - 1);
  return sum;
}

// Each stored value counts by how near it is, in time and in frequency.
double Interpolated(const HostMatrix& x, double time, double band) {
  time = std::clamp<double>(time, 0, x.rows - 1);
  band = std::clamp<double>(band, 0, x.cols - 1);
  double sum = 0;
  for (int t = 0; t < x.rows; ++t) {
    for (int c = 0; c < x.cols && std::abs(t - time) < 1; ++c)
      sum += x(t, c) * (1 - std::abs(t - time)) * std::max(1 - std::abs(c - band), 0.0);
  }
  return sum;
}

double ExpectedBand(const DistortedUse& use, const HostMatrix& noise, int t, int c) {
  const Distortion& d = use.distortion;
  for (const auto& [first, end] : d.masked_bands) {
    if (c >= first && c < end) return kMaskValue - static_cast<float>(c);
  }
  const double shift = double{d.warp} * kBandsIn1127Mels * (1 - std::exp(-c / double{kBandsIn1127Mels}));
  double power = std::exp(Interpolated(use.stored, d.first_time + t * double{d.tempo}, c + shift) +
                          CurveAtBand(d.channel, c));
  if (d.noise != nullptr)
    power += std::exp(noise((d.first_noise_frame + t) % noise.rows, c) + CurveAtBand(d.noise_channel, c));
  return std::log(power);
}

class Distortions : public DeviceTest {
 protected:
  // As one batch, with a stream of padding after each use. They come as a network would get them.
  std::vector<HostMatrix> Distort(const std::vector<DistortedUse>& uses) {
    std::deque<DeviceMemory> memories;
    std::vector<UtteranceRef> utterances;
    int steps = 0;
    for (const auto& [stored, frames, distortion] : uses) {
      utterances.push_back({.features = memories.emplace_back(device()).Upload(stored.values),
                            .stored_frames = stored.rows,
                            .frames = frames,
                            .weight = 1,
                            .distortion = distortion});
      utterances.emplace_back();
      steps = std::max(steps, frames);
    }
    const BatchShape shape{steps, static_cast<int>(utterances.size())};
    const BatchOnDevice batch(device(), {shape, std::vector<FrameRef>(shape.Rows())}, 0, 1, utterances);
    UtteranceStage stage(device(),
                         {Tabulate(1, kBands, [](int /*r*/, int c) { return double{kMaskValue} - c; }).values,
                          kBandsIn1127Mels});
    InputStage<float> input(device(), kBands, {});
    const HostMatrix rows = ToHost(device(), input.Gather(stage.Distort(batch.Training())));
    std::vector<HostMatrix> outputs;
    outputs.reserve(uses.size());
    for (int i = 0; i < std::ssize(uses); ++i)
      outputs.push_back(
          Tabulate(uses[i].frames, kBands, [&](int t, int c) { return rows(t * shape.streams + 2 * i, c); }));
    return outputs;
  }

  // Every frame of it has the same energies.
  HostMatrix SteadySound(int frames) {
    const HostMatrix spectrum = RandomMatrix(random_, 1, kBands, 3);
    return Tabulate(frames, kBands, [&](int /*t*/, int c) { return 10 + spectrum(0, c); });
  }

  Acoustics RandomAcoustics() {
    return {Tabulate(1, kBands, [](int /*r*/, int c) { return 1.0 / (c + 1); }).values,
            kBandsIn1127Mels,
            SteadySound(3),
            {SteadySound(2), SteadySound(1)}};
  }
};

TEST_P(Distortions, ChangeNothingByDefault) {
  const std::vector<DistortedUse> uses = {{RandomMatrix(random_, 9, kBands, 20), 9},
                                          {RandomMatrix(random_, 1, kBands), 1},
                                          {RandomMatrix(random_, 120, kBands, 20), 120}};
  const std::vector<HostMatrix> outputs = Distort(uses);
  for (std::size_t i = 0; i < uses.size(); ++i) EXPECT_TRUE(SameBytes(outputs[i], uses[i].stored)) << i;
}

TEST_P(Distortions, FollowTheirFormula) {
  const HostMatrix noise = RandomMatrix(random_, 11, kBands, 5);
  DeviceMemory memory(device());
  const float* const on_device = memory.Upload(noise.values);
  std::vector<DistortedUse> uses;
  for (const Distortion& distortion : std::vector<Distortion>{
           {.first_time = 2},
           {.first_time = 0.5F, .tempo = 0.83F},
           {.tempo = 1.7F},  // It runs past the last frame, which repeats.
           {.warp = 0.15F},
           {.warp = -0.6F},
           {.channel = {3, -1, 0.5F, 2}},
           {.noise = on_device, .noise_frames = 11, .first_noise_frame = 9, .noise_channel = {-1, 2, 1, -3}},
           {.masked_bands = {{{0, 3}, {30, kBands}}}},
           {1.25F, 1.1F, 0.1F, {1, 2, -1, 1}, on_device, 11, 3, {2, 0, 1, 0}, {{{5, 9}, {7, 12}}}}})
    uses.push_back({RandomMatrix(random_, 30, kBands, 5), RandomInt(random_, 20, 34), distortion});
  const std::vector<HostMatrix> outputs = Distort(uses);
  for (std::size_t i = 0; i < uses.size(); ++i)
    EXPECT_TRUE(IsNear(outputs[i], [&](int t, int c) { return ExpectedBand(uses[i], noise, t, c); }, {1e-4}))
        << i;
}

// A stretch of 50 frames has at most one mask, of 0 to 20 frames.
TEST_P(Distortions, MaskTheirShareOfTime) {
  constexpr int kFrames = 10'000;
  const HostMatrix stored = RandomMatrix(random_, kFrames, kBands);
  const std::vector<HostMatrix> outputs =
      Distort({{stored, kFrames, {.mask_key = 1, .time_mask_share = 0.5F}},
               {stored, kFrames, {.mask_key = 2, .time_mask_share = 0.5F}}});
  EXPECT_NE(outputs[0], outputs[1]);
  for (const HostMatrix& y : outputs) {
    const auto is_masked = [&](int t) { return y(t, 0) == kMaskValue; };
    EXPECT_TRUE(
        IsNear(y, [&](int t, int c) { return is_masked(t) ? double{kMaskValue} - c : stored(t, c); }, {}));
    int masked = 0;
    for (int first = 0; first < kFrames; first += 50) {
      std::vector<int> times;
      for (int t = first; t < first + 50; ++t) {
        if (is_masked(t)) times.push_back(t);
      }
      EXPECT_LE(times.size(), 20U);
      EXPECT_TRUE(times.empty() || times.back() - times.front() + 1 == std::ssize(times)) << first;
      masked += static_cast<int>(times.size());
    }
    EXPECT_NEAR(masked / double{kFrames}, 0.5 * 10 / 50, 0.03);
  }
}

// The noise is what a distortion adds to the power that it gives without it.
TEST_P(Distortions, AddNoiseFrom3To30DecibelsBelowTheSpeech) {
  const Acoustics acoustics = RandomAcoustics();
  const HostMatrix speech = SteadySound(2);
  const auto power_of = [&](const HostMatrix& x) {
    double power = 0;
    for (int c = 0; c < kBands; ++c) power += acoustics.band_weights[c] * std::exp(double{x(0, c)});
    return power;
  };
  const Augmenter augmenter(device(), {.tempo = 0, .warp = 0, .channel = 0, .masks = 0}, kBands, &acoustics);
  std::vector<DistortedUse> uses;
  uses.reserve(400);
  for (int i = 0; i < 400; ++i)
    uses.push_back({speech, 2, augmenter({2, 1, acoustics.LevelOf(speech)}, 1, random_).distortion});
  std::vector<double> ratios;
  for (const HostMatrix& y : Distort(uses)) {
    if (y != speech) ratios.push_back(10 * std::log10(power_of(speech) / (power_of(y) - power_of(speech))));
  }
  ASSERT_NEAR(static_cast<double>(ratios.size()), 200, 40);
  EXPECT_NEAR(std::ranges::min(ratios), 3.5, 0.55);
  EXPECT_NEAR(std::ranges::max(ratios), 29.5, 0.55);
}

TEST_P(Distortions, AreNoneIfAllAreTurnedOff) {
  const Acoustics acoustics = RandomAcoustics();
  const Augmenter augmenter(device(), {0, 0, 0, 0, 0}, kBands, &acoustics);
  const HostMatrix stored = RandomMatrix(random_, 300, kBands);
  for (int i = 0; i < 10; ++i) {
    const auto [distortion, frames] = augmenter({stored.rows, 5, 0}, 1, random_);
    EXPECT_TRUE(SameBytes(Distort({{stored, frames, distortion}})[0], stored));
  }
}

TEST_P(Distortions, LeaveAsManyFramesAsTheTranscriptNeedsAndStayWithinTheStoredOnes) {
  const Acoustics acoustics = RandomAcoustics();
  for (const float amount : {1.0F, 4.0F}) {
    const Augmenter augmenter(device(), {amount, amount, amount, amount, amount}, kBands, &acoustics);
    for (int i = 0; i < 5000; ++i) {
      const int stored = RandomInt(random_, 1, i % 2 == 0 ? 8 : 3000),
                fewest = std::max(stored - RandomInt(random_, 0, i % 3 == 0 ? 4 : stored), 1);
      const auto [d, frames] = augmenter({stored, fewest, 0}, 1, random_);
      ASSERT_GE(frames, fewest);
      ASSERT_GE(d.first_time, 0);
      ASSERT_GT(d.tempo, 0);
      ASSERT_LE(d.first_time + (frames - 1) * double{d.tempo}, stored - 1 + 1e-3);
      ASSERT_GE(d.first_time + frames * double{d.tempo}, stored - 1 - 1e-3) << "the end is cut off";
      for (const auto& [first, end] : d.masked_bands)
        ASSERT_TRUE(0 <= first && first <= end && end <= kBands);
      ASSERT_TRUE(d.noise == nullptr || d.first_noise_frame < d.noise_frames);
    }
  }
}

TEST_P(Distortions, OfOtherFeaturesAreOnlyInTempoAndMasks) {
  const Augmenter augmenter(device(), {}, kBands, nullptr);
  for (int i = 0; i < 50; ++i) {
    const Distortion d = augmenter({100, 1, 0}, 1, random_).distortion;
    EXPECT_TRUE(d.warp == 0 && d.channel == Distortion::Curve{} && d.noise == nullptr);
  }
}

INSTANTIATE_ON_EACH_BACKEND(Distortions);

}  // namespace
}  // namespace senone
