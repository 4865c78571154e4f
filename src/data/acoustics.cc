#include "data/acoustics.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "audio/audio_features.h"
#include "base/log.h"

namespace senone {
namespace {

constexpr int kNarrowBand = 8000, kWideBand = 16000;

std::vector<HostMatrix> RecordedNoises(const FrontEnd& front_end, const std::string& input, int threads) {
  constexpr int kMostFramesOfEach = 6000;
  constexpr std::int64_t kMostFrames = 3'600'000;  // Ten hours, which is about 1 GB on the device.
  const auto reader = OpenAudioFeatures(input, front_end, threads);
  std::vector<HostMatrix> noises;
  std::int64_t frames = 0;
  for (HostMatrix features; reader->NextMatrix(features);) {
    // In pieces, since the level and the colour of a long recording change along it.
    for (int first = 0; first < features.rows; first += kMostFramesOfEach)
      noises.push_back(
          features.Block(first, std::min(features.rows - first, kMostFramesOfEach), 0, features.cols));
    frames += features.rows;
    if (frames > kMostFrames) Fail("--noise: {} has more than ten hours of audio; list less of it", input);
  }
  reader->Finish();
  if (noises.empty()) Fail("--noise: {} holds no audio", input);
  return noises;
}

}  // namespace

// Speech has little above 8 kHz. The bands are as narrow as the Fourier transform resolves.
FrontEnd StandardFrontEnd(int recorded_rate) {
  const int rate = std::clamp(recorded_rate, kNarrowBand, kWideBand);
  return {.sample_rate = rate, .filterbank = {.num_bins = rate == kWideBand ? 80 : 64}};
}

Acoustics AcousticsOf(const FrontEnd& front_end, const std::string& noise, int threads) {
  constexpr int kSecondsOfWhiteNoise = 30;
  constexpr double kPreemphasis = 0.97, kCornerHertz = 700;
  const Filterbank filterbank(front_end.sample_rate, front_end.filterbank);
  const auto centres = filterbank.CentreFrequencies();
  Acoustics acoustics;
  for (const double hertz : centres) {
    const double gain =
        1 +
        kPreemphasis * (kPreemphasis - 2 * std::cos(2 * std::numbers::pi * hertz / front_end.sample_rate));
    acoustics.band_weights.push_back(static_cast<float>(1 / gain));
  }
  acoustics.bands_in_1127_mels =
      static_cast<float>(static_cast<double>(centres.size() - 1) /
                         std::log((kCornerHertz + centres.back()) / (kCornerHertz + centres.front())));

  std::vector<float> samples(std::size_t{1} * kSecondsOfWhiteNoise * front_end.sample_rate);
  for (std::uint32_t i = 0; float& sample : samples) sample = static_cast<float>(Hash(1, i++) % 2001) - 1000;
  acoustics.white_noise = filterbank.Compute(samples);
  if (!noise.empty()) acoustics.recorded_noises = RecordedNoises(front_end, noise, threads);
  return acoustics;
}

}  // namespace senone
