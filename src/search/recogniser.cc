#include "search/recogniser.h"

#include <cmath>

#include "base/log.h"

namespace senone {
namespace {

BestPath Search(const SearchGraph& graph, int num_pdfs, const HostMatrix& log_likelihoods) {
  if (log_likelihoods.rows > 0 && log_likelihoods.cols != num_pdfs) {
    Fail("there are {} log-likelihoods a frame, but the lexicon has {} pdfs; was the model trained with it?",
         log_likelihoods.cols, num_pdfs);
  }
  return Viterbi(graph, log_likelihoods).value_or(BestPath{});
}

std::vector<int> PdfsOf(const Units& units, std::span<const std::string> phones) {
  std::vector<int> pdfs;
  for (const int symbol : units.Spell(phones)) {
    for (const HmmState& state : units.States(Units::kSilence, symbol)) pdfs.push_back(state.enter);
  }
  return pdfs;
}

std::vector<int> SilencePdfs() { return {0, 1, 2}; }

}  // namespace

Units ThreeStateUnits(const Lexicon& lexicon) { return Units({Topology::kThreeStates, lexicon.Phones()}); }

std::vector<int> FlatStart(const Lexicon& lexicon, const Units& units, std::span<const std::string> words,
                           int frames) {
  std::vector<int> states;
  for (const std::string& word : words) {
    // Any pronunciation is as good a guess as another, and each needs some frames to be learnt from.
    const auto& choices = lexicon.Words().at(word);
    const std::vector<int> pdfs = PdfsOf(units, choices[frames % choices.size()].phones);
    states.insert(states.end(), pdfs.begin(), pdfs.end());
  }
  const std::vector<int> silence = SilencePdfs();
  if (states.empty()) {
    states = silence;
  } else if (std::ssize(states) + 2 * std::ssize(silence) <= frames) {
    states.insert(states.begin(), silence.begin(), silence.end());
    states.insert(states.end(), silence.begin(), silence.end());
  }
  if (std::ssize(states) > frames) return {};
  std::vector<int> alignment(frames);
  for (int t = 0; t < frames; ++t) alignment[t] = states[t * states.size() / frames];
  return alignment;
}

std::vector<int> Align(const Lexicon& lexicon, const Units& units, std::span<const std::string> words,
                       const HostMatrix& log_likelihoods) {
  SearchGraph graph{.num_junctions = static_cast<int>(words.size()) + 1};
  for (int i = 0; i < graph.num_junctions; ++i) {
    graph.chains.push_back({i, i, SilencePdfs()});
    if (i == 0) continue;
    for (const Lexicon::Pronunciation& pronunciation : lexicon.Words().at(words[i - 1]))
      graph.chains.push_back(
          {i - 1, i, PdfsOf(units, pronunciation.phones), {}, -std::log(pronunciation.probability)});
  }
  return Search(graph, units.NumOutputs(), log_likelihoods).pdfs;
}

WordLoop::WordLoop(const Lexicon& lexicon, double word_penalty) {
  const Units units = ThreeStateUnits(lexicon);
  num_pdfs_ = units.NumOutputs();
  graph_.chains.push_back({0, 0, SilencePdfs()});
  for (const auto& [word, pronunciations] : lexicon.Words()) {
    for (const auto& [phones, probability, output] : pronunciations) {
      const std::vector<int> pdfs = PdfsOf(units, phones);
      if (pdfs != SilencePdfs())
        graph_.chains.push_back({0, 0, pdfs, output.value_or(word), word_penalty - std::log(probability)});
    }
  }
}

std::vector<std::string> WordLoop::Decode(const HostMatrix& log_likelihoods) const {
  return Search(graph_, num_pdfs_, log_likelihoods).words;
}

}  // namespace senone
