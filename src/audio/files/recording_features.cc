#include "audio/files/recording_features.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <memory>

#include "audio/files/audio_reader.h"
#include "audio/front_end.h"
#include "base/log.h"

namespace senone {
namespace {

class SegmentCutter {
 public:
  SegmentCutter(AudioReader& audio, const Filterbank& filterbank, int sample_rate,
                const AudioOptions& options)
      : audio_(audio), filterbank_(filterbank), sample_rate_(sample_rate), options_(options) {
    const bool is_higher = audio.SampleRate() > sample_rate;
    if (audio.SampleRate() != sample_rate &&
        !(is_higher ? options.allow_downsample : options.allow_upsample)) {
      Fail("{}: the sample rate is {} Hz, but --sample-frequency is {} and --allow-{}sample is false",
           audio.Name(), audio.SampleRate(), sample_rate, is_higher ? "down" : "up");
    }
  }

  void Add(const AudioList::Utterance& utterance, UtteranceFeatures& result) {
    const int channels = audio_.NumChannels();
    const int channel = utterance.channel.value_or(options_.channel.value_or(AudioReader::kAllChannels));
    result.recorded_rate = audio_.SampleRate();
    if (channel < 0 && channels > 1 && !options_.may_mix_channels) {
      result.fault =
          fmt::format("{}: it has {} channels; choose one with --channel", audio_.Name(), channels);
    } else if (channel >= channels) {
      result.fault = fmt::format("{}: there is no channel {}; it has {}, counted from 0", audio_.Name(),
                                 channel, channels);
    } else {
      const std::int64_t end = utterance.end == AudioList::kToTheEnd ? kNever : SampleAt(utterance.end);
      waiting_.push_back({&utterance, &result, channel, SampleAt(utterance.start), end, nullptr});
    }
  }

  void Run() {
    std::ranges::sort(waiting_, std::greater(), &Segment::first);
    while ((!waiting_.empty() || !open_.empty()) && audio_.NextBlock()) TakeBlock();
    audio_.Stop();
    for (Segment& segment : open_) CloseAtEnd(segment);
    for (Segment& segment : waiting_) CloseAtEnd(segment);
  }

 private:
  static constexpr std::int64_t kNever = std::int64_t{1} << 62;

  struct Segment {
    const AudioList::Utterance* utterance;
    UtteranceFeatures* result;
    int channel;
    std::int64_t first, end;  // In the recording's samples.
    std::unique_ptr<FeatureStream> stream;
  };

  std::int64_t SampleAt(double seconds) const {
    return std::llround(std::min(seconds * audio_.SampleRate(), static_cast<double>(kNever)));
  }

  void TakeBlock() {
    const std::int64_t block_end = done_ + std::ssize(audio_.Samples(0));
    for (; !waiting_.empty() && waiting_.back().first < block_end; waiting_.pop_back()) {
      open_.push_back(std::move(waiting_.back()));
      open_.back().stream = std::make_unique<FeatureStream>(filterbank_, sample_rate_, audio_.SampleRate());
    }
    for (Segment& segment : open_) {
      const std::int64_t first = std::max(segment.first, done_), end = std::min(segment.end, block_end);
      segment.stream->Push(audio_.Samples(segment.channel).subspan(first - done_, end - first),
                           segment.result->features);
      if (segment.end <= block_end) Close(segment);
    }
    std::erase_if(open_, [](const Segment& segment) { return !segment.stream; });
    done_ = block_end;
  }

  static void Close(Segment& segment) {
    HostMatrix& features = segment.result->features;
    if (segment.stream) segment.stream->Finish(features);
    segment.stream.reset();
    if (features.rows == 0) segment.result->fault = "it is shorter than a frame";
  }

  void CloseAtEnd(Segment& segment) const {
    constexpr double kOvershoot = 0.5;  // Seconds, as Kaldi allows.
    const double duration = static_cast<double>(done_) / audio_.SampleRate();
    const AudioList::Utterance& utterance = *segment.utterance;
    if ((segment.stream || segment.first == 0) && utterance.end <= duration + kOvershoot)
      return Close(segment);
    *segment.result = {.fault = fmt::format("there is no segment from {} to {} s in a recording of {} s",
                                            utterance.start, utterance.end, duration)};
  }

  AudioReader& audio_;
  const Filterbank& filterbank_;
  int sample_rate_;
  const AudioOptions& options_;
  std::vector<Segment> waiting_, open_;  // The next to start is the last of those waiting.
  std::int64_t done_ = 0;
};

}  // namespace

std::vector<UtteranceFeatures> RecordingFeatures(const AudioList& list, std::span<const int> utterances,
                                                 const Filterbank& filterbank, int sample_rate,
                                                 const AudioOptions& options) {
  std::vector<UtteranceFeatures> results(utterances.size());
  try {
    AudioReader audio(list.recordings[list.utterances[utterances[0]].recording].location);
    SegmentCutter cutter(audio, filterbank, sample_rate, options);
    for (std::size_t i = 0; i < utterances.size(); ++i)
      cutter.Add(list.utterances[utterances[i]], results[i]);
    cutter.Run();
  } catch (const Error& error) {
    std::ranges::fill(results, UtteranceFeatures{.fault = error.what()});
  }
  return results;
}

}  // namespace senone
