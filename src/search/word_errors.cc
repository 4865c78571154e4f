#include "search/word_errors.h"

#include <algorithm>
#include <functional>
#include <map>
#include <ranges>
#include <utility>

#include "base/log.h"

namespace senone {
namespace {

using Sentence = std::span<const std::string>;

// Element r turns the first r words of the reference into the hypothesis so far.
using EditRow = std::vector<WordErrors>;

EditRow FirstEditRow(Sentence reference) {
  EditRow row(reference.size() + 1);
  for (int r = 0; r < std::ssize(row); ++r) row[r].deletions = r;
  return row;
}

EditRow EditRowAfter(EditRow row, Sentence reference, Sentence more_hypothesis) {
  for (const std::string& word : more_hypothesis) {
    WordErrors diagonal = row[0];
    ++row[0].insertions;
    for (std::size_t r = 1; r < row.size(); ++r) {
      WordErrors inserted = row[r], deleted = row[r - 1], paired = std::exchange(diagonal, row[r]);
      ++inserted.insertions;
      ++deleted.deletions;
      if (word != reference[r - 1]) ++paired.substitutions;
      row[r] = std::ranges::min({inserted, deleted, paired}, {}, &WordErrors::Total);
    }
  }
  return row;
}

// Traces back from the last element of the row after `words` to the row `before` them, and returns the
// element that it reaches. Rows are computed again, half of the words at a time, so that few are held at
// once.
std::size_t TraceEdits(EditRow before, Sentence reference, Sentence words, std::vector<WordEdit>& edits) {
  std::size_t r = before.size() - 1;
  if (words.empty()) return r;
  if (const std::size_t half = words.size() / 2; half > 0) {
    before.resize(1 + TraceEdits(EditRowAfter(before, reference, words.first(half)), reference,
                                 words.subspan(half), edits));
    return TraceEdits(std::move(before), reference, words.first(half), edits);
  }
  for (const EditRow after = EditRowAfter(before, reference, words);
       after[r].Total() != before[r].Total() + 1; --r) {
    if (after[r].Total() != after[r - 1].Total() + 1) {
      if (reference[r - 1] != words[0]) edits.push_back({reference[r - 1], words[0]});
      return r - 1;
    }
    edits.push_back({reference[r - 1], ""});
  }
  edits.push_back({"", words[0]});
  return r;
}

std::vector<std::string> WordsOf(const TextTable& table, const std::string& key) {
  const TextLine* line = table.Find(key);
  return line ? line->Fields() : std::vector<std::string>();
}

float Percent(double part, double whole) { return part == 0 ? 0 : static_cast<float>(100 * part / whole); }

struct ErrorTally {
  WordErrors errors;
  std::size_t words = 0, wrong_sentences = 0;

  void Add(const TextLine& reference, const TextTable& hypotheses) {
    const std::vector<std::string> spoken = reference.Fields();
    const WordErrors more = CountWordErrors(spoken, WordsOf(hypotheses, reference.key));
    errors.insertions += more.insertions;
    errors.deletions += more.deletions;
    errors.substitutions += more.substitutions;
    words += spoken.size();
    if (more.Total() > 0) ++wrong_sentences;
  }

  float Rate() const { return Percent(errors.Total(), words); }

  std::string Text() const {
    return fmt::format("{:.2f} [ {} / {}, {} ins, {} del, {} sub ]", Rate(), errors.Total(), words,
                       errors.insertions, errors.deletions, errors.substitutions);
  }
};

}  // namespace

WordErrors CountWordErrors(Sentence reference, Sentence hypothesis) {
  return EditRowAfter(FirstEditRow(reference), reference, hypothesis).back();
}

std::vector<WordEdit> ListWordErrors(Sentence reference, Sentence hypothesis) {
  std::vector<WordEdit> edits;
  for (std::size_t r = TraceEdits(FirstEditRow(reference), reference, hypothesis, edits); r > 0; --r)
    edits.push_back({reference[r - 1], ""});
  std::ranges::reverse(edits);
  return edits;
}

std::string WerReport(const TextTable& references, const TextTable& hypotheses) {
  ErrorTally tally;
  std::size_t absent = 0;
  for (const TextLine& reference : references.Lines()) {
    if (!hypotheses.Find(reference.key)) {
      Warn("{}: there is no hypothesis, so its words count as deleted", hypotheses.Where(reference.key));
      ++absent;
    }
    tally.Add(reference, hypotheses);
  }
  const std::size_t sentences = references.Lines().size();
  if (tally.words == 0) Fail("{} holds no words", references.Name());
  if (absent == sentences)
    Fail("{} holds none of the utterances of {}", hypotheses.Name(), references.Name());
  return fmt::format("%WER {}{}\n%SER {:.2f} [ {} / {} ]\nScored {} sentences, {} not present in hyp.\n",
                     tally.Text(), absent > 0 ? " [PARTIAL]" : "", Percent(tally.wrong_sentences, sentences),
                     tally.wrong_sentences, sentences, sentences, absent);
}

std::string SpeakerReport(const TextTable& references, const TextTable& hypotheses,
                          const TextTable& utt2spk) {
  std::map<std::string, ErrorTally> tallies;
  for (const TextLine& reference : references.Lines()) {
    const std::vector<std::string> speaker = WordsOf(utt2spk, reference.key);
    if (speaker.size() != 1) Fail("{}: expected one speaker", utt2spk.Where(reference.key));
    tallies[speaker[0]].Add(reference, hypotheses);
  }
  std::multimap<float, std::string, std::greater<>> lines;
  for (const auto& [speaker, tally] : tallies)
    lines.emplace(tally.Rate(), fmt::format("speaker {} {}\n", speaker, tally.Text()));
  std::string report;
  for (const auto& [rate, line] : lines) report += line;
  return report;
}

std::string CommonErrorsReport(const TextTable& references, const TextTable& hypotheses, int most) {
  std::map<WordEdit, int> counts;
  for (const TextLine& reference : references.Lines()) {
    for (const WordEdit& edit : ListWordErrors(reference.Fields(), WordsOf(hypotheses, reference.key)))
      ++counts[edit];
  }
  std::multimap<int, std::string, std::greater<>> substitutions, deletions, insertions;
  for (const auto& [edit, count] : counts) {
    if (edit.reference.empty()) {
      insertions.emplace(count, fmt::format("ins {} {}\n", count, edit.hypothesis));
    } else if (edit.hypothesis.empty()) {
      deletions.emplace(count, fmt::format("del {} {}\n", count, edit.reference));
    } else {
      substitutions.emplace(count, fmt::format("sub {} {} {}\n", count, edit.reference, edit.hypothesis));
    }
  }
  std::string report;
  for (const auto* lines : {&substitutions, &deletions, &insertions}) {
    for (const auto& [count, line] : *lines | std::views::take(most)) report += line;
  }
  return report;
}

}  // namespace senone
