#include "language/lexicon.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "base/unicode.h"
#include "language/lexicon_file.h"
#include "language/units.h"

namespace senone {
namespace {

void CheckPronunciations(const std::string& word, const std::vector<Lexicon::Pronunciation>& pronunciations) {
  constexpr std::size_t kMostPronunciations = 1000, kMostPhones = 1000;
  if (word.empty()) Fail("a word is empty");
  if (pronunciations.empty() || pronunciations.size() > kMostPronunciations)
    Fail("the word {} must have 1 to {} pronunciations", Quoted(word), kMostPronunciations);
  for (const auto& [phones, probability, output] : pronunciations) {
    if (phones.empty() || std::ranges::any_of(phones, &std::string::empty))
      Fail("the word {} has no phones", Quoted(word));
    if (phones.size() > kMostPhones) Fail("the word {} has more than {} phones", Quoted(word), kMostPhones);
    const bool is_probability = probability > 0 && probability <= 1;
    if (!is_probability)
      Fail("the word {} has the probability {}, which is not between 0 and 1", Quoted(word), probability);
  }
}

}  // namespace

Lexicon::Lexicon(const std::string& name) {
  auto words = ReadLexiconFile(name);
  if (words.empty()) Fail("{} holds no words", name);
  WithContext(name, [&] {
    for (auto& [word, pronunciations] : words) Set(word, std::move(pronunciations));
  });
}

const std::string* Lexicon::Match(std::string_view word) const {
  if (const auto exact = words_.find(std::string(word)); exact != words_.end()) return &exact->first;
  const auto [first, last] = spellings_.equal_range(FoldCase(word));
  std::set<std::string> spellings;  // In order, so that the choice among equals is always the same.
  for (auto entry = first; entry != last; ++entry) spellings.insert(entry->second);
  if (spellings.empty()) return nullptr;

  const std::string composed = Nfc(word);
  const auto& [chosen, pronunciations] = *words_.find(*spellings.begin());
  bool is_ambiguous = false;
  for (const std::string& spelling : spellings) {
    const auto other = words_.find(spelling);
    if (Nfc(spelling) == composed) return &other->first;
    is_ambiguous =
        is_ambiguous || !std::ranges::is_permutation(other->second, pronunciations, {},
                                                     &Pronunciation::phones, &Pronunciation::phones);
  }
  return is_ambiguous ? nullptr : &chosen;
}

std::vector<std::string> Lexicon::Phones() const {
  std::set<std::string_view> used;
  for (const auto& [word, pronunciations] : words_) {
    for (const Pronunciation& pronunciation : pronunciations)
      used.insert(pronunciation.phones.begin(), pronunciation.phones.end());
  }
  std::vector<std::string> phones{std::string(Units::kSilenceName)};
  for (const std::string_view phone : used) {
    if (!SameIgnoringCase(phone, Units::kSilenceName)) phones.emplace_back(phone);
  }
  return phones;
}

void Lexicon::Set(const std::string& word, std::vector<Pronunciation> pronunciations) {
  CheckPronunciations(word, pronunciations);
  std::vector<Pronunciation> distinct;
  for (Pronunciation& pronunciation : pronunciations) {
    const auto same = std::ranges::find_if(distinct, [&](const Pronunciation& other) {
      return other.phones == pronunciation.phones && other.output == pronunciation.output;
    });
    if (same == distinct.end()) {
      distinct.push_back(std::move(pronunciation));
    } else {
      same->probability = std::max(same->probability, pronunciation.probability);
    }
  }
  if (words_.insert_or_assign(word, std::move(distinct)).second) spellings_.emplace(FoldCase(word), word);
}

std::string Lexicon::Text() const {
  std::string text;
  for (const auto& [word, pronunciations] : words_) {
    for (const Pronunciation& pronunciation : pronunciations) text += LexiconLine(word, pronunciation);
  }
  return text;
}

}  // namespace senone
