#include "bundle/trained_words.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/unicode.h"
#include "language/kneser_ney.h"
#include "language/ngram_mixture.h"

namespace senone {
namespace {

bool HasAllPhones(const Units& units, const std::vector<std::string>& phones) {
  return std::ranges::all_of(phones,
                             [&](const std::string& phone) { return units.FindPhone(phone).has_value(); });
}

void KeepPronunciations(const Vocabulary& words, const Lexicon& earlier, const Units& units,
                        Lexicon& lexicon) {
  for (int word = 0; word < words.Size(); ++word) {
    const std::string* const entry = lexicon.Match(words[word]) ? nullptr : earlier.Match(words[word]);
    if (!entry) continue;
    std::vector<Lexicon::Pronunciation> usable = earlier.Words().at(*entry);
    std::erase_if(usable,
                  [&](const Lexicon::Pronunciation& each) { return !HasAllPhones(units, each.phones); });
    if (!usable.empty()) lexicon.Set(*entry, std::move(usable));
  }
}

}  // namespace

void KeepTrainedWords(const Transcripts& transcripts, ModelBundle& bundle) {
  const std::string unknown = "<unk>";
  const Units& units = transcripts.GetUnits();
  const bool letters = units.GetInventory().letters;
  KneserNey estimator;
  for (const std::vector<std::string>& sentence : transcripts.TrainingSentences(unknown))
    estimator.AddSentence(fmt::to_string(fmt::join(sentence, " ")));
  std::vector<Ngrams> models;
  models.push_back(estimator.Estimate());
  if (std::optional<Ngrams> earlier = bundle.NgramsOfRun()) {
    if (!letters) KeepPronunciations(earlier->vocabulary, bundle.LexiconOfRun(), units, bundle.lexicon);
    models.push_back(std::move(*earlier));
  }
  bundle.ngrams = MixNgrams(models, [&](std::string_view word) {
    if (SameIgnoringCase(word, unknown)) return false;
    return letters ? HasAllPhones(units, Letters(FoldCase(word))) : bundle.lexicon.Match(word) != nullptr;
  });
}

}  // namespace senone
