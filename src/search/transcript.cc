#include "search/transcript.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/log.h"

namespace senone {
namespace {

std::int64_t Milliseconds(double seconds) { return std::llround(1000 * seconds); }
double ToThreePlaces(double value) { return std::round(1000 * value) / 1000; }

std::string AsText(const Transcript& transcript) {
  std::string line = transcript.key;
  for (const TimedText& word : transcript.words) line.append(" ").append(word.text);
  return line + "\n";
}

std::string AsCtm(const Transcript& transcript) {
  std::string lines;
  for (const auto& [text, begin, end, confidence] : transcript.words) {
    lines += fmt::format("{} 1 {:.3f} {:.3f} {} {:.4f}\n", transcript.key, ToThreePlaces(begin),
                         ToThreePlaces(end) - ToThreePlaces(begin), text, confidence);
  }
  return lines;
}

std::string AsJson(const Transcript& transcript) {
  using Json = nlohmann::ordered_json;
  std::string sentence;
  Json words = Json::array();
  for (const auto& [text, begin, end, confidence] : transcript.words) {
    sentence.append(sentence.empty() ? "" : " ").append(text);
    words.push_back({{"word", text},
                     {"start", ToThreePlaces(begin)},
                     {"end", ToThreePlaces(end)},
                     {"confidence", ToThreePlaces(confidence)}});
  }
  const Json line = {{"key", transcript.key}, {"text", sentence}, {"words", words}};
  return line.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string SubtitleTime(double seconds) {
  const std::int64_t ms = Milliseconds(seconds);
  return fmt::format("{:02}:{:02}:{:02},{:03}", ms / 3'600'000, ms / 60'000 % 60, ms / 1000 % 60, ms % 1000);
}

// SubRip has no escapes, and players take `<...>` and `{\...}` for markup and `-->` for a time line. An
// invisible word joiner breaks each of these.
std::string SubtitleText(std::string text) {
  for (const std::string opening : {"<", "{", "\\"}) boost::replace_all(text, opening, opening + "\u2060");
  boost::replace_all(text, "-->", "--\u2060>");
  return text;
}

std::size_t CountCharacters(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](unsigned char byte) { return (byte & 0xc0) != 0x80; });
}

std::string AsSubtitles(std::span<const TimedText> words, std::int64_t& num_cues) {
  constexpr std::size_t kLongestLine = 42;
  constexpr double kLongestPause = 0.7, kLongestCue = 7;
  std::string cues;
  for (std::size_t first = 0, end = 0; first < words.size(); first = end) {
    std::string line = words[first].text;
    for (end = first + 1; end < words.size(); ++end) {
      const std::string longer = line + " " + words[end].text;
      if (CountCharacters(longer) > kLongestLine || words[end].begin - words[end - 1].end > kLongestPause ||
          words[end].end - words[first].begin > kLongestCue)
        break;
      line = longer;
    }
    cues += fmt::format("{}\n{} --> {}\n{}\n\n", ++num_cues, SubtitleTime(words[first].begin),
                        SubtitleTime(words[end - 1].end), SubtitleText(line));
  }
  return cues;
}

// Praat needs intervals that cover all of the time, so the gaps get empty ones.
std::string IntervalTier(int number, std::string_view name, std::span<const TimedText> items,
                         double duration) {
  std::string intervals;
  int count = 0;
  double reached = 0;
  const auto extend_to = [&](double end, const std::string& text) {
    if (end <= reached) return;
    intervals += fmt::format(
        "        intervals [{}]:\n            xmin = {}\n            xmax = {}\n            text = \"{}\"\n",
        ++count, reached, end, boost::replace_all_copy(text, "\"", "\"\""));
    reached = end;
  };
  for (const TimedText& item : items) {
    extend_to(ToThreePlaces(item.begin), "");
    extend_to(ToThreePlaces(item.end), item.text);
  }
  extend_to(duration, "");
  return fmt::format(
      "    item [{}]:\n        class = \"IntervalTier\"\n        name = \"{}\"\n        xmin = 0\n        "
      "xmax = {}\n"
      "        intervals: size = {}\n{}",
      number, name, duration, count, intervals);
}

std::string AsTextGrid(const Transcript& transcript) {
  constexpr double kShortest = 0.001;
  double duration = std::max(ToThreePlaces(transcript.duration), kShortest);
  for (const auto* items : {&transcript.words, &transcript.phones}) {
    if (!items->empty()) duration = std::max(duration, ToThreePlaces(items->back().end));
  }
  const bool has_phones = !transcript.phones.empty();
  return fmt::format(
      "File type = \"ooTextFile\"\nObject class = \"TextGrid\"\n\nxmin = 0\nxmax = {}\ntiers? <exists>\nsize "
      "= {}\nitem []:\n{}{}",
      duration, has_phones ? 2 : 1, IntervalTier(1, "words", transcript.words, duration),
      has_phones ? IntervalTier(2, "phones", transcript.phones, duration) : "");
}

}  // namespace

std::vector<TimedText> TimedTexts(std::span<const TimedWord> words, const Vocabulary& vocabulary,
                                  double frame_seconds) {
  std::vector<TimedText> texts;
  for (const auto& [word, begin, end, confidence] : words)
    texts.push_back({std::string(vocabulary[word]), begin * frame_seconds, end * frame_seconds, confidence});
  return texts;
}

std::string FormatTranscript(const Transcript& transcript, TranscriptFormat format) {
  switch (format) {
    case TranscriptFormat::kCtm:
      return AsCtm(transcript);
    case TranscriptFormat::kJson:
      return AsJson(transcript);
    case TranscriptFormat::kSrt: {
      std::int64_t num_cues = 0;
      return AsSubtitles(transcript.words, num_cues);
    }
    case TranscriptFormat::kTextGrid:
      return AsTextGrid(transcript);
    case TranscriptFormat::kText:
      break;
  }
  return AsText(transcript);
}

std::string LiveTranscript::Add(std::span<const TimedText> words, bool ends_utterance) {
  const bool starts_utterance = !std::exchange(is_in_utterance_, !ends_utterance);
  if (starts_utterance) ++num_utterances_;
  const std::string key = fmt::format("{}-{:06}", key_, num_utterances_);
  held_.insert(held_.end(), words.begin(), words.end());
  if (format_ == TranscriptFormat::kCtm) return AsCtm({.key = key_, .words = std::exchange(held_, {})});
  if (format_ == TranscriptFormat::kText) {
    std::string text = AsText({.key = starts_utterance ? key : "", .words = std::exchange(held_, {})});
    if (!ends_utterance) text.pop_back();
    return text;
  }
  if (!ends_utterance) return "";
  const Transcript whole{.key = key, .words = std::exchange(held_, {})};
  return format_ == TranscriptFormat::kSrt ? AsSubtitles(whole.words, num_cues_)
                                           : FormatTranscript(whole, format_);
}

}  // namespace senone
