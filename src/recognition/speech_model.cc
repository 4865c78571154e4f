#include "recognition/speech_model.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "base/unicode.h"
#include "bundle/run_files.h"

namespace senone {
namespace {

// A word replaces the one that the lexicon has in another letter case, as that is the one that is looked up.
std::vector<std::string> AddWords(const std::string& file, const Units& units, Lexicon& lexicon) {
  const Lexicon additions(file);
  std::vector<std::string> words;
  for (auto [word, pronunciations] : additions.Words()) {
    for (Lexicon::Pronunciation& each : pronunciations) {
      if (units.GetInventory().letters) std::ranges::transform(each.phones, each.phones.begin(), FoldCase);
      WithContext(fmt::format("{}: the word {}", file, Quoted(word)),
                  [&] { return units.Spell(each.phones); });
    }
    const std::string* const known = lexicon.Match(word);
    words.push_back(known && !additions.Words().contains(*known) ? *known : word);
    lexicon.Set(words.back(), std::move(pronunciations));
  }
  return words;
}

}  // namespace

SpeechModel SpeechModel::Load(const std::string& directory, const SpeechModelOptions& options) {
  constexpr LatencyControl kLatency{.chunk = 150, .look_ahead = 60};  // For layers that run backward.
  if (std::error_code not_a_path; !std::filesystem::is_directory(directory, not_a_path))
    Fail("{} is no directory; give the one that nnet-train wrote", directory);
  const ScoringOptions scoring{.log_likelihoods = true};
  ModelBundle bundle = scoring.Read(directory);
  if (!bundle.front_end || !bundle.units) {
    Fail(
        "{} has no {}, as it was not trained on audio and transcripts; give nnet-forward's scores to "
        "senone-decode or senone-align",
        directory, bundle.front_end ? kUnits : kFrontEnd);
  }
  const FrontEnd front_end = *bundle.front_end;
  SpeechModel model{.front_end = front_end,
                    .filterbank = Filterbank(front_end.sample_rate, front_end.filterbank),
                    .units = *bundle.units,
                    .lexicon = bundle.LexiconOfRun()};
  if (!options.lexicon.empty()) model.added_words = AddWords(options.lexicon, model.units, model.lexicon);

  const Scorer scorer = scoring.ScorerFor(std::move(bundle));
  if (scorer.input_dim != model.filterbank.Dim()) {
    Fail("{}: the model takes {} features, but its {} gives {}", directory, scorer.input_dim, kFrontEnd,
         model.filterbank.Dim());
  }
  model.network = WithContext(directory, [&] {
    return std::make_unique<ForwarderPool>(scorer, options.precision, kLatency, options.num_threads);
  });
  model.row_seconds = static_cast<double>(TimingOf(scorer.model.layers).stride) *
                      model.filterbank.FrameShift() / front_end.sample_rate;
  return model;
}

TimedText SpeechModel::InSeconds(std::string_view text, std::int64_t begin, std::int64_t end,
                                 double duration) const {
  const auto seconds = [&](std::int64_t row) {
    return std::min(static_cast<double>(row) * row_seconds, duration);
  };
  return {std::string(text), seconds(begin), seconds(end)};
}

}  // namespace senone
