#include "language/transcripts.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/log.h"
#include "base/unicode.h"
#include "io/text_table.h"
#include "language/hmm_graph.h"
#include "language/unit_choice.h"
#include "language/unknown_words.h"

namespace senone {
namespace {

// Such as <unk> or [laughter], whose letters were not spoken.
bool IsTag(std::string_view word) {
  return word.size() > 2 &&
         ((word.starts_with('<') && word.ends_with('>')) || (word.starts_with('[') && word.ends_with(']')));
}

bool Suit(const Units& units, const Units::Inventory& plain) {
  return units.GetInventory().topology == plain.topology && units.GetInventory().letters == plain.letters &&
         std::ranges::all_of(plain.phones,
                             [&](const std::string& phone) { return units.FindPhone(phone).has_value(); });
}

}  // namespace

Transcripts::Transcripts(std::span<const std::string> files, const Lexicon& lexicon, Topology topology,
                         const std::optional<Units>& trained)
    : units_(ReadAndChooseUnits(files, lexicon, topology, trained)), model_(SpellAndCount(units_)) {}

Units Transcripts::ReadAndChooseUnits(std::span<const std::string> files, const Lexicon& lexicon,
                                      Topology topology, const std::optional<Units>& trained) {
  vocabulary_[""].pronunciations = {{{std::string(Units::kNoiseName)}}};
  Read(files.front(), lexicon);
  for (const auto& [key, words] : words_of_) training_keys_.push_back(key);
  for (const std::string& file : files.subspan(1)) Read(file, lexicon);
  Units::Inventory plain = PlainInventory(lexicon, topology);
  if (trained && Suit(*trained, plain)) return *trained;
  return ChooseUnits(std::move(plain), [this](const Units& units) { return SpellAndCount(units); });
}

void Transcripts::Read(const std::string& file, const Lexicon& lexicon) {
  const TextTable table(file);
  UnknownWords unknown;
  const auto entry_for = [&](const std::string& word) {
    if (lexicon.Words().empty()) {
      const auto [entry, is_new] = vocabulary_.try_emplace(IsTag(word) ? "" : Nfc(word));
      if (is_new) entry->second.pronunciations = {{Letters(FoldCase(word))}};
      return entry;
    }
    const std::string* const known = unknown.Match(lexicon, word);
    const auto [entry, is_new] = vocabulary_.try_emplace(known != nullptr ? *known : "");
    if (is_new) entry->second.pronunciations = lexicon.Words().at(entry->first);
    return entry;
  };
  bool any_word = false;
  for (const TextLine& line : table.Lines()) {
    WithContext(table.Where(line.key), [&] {
      std::vector<const Vocabulary::value_type*> words;
      for (const std::string& word : line.Fields()) words.push_back(&*entry_for(word));
      any_word = any_word || !words.empty();
      if (words_of_.try_emplace(line.key, words).first->second != words)
        Fail("an earlier file gives it other words");
    });
  }
  if (!any_word) Fail("{} holds no words", table.Name());
  unknown.Report(table.Name(), "are trained as noise");
}

// All the lexicon's phones get outputs, so that any of its words can be decoded.
Units::Inventory Transcripts::PlainInventory(const Lexicon& lexicon, Topology topology) const {
  Units::Inventory plain{
      .topology = topology, .phones = lexicon.Phones(), .letters = lexicon.Words().empty()};
  std::set<std::string> others = {std::string(Units::kNoiseName)};
  if (plain.letters) {
    for (const auto& [spelling, word] : vocabulary_)
      others.insert(word.pronunciations[0].phones.begin(), word.pronunciations[0].phones.end());
  }
  for (const std::string& phone : plain.phones) others.erase(phone);
  plain.phones.insert(plain.phones.end(), others.begin(), others.end());
  return plain;
}

SymbolModel Transcripts::SpellAndCount(const Units& units) {
  for (auto& [spelling, word] : vocabulary_) {
    double total = 0;
    for (const Lexicon::Pronunciation& each : word.pronunciations) total += each.probability;
    std::map<std::vector<int>, double> shares;  // A path that came twice would count twice.
    for (const Lexicon::Pronunciation& each : word.pronunciations)
      shares[units.Spell(each.phones)] += each.probability / total;
    word.forms.clear();
    for (const auto& [symbols, share] : shares) word.forms.push_back({symbols, share});
  }
  SymbolModel model;
  for (const auto& [key, words] : words_of_) model.Count(GraphOf(units, key));
  return model;
}

SymbolGraph Transcripts::GraphOf(const Units& units, const std::string& key) const {
  std::vector<const SpokenForms*> words;
  for (const Vocabulary::value_type* word : words_of_.at(key)) words.push_back(&word->second.forms);
  return TranscriptGraph(units, words);
}

Transcripts::Numerator Transcripts::NumeratorOf(const std::string& key) const {
  SymbolGraph symbols = GraphOf(GetUnits(), key);
  if (GetUnits().GetInventory().topology == Topology::kCtc) {
    for (SymbolGraph::Arc& arc : symbols.arcs) arc.weight = 1;
  } else {
    model_.Weigh(symbols);
  }
  const HmmGraph graph = ExpandToStates(GetUnits(), symbols);
  return {PackedInLogs(graph), static_cast<int>(graph.states.size()), graph.FewestFrames()};
}

std::vector<std::int32_t> Transcripts::Denominator(double leak) const {
  if (GetUnits().GetInventory().topology == Topology::kCtc) return {};
  // Even the rarest node must gain something, as that is what bounds the backward sweep's values.
  constexpr double kFewestOccurrences = 0.1;
  std::vector<double> leaks;
  double total = 0;
  for (const auto& [node, occurrences] : model_.NodeCounts())
    total += leaks.emplace_back(std::max(occurrences, kFewestOccurrences));
  for (double& share : leaks) share *= leak / total;
  return PackedWithLeak(ExpandToStates(GetUnits(), model_.Graph(), leaks));
}

int Transcripts::EditsFrom(const std::string& key, std::span<const int> phones) const {
  return EditsToFit(GetUnits(), GraphOf(GetUnits(), key), phones);
}

std::vector<std::vector<std::string>> Transcripts::TrainingSentences(const std::string& unknown) const {
  std::vector<std::vector<std::string>> sentences;
  for (const std::string& key : training_keys_) {
    std::vector<std::string>& sentence = sentences.emplace_back();
    for (const Vocabulary::value_type* word : words_of_.at(key))
      sentence.push_back(word->first.empty() ? unknown : word->first);
  }
  return sentences;
}

}  // namespace senone
