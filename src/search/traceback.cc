#include "search/traceback.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "base/index_table.h"

namespace senone {

Trail Traceback::Add(Trail trail, Kind kind, int label, int end_of_sound, int end) {
  const Record previous = records_[trail.record];
  // Rivals wait in the trail for the next word's record.
  const bool is_word = kind == Kind::kWord;
  records_.push_back(
      {.before = is_word ? trail : Trail{trail.record},
       .kind = kind,
       .label = label,
       .word_begin = previous.kind == Kind::kState ? previous.word_begin : previous.end,
       .end_of_sound = end_of_sound,
       .end = end,
       .words_hash = is_word ? IndexTable::Hash(previous.words_hash, label, 1) : previous.words_hash});
  return is_word ? Trail{Size() - 1} : Trail{Size() - 1, trail.rival, trail.margin};
}

Trail Traceback::AfterState(Trail trail, int state, int end) {
  return Add(trail, Kind::kState, state, end, end);
}

Trail Traceback::AfterPause(Trail trail, int end) {
  // Pauses in a row are one record.
  if (const Record& last = records_[trail.record]; last.kind == Kind::kPause)
    trail.record = last.before.record;
  return Add(trail, Kind::kPause, 0, end, end);
}

Trail Traceback::AfterWord(Trail trail, int word, int end_of_sound, int end) {
  return Add(trail, Kind::kWord, word, end_of_sound, end);
}

// Moves the latest of the paths' records back to its parent, until only one record is left.
int Traceback::CommonAncestor(std::span<Trail* const> trails) const {
  std::vector<bool> is_open(records_.size());
  int num_open = 0;
  const auto open = [&](int record) {
    if (!is_open[record]) ++num_open;
    is_open[record] = true;
  };
  for (const Trail* trail : trails) open(trail->record);
  for (int record = Size() - 1; record > 0; --record) {
    if (!is_open[record]) continue;
    if (--num_open == 0) return record;
    open(records_[record].before.record);
  }
  return 0;
}

void Traceback::Collect(std::span<Trail* const> trails) {
  const int root = CommonAncestor(trails);
  if (root > 0) Append(*trails.front(), root, settled_);

  // Only rivals reach back beyond the new root. They are cut off there, as 0 is also the root's new number.
  std::vector<int> numbers(records_.size());
  const auto keep = [&](const Trail& trail) {
    for (const int record : {trail.record, trail.rival}) numbers[record] = record > root;
  };
  const auto renumber = [&](Trail& trail) {
    trail = {numbers[trail.record], numbers[trail.rival], trail.margin};
  };
  for (const Trail* trail : trails) keep(*trail);
  for (int record = Size() - 1; record > root; --record) {
    if (numbers[record] != 0) keep(records_[record].before);
  }
  (records_[0] = records_[root]).before = {};
  int size = 1;
  for (int record = root + 1; record < Size(); ++record) {
    if (numbers[record] == 0) continue;
    numbers[record] = size;
    renumber((records_[size++] = records_[record]).before);
  }
  records_.resize(size);
  for (Trail* trail : trails) renumber(*trail);
}

Hypothesis Traceback::Unsettled(const Trail& trail) const {
  Hypothesis hypothesis;
  Append(trail, trail.record, hypothesis);
  return hypothesis;
}

// Appends the best path up to its record `last`. The rivals that it met later count too.
void Traceback::Append(const Trail& best, int last, Hypothesis& hypothesis) const {
  std::vector<int> path;
  std::map<int, float> odds_against;
  for (Trail trail = best; trail.record > 0; trail = records_[trail.record].before) {
    if (trail.record <= last) path.push_back(trail.record);
    if (trail.margin == Trail::kNoRival) continue;
    for (const int record : DisputedWords(trail)) odds_against[record] += std::exp(-trail.margin);
  }
  for (const int number : std::views::reverse(path)) {
    const Record& record = records_[number];
    if (record.kind == Kind::kWord)
      hypothesis.words.push_back(
          {record.label, record.word_begin, record.end_of_sound, 1 / (1 + odds_against[number])});
    if (record.kind == Kind::kState)
      hypothesis.states.push_back({record.label, records_[record.before.record].end, record.end});
  }
}

// The records of the trail's words that its rival lacks.
std::vector<int> Traceback::DisputedWords(const Trail& trail) const {
  std::vector<int> ours, theirs;
  for (int our = trail.record, their = trail.rival; our != their;) {
    int& later = our > their ? our : their;
    if (records_[later].kind == Kind::kWord) (our > their ? ours : theirs).push_back(later);
    later = records_[later].before.record;
  }
  std::erase_if(ours, [&](int our) {
    return std::ranges::any_of(theirs, [&](int their) {
      const Record &a = records_[our], &b = records_[their];
      return a.label == b.label && a.word_begin < b.end && b.word_begin < a.end;
    });
  });
  return ours;
}

}  // namespace senone
