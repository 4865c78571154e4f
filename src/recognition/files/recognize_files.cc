#include "recognition/files/recognize_files.h"

#include <fmt/ranges.h>

#include <filesystem>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "audio/files/segment_cutter.h"
#include "base/log.h"
#include "base/ordered_work.h"
#include "base/progress_bar.h"
#include "base/stopwatch.h"
#include "base/unicode.h"

namespace senone {
namespace {

struct Heard {
  Transcript transcript;
  std::string fault = {};
};

// A thread keeps its streams, and with them their searches' caches. Overlapping segments need several.
using IdleStreams = std::vector<std::unique_ptr<WordStream>>;

class WordSink final : public SampleSink {
 public:
  WordSink(const Transcriber& transcriber, IdleStreams& idle, int sample_rate, Transcript& transcript)
      : idle_(idle), transcript_(transcript) {
    if (idle.empty()) idle.push_back(std::make_unique<WordStream>(transcriber));
    stream_ = std::move(idle.back());
    idle.pop_back();
    stream_->Start(sample_rate);
  }

  void Push(std::span<const float> samples) override { stream_->Push(samples, Collector()); }

  void Finish() override {
    stream_->Finish(Collector());
    transcript_.duration = stream_->Seconds();
    idle_.push_back(std::move(stream_));
  }

 private:
  WordStream::Receiver Collector() const {
    return [&all = transcript_.words](std::span<const TimedText> words, bool /*ends_utterance*/) {
      all.insert(all.end(), words.begin(), words.end());
    };
  }

  IdleStreams& idle_;
  Transcript& transcript_;
  std::unique_ptr<WordStream> stream_;
};

// By their places in the list.
std::map<int, Heard> HearRecording(const Transcriber& transcriber, const AudioList& list,
                                   const AudioList::Recording& recording, std::optional<int> channel,
                                   IdleStreams& idle) {
  std::map<int, Heard> heard;
  for (const int place : recording.utterances) heard[place].transcript.key = list.utterances[place].key;
  try {
    AudioReader audio(recording.location);
    const std::vector<std::string> faults =
        CutSegments(audio, list, recording.utterances, {channel}, [&](std::size_t i) {
          return std::make_unique<WordSink>(transcriber, idle, audio.SampleRate(),
                                            heard[recording.utterances[i]].transcript);
        });
    for (std::size_t i = 0; i < faults.size(); ++i) heard[recording.utterances[i]].fault = faults[i];
  } catch (const Error& error) {
    for (auto& [place, each] : heard) each.fault = error.what();
  }
  return heard;
}

// Takes utterances in any order, and writes them in the list's.
class ListWriter {
 public:
  ListWriter(const AudioList& list, TranscriptFormat format, Output& output)
      : total_(static_cast<int>(list.utterances.size())), format_(format), output_(output) {
    for (int place = 0; const AudioList::Utterance& utterance : list.utterances) {
      if (!utterance.fault.empty()) waiting_[place] = {{utterance.key}, utterance.fault};
      ++place;
    }
  }

  void Take(std::map<int, Heard> heard) {
    waiting_.merge(heard);
    bar_.Clear();
    for (; waiting_.contains(done_); ++done_) Write(waiting_.extract(done_).mapped());
    output_.Flush();
    if (done_ == 0 || done_ == total_) return;
    const double share = static_cast<double>(done_) / total_;
    bar_.Show("recognising", share,
              fmt::format("{} of {}, {}", done_, total_, TimeLeftText(share, stopwatch_.Seconds())));
  }

  void Finish() {
    Take({});
    if (num_failed_ > 0)
      Fail("{} of {} utterances could not be read, such as {}", num_failed_, total_, first_fault_);
    Log("Recognised {} utterances, {:.1f} s of audio, in {:.1f} s", total_, audio_seconds_,
        stopwatch_.Seconds());
  }

 private:
  void Write(const Heard& heard) {
    audio_seconds_ += heard.transcript.duration;
    if (heard.fault.empty()) return output_.Write(FormatTranscript(heard.transcript, format_));
    if (total_ > 1) Warn("{}: skipped: {}", heard.transcript.key, heard.fault);
    if (num_failed_++ == 0) first_fault_ = fmt::format("{}: {}", heard.transcript.key, heard.fault);
  }

  int total_, done_ = 0, num_failed_ = 0;
  TranscriptFormat format_;
  Output& output_;
  std::map<int, Heard> waiting_;
  std::string first_fault_;
  double audio_seconds_ = 0;
  Stopwatch stopwatch_;
  ProgressBar bar_;
};

}  // namespace

AudioList ListOfInputs(std::span<const std::string> inputs) {
  std::vector<AudioList> lists;
  std::map<std::string, int> uses;
  for (const std::string& input : inputs) {
    for (const AudioList::Utterance& utterance : lists.emplace_back(AudioList::Read(input)).utterances)
      ++uses[utterance.key];
  }
  AudioList all;
  for (std::size_t i = 0; i < lists.size(); ++i) {
    const int first_utterance = static_cast<int>(all.utterances.size());
    const std::filesystem::path name = fmt::to_string(fmt::join(SplitAtSpaces(inputs[i]), "_"));
    for (AudioList::Utterance& utterance : lists[i].utterances) {
      if (uses[utterance.key] > 1)
        utterance.key = IsAudioFile(inputs[i]) ? name.string() : (name / "").string() + utterance.key;
      if (utterance.fault.empty()) utterance.recording += static_cast<int>(all.recordings.size());
      all.utterances.push_back(std::move(utterance));
    }
    for (AudioList::Recording& recording : lists[i].recordings) {
      for (int& place : recording.utterances) place += first_utterance;
      all.recordings.push_back(std::move(recording));
    }
  }
  return all;
}

void RecognizeList(const Transcriber& transcriber, const AudioList& list, const RecognizeOptions& options,
                   int num_threads, Output& output) {
  ListWriter writer(list, options.format, output);
  OrderedWork<std::map<int, Heard>, IdleStreams> work(num_threads);
  for (const AudioList::Recording& recording : list.recordings)
    work.Add([&](IdleStreams& idle) {
      return HearRecording(transcriber, list, recording, options.channel, idle);
    });
  work.Drain(0, [&](std::map<int, Heard> heard) { writer.Take(std::move(heard)); });
  writer.Finish();
}

void RecognizeStream(const Transcriber& transcriber, std::optional<int> bare_rate,
                     const RecognizeOptions& options, Output& output) {
  AudioReader audio("-", bare_rate);
  LiveTranscript transcript("stdin", options.format);
  const auto write = [&](std::span<const TimedText> words, bool ends_utterance) {
    output.Write(transcript.Add(words, ends_utterance));
    output.Flush();
  };
  WordStream stream(transcriber);
  stream.Start(audio.SampleRate());
  while (audio.NextBlock())
    stream.Push(audio.Samples(options.channel.value_or(AudioReader::kAllChannels)), write);
  stream.Finish(write);
}

}  // namespace senone
