#include "language/lexicon.h"

#include <algorithm>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "io/text_table.h"

namespace senone {
namespace {

constexpr const char* kSilencePhone = "sil";

// A comment or a probability would silently add phones, and so renumber the pdfs.
void RequirePronunciation(const TextLine& line) {
  if (line.key == "#" || line.key == ";;;")
    Fail("a line starts with {}, but a lexicon has no comments; remove the line, or rename the word",
         line.key);
  if (line.rest.empty()) Fail("the word {} has no phones", Quoted(line.key));
  const std::string first = line.Fields()[0];
  if (first.find('.') != std::string::npos && TryParse<double>(first))
    Fail("the word {} has the number {} as a phone; give the lexicon without probabilities", Quoted(line.key),
         first);
}

}  // namespace

Lexicon::Lexicon(const std::string& name) : name_(name), phones_{kSilencePhone} {
  const std::vector<TextLine> lines = ReadTextLines(name);
  std::set<std::string> speech;
  for (const TextLine& line : lines) {
    WithContext(name, [&] { RequirePronunciation(line); });
    for (const std::string& phone : line.Fields()) {
      if (!SameIgnoringCase(phone, kSilencePhone)) speech.insert(phone);
    }
  }
  if (speech.empty()) Fail("{} holds no words", name);
  phones_.insert(phones_.end(), speech.begin(), speech.end());

  for (const TextLine& line : lines) {
    Pdfs& pdfs = words_[line.key].emplace_back();
    for (const std::string& phone : line.Fields()) {
      const auto place = speech.contains(phone) ? std::lower_bound(phones_.begin() + 1, phones_.end(), phone)
                                                : phones_.begin();
      const int first = kStatesPerPhone * static_cast<int>(place - phones_.begin());
      for (int state = 0; state < kStatesPerPhone; ++state) pdfs.push_back(first + state);
    }
  }
}

const Lexicon::Pronunciations& Lexicon::Pronounce(const std::string& word) const {
  const auto found = words_.find(word);
  if (found == words_.end()) Fail("the word {} is not in {}", Quoted(word), name_);
  return found->second;
}

std::vector<std::string> Lexicon::KnownWords(std::vector<std::string> words, const std::string& oov) const {
  for (std::string& word : words) {
    if (!oov.empty() && !words_.contains(word)) word = oov;
    Pronounce(word);
  }
  return words;
}

}  // namespace senone
