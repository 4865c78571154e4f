#include "audio/files/recording_features.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "audio/files/segment_cutter.h"
#include "audio/front_end.h"
#include "base/log.h"

namespace senone {
namespace {

class FeatureSink final : public SampleSink {
 public:
  FeatureSink(const Filterbank& filterbank, int sample_rate, UtteranceFeatures& result)
      : stream_(filterbank, sample_rate, result.recorded_rate), result_(result) {}

  void Push(std::span<const float> samples) override { stream_.Push(samples, result_.features); }

  void Finish() override {
    stream_.Finish(result_.features);
    if (result_.features.rows == 0) result_.fault = "it is shorter than a frame";
  }

 private:
  FeatureStream stream_;
  UtteranceFeatures& result_;
};

void RequireAllowedRate(const AudioReader& audio, int sample_rate, const AudioOptions& options) {
  const bool is_higher = audio.SampleRate() > sample_rate;
  if (audio.SampleRate() != sample_rate && !(is_higher ? options.allow_downsample : options.allow_upsample)) {
    Fail("{}: the sample rate is {} Hz, but --sample-frequency is {} and --allow-{}sample is false",
         audio.Name(), audio.SampleRate(), sample_rate, is_higher ? "down" : "up");
  }
}

}  // namespace

std::vector<UtteranceFeatures> RecordingFeatures(const AudioList& list, std::span<const int> utterances,
                                                 const Filterbank& filterbank, int sample_rate,
                                                 const AudioOptions& options) {
  std::vector<UtteranceFeatures> results(utterances.size());
  try {
    AudioReader audio(list.recordings[list.utterances[utterances[0]].recording].location);
    RequireAllowedRate(audio, sample_rate, options);
    for (UtteranceFeatures& result : results) result.recorded_rate = audio.SampleRate();
    std::vector<std::string> faults = CutSegments(
        audio, list, utterances, {options.channel, options.may_mix_channels},
        [&](std::size_t i) { return std::make_unique<FeatureSink>(filterbank, sample_rate, results[i]); });
    for (std::size_t i = 0; i < faults.size(); ++i) {
      if (!faults[i].empty()) results[i] = {.fault = std::move(faults[i])};
    }
  } catch (const Error& error) {
    std::ranges::fill(results, UtteranceFeatures{.fault = error.what()});
  }
  return results;
}

}  // namespace senone
