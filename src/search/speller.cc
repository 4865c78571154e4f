#include "search/speller.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "base/unicode.h"

namespace senone {

Units ThreeStateUnits(const Lexicon& lexicon) { return Units({Topology::kThreeStates, lexicon.Phones()}); }

Speller::Speller(const Units& units, const Lexicon& lexicon) : units_(units), lexicon_(lexicon) {
  if (!units.GetInventory().letters) return;
  for (const std::string& letter : units.GetInventory().phones) letters_.emplace(FoldCase(letter), letter);
}

std::vector<int> Speller::SpellLetters(std::string_view word) const {
  std::vector<std::string> letters = Letters(word);
  for (std::string& letter : letters) {
    if (units_.FindPhone(letter)) continue;
    const auto other_case = letters_.find(FoldCase(letter));
    if (other_case == letters_.end()) return {};
    letter = other_case->second;
  }
  return units_.Spell(letters);
}

bool Speller::IsGivenInUnits(const std::string& entry) const {
  return std::ranges::all_of(lexicon_.Words().at(entry), [&](const Lexicon::Pronunciation& each) {
    return std::ranges::all_of(each.phones,
                               [&](const std::string& phone) { return units_.FindPhone(phone).has_value(); });
  });
}

std::vector<Spelling> Speller::Spell(const Vocabulary& vocabulary, int word) const {
  const std::string text(vocabulary[word]);
  std::vector<Spelling> spellings;
  WithContext("the word " + Quoted(text), [&] {
    const std::string* const entry = lexicon_.Match(text);
    if (units_.GetInventory().letters && !(entry && IsGivenInUnits(*entry))) {
      if (std::vector<int> symbols = SpellLetters(text); !symbols.empty())
        spellings.push_back({word, std::move(symbols), 0, text});
    } else if (entry) {
      for (const auto& [phones, probability, output] : lexicon_.Words().at(*entry))
        spellings.push_back({word, units_.Spell(phones), std::log(probability), output.value_or(text)});
    }
  });
  return spellings;
}

RecognitionGraph BuildRecognitionGraph(const Grammar& grammar, const Speller& speller) {
  std::vector<Spelling> spellings;
  std::vector<std::string> missing;
  for (int word = 0; word < grammar.vocabulary.Size(); ++word) {
    const std::string_view text = grammar.vocabulary[word];
    const bool is_unknown_mark = SameIgnoringCase(text, "<unk>");
    if (text == kSentenceStart || text == kSentenceEnd) continue;
    if (is_unknown_mark && speller.GetUnits().GetInventory().letters) continue;
    std::vector<Spelling> choices = speller.Spell(grammar.vocabulary, word);
    if (choices.empty() && !is_unknown_mark) missing.emplace_back(text);
    for (Spelling& choice : choices) {
      if (choice.symbols.size() > 1 || choice.symbols[0] != Units::kSilence)
        spellings.push_back(std::move(choice));
    }
  }
  if (spellings.empty()) Fail("none of the words to recognise has a pronunciation");
  return {SearchGraph(HmmTable(speller.GetUnits()), grammar, std::move(spellings)), std::move(missing)};
}

}  // namespace senone
