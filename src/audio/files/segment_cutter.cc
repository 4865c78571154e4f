#include "audio/files/segment_cutter.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "base/log.h"

namespace senone {
namespace {

class SegmentCutter {
 public:
  using Open = std::function<std::unique_ptr<SampleSink>(std::size_t)>;

  SegmentCutter(AudioReader& audio, const Open& open_sink) : audio_(audio), open_sink_(open_sink) {}

  void Add(const AudioList::Utterance& utterance, ChannelChoice choice) {
    const int channels = audio_.NumChannels();
    const int channel = utterance.channel.value_or(choice.channel.value_or(AudioReader::kAllChannels));
    std::string& fault = faults_.emplace_back();
    if (channel < 0 && channels > 1 && !choice.may_mix) {
      fault = fmt::format("{}: it has {} channels; choose one with --channel", audio_.Name(), channels);
    } else if (channel >= channels) {
      fault = fmt::format("{}: there is no channel {}; it has {}, counted from 0", audio_.Name(), channel,
                          channels);
    } else {
      const std::int64_t end = utterance.end == AudioList::kToTheEnd ? kNever : SampleAt(utterance.end);
      waiting_.push_back({&utterance, faults_.size() - 1, channel, SampleAt(utterance.start), end, nullptr});
    }
  }

  std::vector<std::string> Run() && {
    std::ranges::sort(waiting_, std::greater(), &Segment::first);
    while ((!waiting_.empty() || !open_.empty()) && audio_.NextBlock()) TakeBlock();
    audio_.Stop();
    for (Segment& segment : open_) CloseAtEnd(segment);
    for (Segment& segment : waiting_) CloseAtEnd(segment);
    return std::move(faults_);
  }

 private:
  static constexpr std::int64_t kNever = std::int64_t{1} << 62;

  struct Segment {
    const AudioList::Utterance* utterance;
    std::size_t number;
    int channel;
    std::int64_t first, end;  // In the recording's samples.
    std::unique_ptr<SampleSink> sink;
  };

  std::int64_t SampleAt(double seconds) const {
    return std::llround(std::min(seconds * audio_.SampleRate(), static_cast<double>(kNever)));
  }

  void TakeBlock() {
    const std::int64_t block_end = done_ + std::ssize(audio_.Samples(0));
    for (Segment& segment : open_) Feed(segment, block_end);
    for (; !waiting_.empty() && waiting_.back().first < block_end; waiting_.pop_back()) {
      Segment& segment = open_.emplace_back(std::move(waiting_.back()));
      segment.sink = open_sink_(segment.number);
      Feed(segment, block_end);
    }
    std::erase_if(open_, [](const Segment& segment) { return !segment.sink; });
    done_ = block_end;
  }

  void Feed(Segment& segment, std::int64_t block_end) {
    const std::int64_t first = std::max(segment.first, done_), end = std::min(segment.end, block_end);
    segment.sink->Push(audio_.Samples(segment.channel).subspan(first - done_, end - first));
    if (segment.end <= block_end) std::exchange(segment.sink, nullptr)->Finish();
  }

  void CloseAtEnd(Segment& segment) {
    constexpr double kOvershoot = 0.5;  // Seconds, as Kaldi allows.
    const double duration = static_cast<double>(done_) / audio_.SampleRate();
    const AudioList::Utterance& utterance = *segment.utterance;
    if (!segment.sink && segment.first == 0)
      segment.sink = open_sink_(segment.number);  // An empty recording.
    if (segment.sink && utterance.end <= duration + kOvershoot) return segment.sink->Finish();
    faults_[segment.number] = fmt::format("there is no segment from {} to {} s in a recording of {} s",
                                          utterance.start, utterance.end, duration);
  }

  AudioReader& audio_;
  const Open& open_sink_;
  std::vector<std::string> faults_;
  std::vector<Segment> waiting_, open_;  // The next to start is the last of those waiting.
  std::int64_t done_ = 0;
};

}  // namespace

std::vector<std::string> CutSegments(AudioReader& audio, const AudioList& list,
                                     std::span<const int> utterances, ChannelChoice channels,
                                     const SegmentCutter::Open& open) {
  SegmentCutter cutter(audio, open);
  for (const int utterance : utterances) cutter.Add(list.utterances[utterance], channels);
  return std::move(cutter).Run();
}

}  // namespace senone
