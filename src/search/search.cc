#include "search/search.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "base/log.h"

namespace senone {
namespace {

// Above the score of what is impossible.
constexpr float kLowestCutoff = std::numeric_limits<float>::lowest();

}  // namespace

void RequireOutputs(const HmmTable& hmms, std::size_t scores) {
  if (std::cmp_not_equal(scores, hmms.NumOutputs())) {
    Fail(
        "there are {} log-likelihoods a frame, but the lexicon or the units have {} pdfs; was the model "
        "trained with them?",
        scores, hmms.NumOutputs());
  }
}

inline void Search::TokenSet::Add(const Token& token, const Traceback& traceback) {
  const auto [place, is_new] =
      places.FindOrAdd(IndexTable::Hash(token.state, token.node, token.hmm_state), [&](int i) {
        return tokens[i].state == token.state && tokens[i].node == token.node &&
               tokens[i].hmm_state == token.hmm_state;
      });
  if (is_new) return tokens.push_back(token);
  Token& kept = tokens[place];
  kept.expansion = std::max(kept.expansion, token.expansion);
  if (token.score <= kept.score) return traceback.Merge(kept.trail, token.trail, kept.score - token.score);
  const Trail loser = std::exchange(kept.trail, token.trail);
  traceback.Merge(kept.trail, loser, token.score - kept.score);
  kept.score = token.score;
  kept.entered = token.entered;
}

void Search::TokenSet::Clear() {
  tokens.clear();
  places.Clear();
}

Search::Search(const SearchGraph& graph, const SearchOptions& options)
    : graph_(graph),
      hmms_(graph.Hmms()),
      options_(options),
      log_odds_of_pause_(std::log(options.silence_probability / (1 - options.silence_probability))),
      look_ahead_(graph),
      scores_(hmms_.NumOutputs()),
      best_entries_(hmms_.NumContexts()) {
  Start();
}

void Search::Start() {
  frame_ = next_collection_ = 0;
  offset_ = graph_.StartScore();
  beam_ = options_.beam;
  traceback_ = {};
  active_.clear();
  boundaries_.Clear();
  boundaries_.Add({graph_.Start(), Units::kSilence, HmmTable::kNoOutput, 0}, traceback_);
}

void Search::Advance(const HostMatrix& frames) {
  for (int t = 0; t < frames.rows; ++t) Advance(frames.Row(t));
}

void Search::Advance(std::span<const float> scores) {
  if (frame_ == std::numeric_limits<int>::max()) Fail("an utterance has more than {} frames", frame_);
  TakeScores(scores);
  if (look_ahead_.ClearIfFull()) {
    for (Token& token : active_) token.expansion = kUnexpanded;
  }
  // The cutoff rises as better tokens are found. This start spares most of those that it would later drop.
  cutoff_ = kLowestCutoff;
  for (const Token& token : active_)
    cutoff_ = std::max(cutoff_, token.score + scores_[hmms_[token.hmm_state].stay] - beam_);

  for (Token& token : active_) Extend(token);
  for (const Token& boundary : boundaries_.tokens) StartWordOrPause(boundary);
  boundaries_.Clear();
  ++frame_;
  Prune();
  if (frame_ >= next_collection_) CollectBackPointers();
}

std::optional<int> Search::StartOfBlanks() const {
  if (active_.empty() || IsInPause() || !hmms_[active_.front().hmm_state].is_blank) return std::nullopt;
  return active_.front().entered;
}

void Search::TakeScores(std::span<const float> scores) {
  constexpr float kFloor = -1e20F;  // Sums of such scores stay finite.
  RequireOutputs(hmms_, scores.size());
  const float highest = std::ranges::max(scores), scale = options_.acoustic_scale;
  offset_ += static_cast<double>(scale) * highest;
  std::ranges::transform(scores, scores_.begin(),
                         [=](float score) { return std::max(kFloor, scale * (score - highest)); });
  for (int context = 0; context < hmms_.NumContexts(); ++context) {
    float best = kFloor;
    for (const HmmTable::Entry& entry : hmms_.EntriesAfter(context))
      best = std::max(best, scores_[entry.output]);
    best_entries_[context] = best;
  }
}

inline void Search::Propose(const Token& token) {
  if (token.score < cutoff_) return;
  cutoff_ = std::max(cutoff_, token.score - beam_);
  next_.Add(token, traceback_);
}

inline int Search::ExpansionOf(Token& token) {
  if (token.expansion == kUnexpanded) token.expansion = look_ahead_.Expand(token.state, token.node);
  return token.expansion;
}

inline Trail Search::TrailAfter(const Token& token) {
  return options_.trace_states ? traceback_.AfterState(token.trail, token.hmm_state, frame_) : token.trail;
}

// An expansion costs several cache misses, and most would give only phones that the frame rules out.
inline bool Search::IsWorthExpanding(const Token& token) const {
  if (token.expansion != kUnexpanded || token.node == kPause) return true;
  const SearchGraph::Node& node = graph_.NodeAt(token.node);
  if (node.num_endings > 0) return true;
  const std::span<const HmmTable::Entry> entries = hmms_.EntriesAfter(hmms_[token.hmm_state].context);
  for (int child = node.first_child; child < node.first_child + node.num_children; ++child) {
    if (token.score + scores_[entries[graph_.NodeAt(child).symbol].output] >= cutoff_) return true;
  }
  return false;
}

// Takes a token into the frame in hand in every way: on to other phones, on to the next state, and staying.
inline void Search::Extend(Token& token) {
  const HmmTable::State& hmm = hmms_[token.hmm_state];
  // Steps only lower a score, so a phone cannot start from less than this.
  const float least_score = cutoff_ - best_entries_[hmm.context] + std::min(options_.word_penalty, 0.0F);
  const bool exits = hmm.exits && token.score >= least_score && IsWorthExpanding(token);
  if (exits || !hmm.is_last) {
    const Trail trail = TrailAfter(token);
    if (exits) {
      EndWordOrPause(token, trail, least_score, cutoff_ - PauseScore(hmm.context));
      if (token.node != kPause) EnterBranches(token.expansion, hmm.context, hmm.barred, token.score, trail);
    }
    if (!hmm.is_last) {
      const int next = token.hmm_state + 1;
      Propose({token.state, token.node, next, token.score + scores_[hmms_[next].enter], trail, frame_,
               token.expansion});
    }
  }
  token.score += scores_[hmm.stay];
  Propose(token);
}

// To start a pause with the frame in hand.
inline float Search::PauseScore(int context) const {
  if (frame_ > 0 && !hmms_.PausesBetweenWords()) return Grammar::kImpossible;
  return log_odds_of_pause_ + scores_[hmms_.EntriesAfter(context)[Units::kSilence].output];
}

// Leaves out word ends that are too low both for another word and for a pause to follow.
inline void Search::EndWordOrPause(Token& token, const Trail& trail, float least_score,
                                   float least_to_pause) {
  const HmmTable::State& hmm = hmms_[token.hmm_state];
  if (token.node == kPause) {
    const Trail after = traceback_.AfterPause(trail, frame_);
    const int barred = hmms_.RepeatsPauses() ? HmmTable::kNoOutput : HmmTable::kAnyPause;
    return boundaries_.Add({token.state, hmm.context, barred, token.score, after}, traceback_);
  }
  for (const LookAhead::Step& ending : look_ahead_.Endings(ExpansionOf(token))) {
    const float score = token.score + ending.score;
    if (score < least_score) break;
    if (score + graph_.BestScore(ending.state) < least_score && score < least_to_pause) continue;
    const int end_of_sound = hmm.is_blank ? token.entered : frame_;
    const Trail after = ending.label == SearchGraph::kNoWord
                            ? traceback_.AfterPause(trail, frame_)
                            : traceback_.AfterWord(trail, ending.label, end_of_sound, frame_);
    boundaries_.Add({ending.state, hmm.context, hmm.barred, score, after}, traceback_);
  }
}

inline void Search::EnterBranches(int expansion, int context, int barred, float score, const Trail& trail) {
  const std::span<const HmmTable::Entry> entries = hmms_.EntriesAfter(context);
  const float best_entry = best_entries_[context];
  for (const LookAhead::Step& branch : look_ahead_.Branches(expansion)) {
    const float before = score + branch.score;
    if (before + best_entry < cutoff_) break;
    const HmmTable::Entry entry = entries[branch.label];
    if (entry.output != barred)
      Propose({branch.state, branch.place, entry.state, before + scores_[entry.output], trail, frame_});
  }
}

void Search::StartWordOrPause(const Token& boundary) {
  const int context = boundary.node, barred = boundary.hmm_state;
  const int silence = hmms_.EntriesAfter(context)[Units::kSilence].state;
  if (barred != HmmTable::kAnyPause)
    Propose({boundary.state, kPause, silence, boundary.score + PauseScore(context), boundary.trail, frame_});
  const float score = boundary.score - options_.word_penalty;
  if (score + graph_.BestScore(boundary.state) + best_entries_[context] >= cutoff_)
    EnterBranches(look_ahead_.Expand(boundary.state, SearchGraph::kRoot), context, barred, score,
                  boundary.trail);
}

void Search::Prune() {
  constexpr float kBeamSlack = 0.5;
  active_.swap(next_.tokens);
  next_.Clear();
  std::erase_if(active_, [&](const Token& token) { return token.score < cutoff_; });
  if (active_.empty()) return;
  const float best = std::ranges::max_element(active_, {}, &Token::score)->score;
  beam_ = options_.beam;
  if (NumActive() > options_.max_active) {
    const auto first_dropped = active_.begin() + options_.max_active;
    std::ranges::nth_element(active_, first_dropped, std::greater(), &Token::score);
    // The next frame would drop what a wider beam let in, too.
    beam_ = std::min(beam_, best - first_dropped->score + kBeamSlack);
    active_.erase(first_dropped, active_.end());
  }
  std::swap(active_.front(), *std::ranges::find(active_, best, &Token::score));
  for (Token& token : active_) token.score -= best;
  offset_ += best;
}

void Search::CollectBackPointers() {
  // A collection takes time in proportion to the records, so many records make it rarer.
  constexpr int kFewestFrames = 8, kRecordsForFrame = 1024;
  if (active_.empty()) return;
  std::vector<Trail*> trails;
  trails.reserve(active_.size());
  for (Token& token : active_) trails.push_back(&token.trail);
  traceback_.Collect(trails);
  const int wait = std::max(kFewestFrames, traceback_.Size() / kRecordsForFrame);
  next_collection_ = frame_ + std::min(wait, std::numeric_limits<int>::max() - frame_);
}

SearchResult Search::Finish() {
  for (Token& token : active_) {
    if (hmms_[token.hmm_state].exits) EndWordOrPause(token, TrailAfter(token), kLowestCutoff, kLowestCutoff);
  }
  TokenSet ends;  // All in one place, so that they merge.
  for (const Token& boundary : boundaries_.tokens) {
    const float score = boundary.score + graph_.StateAt(boundary.state).final_score;
    if (score >= kLowestCutoff) ends.Add({0, 0, 0, score, boundary.trail}, traceback_);
  }
  SearchResult result{.is_complete = !ends.tokens.empty(), .score = Grammar::kImpossible};
  if (const std::vector<Token>& best = result.is_complete ? ends.tokens : active_; !best.empty()) {
    traceback_.SettleAll(best.front().trail);
    result.score = offset_ + best.front().score;
  }
  result.hypothesis = TakeSettled();
  Start();
  return result;
}

}  // namespace senone
