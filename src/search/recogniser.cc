#include "search/recogniser.h"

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

}  // namespace

std::vector<int> FlatStart(const Lexicon& lexicon, std::span<const std::string> words, int frames) {
  std::vector<int> states;
  for (const std::string& word : words) {
    // Any pronunciation is as good a guess as another, and each needs some frames to be learnt from.
    const Lexicon::Pronunciations& choices = lexicon.Pronounce(word);
    const Lexicon::Pdfs& pdfs = choices[frames % choices.size()];
    states.insert(states.end(), pdfs.begin(), pdfs.end());
  }
  const Lexicon::Pdfs silence = Lexicon::Silence();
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

std::vector<int> Align(const Lexicon& lexicon, std::span<const std::string> words,
                       const HostMatrix& log_likelihoods) {
  SearchGraph graph{.num_junctions = static_cast<int>(words.size()) + 1};
  for (int i = 0; i < graph.num_junctions; ++i) {
    graph.chains.push_back({i, i, Lexicon::Silence()});
    if (i == 0) continue;
    for (const Lexicon::Pdfs& pdfs : lexicon.Pronounce(words[i - 1]))
      graph.chains.push_back({i - 1, i, pdfs});
  }
  return Search(graph, lexicon.NumPdfs(), log_likelihoods).pdfs;
}

WordLoop::WordLoop(const Lexicon& lexicon, double word_penalty) : num_pdfs_(lexicon.NumPdfs()) {
  graph_.chains.push_back({0, 0, Lexicon::Silence()});
  for (const auto& [word, pronunciations] : lexicon.Words()) {
    for (const Lexicon::Pdfs& pdfs : pronunciations) {
      if (pdfs != Lexicon::Silence()) graph_.chains.push_back({0, 0, pdfs, word, word_penalty});
    }
  }
}

std::vector<std::string> WordLoop::Decode(const HostMatrix& log_likelihoods) const {
  return Search(graph_, num_pdfs_, log_likelihoods).words;
}

}  // namespace senone
