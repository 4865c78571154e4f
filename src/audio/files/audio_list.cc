#include "audio/files/audio_list.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <map>
#include <string_view>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "base/unicode.h"
#include "io/input.h"
#include "io/table_specifier.h"
#include "io/text_table.h"

namespace senone {
namespace {

class AudioListBuilder {
 public:
  AudioListBuilder(std::string wav_scp, std::vector<TextLine> locations) : wav_scp_(std::move(wav_scp)) {
    for (TextLine& line : locations) locations_.emplace(std::move(line.key), std::move(line.rest));
  }

  void AddWhole(const std::string& recording) {
    Add(recording, [&](AudioList::Utterance& /*whole*/) { return recording; });
  }

  void AddSegment(const TextLine& line) {
    Add(line.key, [&](AudioList::Utterance& utterance) {
      const std::vector<std::string> fields = line.Fields();
      if (fields.size() != 3 && fields.size() != 4)
        Fail("expected a recording, a start and an end, found {}", Quoted(line.rest));
      const auto start = Parse<double>(fields[1]), end = Parse<double>(fields[2]);
      const bool is_span = start >= 0 && (start < end || end == AudioList::kToTheEnd);
      if (!is_span || !std::isfinite(start + end)) Fail("there is no segment from {} to {} s", start, end);
      utterance.start = start;
      utterance.end = end;
      if (fields.size() == 4 && Parse<int>(fields[3]) >= 0) utterance.channel = Parse<int>(fields[3]);
      return fields[0];
    });
  }

  AudioList Finish(std::string name) {
    if (list_.utterances.empty()) Fail("{} holds no utterances", name);
    list_.name = std::move(name);
    return std::move(list_);
  }

 private:
  // `describe` fills in the utterance, and returns the key of its recording.
  template <class Describe>
  void Add(const std::string& key, Describe describe) {
    AudioList::Utterance& utterance = list_.utterances.emplace_back(key);
    try {
      utterance.recording = NumberOf(describe(utterance));
      list_.recordings[utterance.recording].utterances.push_back(static_cast<int>(list_.utterances.size()) -
                                                                 1);
    } catch (const Error& error) {
      utterance.fault = error.what();
    }
  }

  // Keys with the same location, such as the two sides of a call, share one recording.
  int NumberOf(const std::string& recording) {
    const auto found = locations_.find(recording);
    if (found == locations_.end()) Fail("the recording {} is not in {}", recording, wav_scp_);
    if (found->second.empty()) Fail("its line in {} needs a file name or a command", wav_scp_);
    const auto [number, is_new] = numbers_.try_emplace(found->second, static_cast<int>(numbers_.size()));
    if (is_new) list_.recordings.push_back({recording, found->second, {}});
    return number->second;
  }

  std::string wav_scp_;
  std::map<std::string, std::string> locations_;  // By key.
  std::map<std::string_view, int> numbers_;       // By location.
  AudioList list_;
};

// Without the `scp:` that Kaldi's programs need.
std::string WithoutTableFlags(const std::string& input) {
  const std::size_t colon = input.find(':');
  if (colon == std::string::npos) return input;
  const std::vector<std::string> flags = Split(std::string_view(input).substr(0, colon), ',');
  if (std::ranges::count(flags, "ark") > 0)
    Fail("'{}': an archive of audio is read through a wav.scp with lines 'KEY ARCHIVE:OFFSET'", input);
  return std::ranges::count(flags, "scp") > 0 ? TableSpecifier::ForReading(input).name : input;
}

}  // namespace

AudioList AudioList::Read(const std::string& input, std::string segments) {
  std::string name = WithoutTableFlags(input);
  if (std::error_code absent; std::filesystem::is_directory(name, absent)) {
    const std::filesystem::path folder = name;
    if (segments.empty() && std::filesystem::exists(folder / "segments", absent))
      segments = folder / "segments";
    name = folder / "wav.scp";
  }
  std::vector<TextLine> locations;
  if (IsAudioFile(name)) {
    const std::string stem = std::filesystem::path(name).stem();
    locations.push_back({fmt::to_string(fmt::join(SplitAtSpaces(stem), "_")), Input::NameOfFile(name)});
  } else {
    const TextTable table(name);
    name = table.Name();
    locations = table.Lines();
  }
  AudioListBuilder builder(name, locations);
  if (segments.empty()) {
    for (const TextLine& line : locations) builder.AddWhole(line.key);
    return builder.Finish(name);
  }
  const TextTable table(segments);
  for (const TextLine& line : table.Lines()) builder.AddSegment(line);
  return builder.Finish(table.Name());
}

bool IsAudioFile(const std::string& path) {
  constexpr std::array<std::string_view, 16> kExtensions = {".aif", ".aifc", ".aiff", ".au",  ".caf", ".flac",
                                                            ".m4a", ".mp2",  ".mp3",  ".oga", ".ogg", ".opus",
                                                            ".sph", ".w64",  ".wav",  ".webm"};
  const std::string extension = LowerCase(std::filesystem::path(path).extension().string());
  const bool is_named_so = std::ranges::find(kExtensions, extension) != kExtensions.end();
  if (std::error_code absent; !std::filesystem::is_regular_file(path, absent)) return is_named_so;
  Input file(Input::NameOfFile(path));
  const auto is_binary = [](unsigned char byte) { return byte < '\t' || byte == 0xff; };
  return file.IsAtAudio() ||
         (is_named_so && (file.Peek(1).empty() || std::ranges::any_of(file.Peek(1024), is_binary)));
}

}  // namespace senone
