#include "search/decoder.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "base/log.h"
#include "base/ordered_work.h"
#include "base/text.h"
#include "io/for_each_matrix.h"
#include "search/posterior_check.h"

namespace senone {
namespace {

Grammar GrammarOf(const Lexicon& lexicon, const DecoderOptions& options) {
  if (!options.lm.empty() && !options.phrases.empty()) Fail("give either --lm or --phrases, not both");
  if (!options.lm.empty()) return ReadLanguageModel(options.lm, options.added_words);
  if (!options.phrases.empty()) return ReadPhrases(options.phrases);
  std::vector<std::string> words;
  for (const auto& [word, pronunciations] : lexicon.Words()) words.push_back(word);
  return WordLoop(words);
}

SearchGraph GraphOf(const Units& units, const Lexicon& lexicon, const DecoderOptions& options) {
  const Grammar grammar = GrammarOf(lexicon, options);
  const std::string source = !options.lm.empty()        ? options.lm
                             : !options.phrases.empty() ? options.phrases
                                                        : "the lexicon";
  auto [graph, missing] =
      WithContext(source, [&] { return BuildRecognitionGraph(grammar, Speller(units, lexicon)); });
  if (!missing.empty()) {
    const char* reason =
        units.GetInventory().letters ? "a letter that the model lacks" : "no entry in the lexicon";
    if (!options.phrases.empty()) Fail("{}: the word {} has {}", source, Quoted(missing[0]), reason);
    Warn("{}: left out {} words with {}, such as {}", source, missing.size(), reason, Quoted(missing[0]));
  }
  return std::move(graph);
}

SearchOptions SearchOptionsOf(const Units& units, int num_words, const DecoderOptions& options) {
  // A model of frames counts each frame as independent evidence, so its scores are about ten times too sharp.
  const bool is_frame_model = units.GetInventory().topology == Topology::kThreeStates;
  SearchOptions defaults;
  if (options.lm.empty()) {
    defaults.word_penalty = is_frame_model ? 30 : std::log(std::max(num_words, 2));
  } else {
    defaults = {.beam = 15,
                .acoustic_scale = is_frame_model ? 0.1F : 0.8F,
                .word_penalty = is_frame_model ? 0 : 1.2F,
                .silence_probability = 0.2F};
  }
  return {.beam = options.beam.value_or(defaults.beam),
          .max_active = options.max_active,
          .acoustic_scale = options.acoustic_scale.value_or(defaults.acoustic_scale),
          .word_penalty = options.word_penalty.value_or(defaults.word_penalty),
          .silence_probability = options.silence_probability.value_or(defaults.silence_probability)};
}

}  // namespace

Decoder::Decoder(const Units& units, const Lexicon& lexicon, const DecoderOptions& options)
    : graph_(GraphOf(units, lexicon, options)),
      search_options_(SearchOptionsOf(units, graph_.Words().Size(), options)),
      has_phrases_(!options.phrases.empty()) {}

Hypothesis Decoder::Finish(Search& search) const {
  SearchResult result = search.Finish();
  return has_phrases_ && !result.is_complete ? Hypothesis{} : std::move(result.hypothesis);
}

int Decoder::DecodeTable(const std::string& rspecifier, int num_threads, const Report& report) const {
  // So many wait for each thread that a long utterance holds up no others.
  const int most_left = 4 * num_threads - 3;
  using Decoded = std::pair<std::string, Hypothesis>;
  OrderedWork<Decoded, std::optional<Search>> work(num_threads);
  const auto take = [&](const Decoded& decoded) { report(decoded.first, decoded.second); };
  const int count = ForEachMatrix(rspecifier, [&](const std::string& utterance, HostMatrix& frames) {
    if (frames.rows > 0) RequireOutputs(graph_.Hmms(), frames.cols);
    RefusePosteriors(frames);
    work.Add([this, utterance, own = std::exchange(frames, {})](std::optional<Search>& search) {
      if (!search) search.emplace(NewSearch());
      search->Advance(own);
      return Decoded{utterance, Finish(*search)};
    });
    work.Drain(most_left, take);
  });
  work.Drain(0, take);
  return count;
}

}  // namespace senone
