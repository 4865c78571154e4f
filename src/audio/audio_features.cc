#include "audio/audio_features.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "audio/files/audio_reader.h"
#include "audio/files/audio_source.h"
#include "base/log.h"
#include "io/read_again.h"
#include "io/text_table.h"

namespace senone {

std::unique_ptr<TableReader> OpenAudioFeatures(const std::string& input, const FrontEnd& front_end,
                                               int threads) {
  return OpenAudioFeatures(AudioList::Read(input), front_end, threads);
}

std::unique_ptr<TableReader> OpenAudioFeatures(AudioList list, const FrontEnd& front_end, int threads,
                                               const AudioOptions& options) {
  return std::make_unique<TableReader>(MakeAudioSource(std::move(list), front_end, options, threads));
}

std::unique_ptr<TableReader> OpenFeatures(const std::string& input, const HtkOptions& htk,
                                          const std::optional<FrontEnd>& front_end, int threads) {
  if (front_end && IsAudioInput(input)) return OpenAudioFeatures(input, *front_end, threads);
  return std::make_unique<TableReader>(input, htk);
}

bool IsAudioInput(const std::string& argument) {
  std::error_code absent;
  if (std::filesystem::is_directory(argument, absent)) return true;
  if (!std::filesystem::is_regular_file(argument, absent))
    return !argument.contains(':') && IsAudioFile(argument);
  if (IsAudioFile(argument) || std::filesystem::path(argument).filename().string().contains("wav"))
    return true;
  try {  // It may also be an archive or a list of features, with its `ark:` or `scp:` forgotten.
    const std::string location = TextLine::Of(Input(Input::NameOfFile(argument)).Line().value_or("")).rest;
    return location.ends_with('|') || IsAudioFile(location);
  } catch (const Error&) {
    return false;
  }
}

int UsualSampleRate(const std::string& input) {
  constexpr std::size_t kMostOpened = 31;
  RequireReadableAgain(input, "its sample rate is needed first");
  const AudioList list = AudioList::Read(input);
  const std::size_t total = list.recordings.size(), opened = std::min(total, kMostOpened);
  std::map<int, int, std::greater<>> counts;
  std::string fault = list.utterances[0].fault;
  for (std::size_t i = 0; i < opened; ++i) {
    try {
      ++counts[AudioReader(list.recordings[(2 * i + 1) * total / (2 * opened)].location).SampleRate()];
    } catch (const Error& error) {
      fault = error.what();
    }
  }
  if (counts.empty()) Fail("{}: no recording that was tried can be read: {}", list.name, fault);
  return std::ranges::max_element(counts, {}, &std::pair<const int, int>::second)->first;
}

}  // namespace senone
