#include "search/word_errors.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/log.h"

namespace senone {

WordErrors CountWordErrors(std::span<const std::string> reference, std::span<const std::string> hypothesis) {
  // row[r] turns the first r words of the reference into the hypothesis so far.
  std::vector<WordErrors> row(reference.size() + 1);
  for (int r = 0; r < std::ssize(row); ++r) row[r].deletions = r;
  for (const std::string& word : hypothesis) {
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
  return row.back();
}

std::string WerReport(const TextTable& references, const TextTable& hypotheses) {
  WordErrors sum;
  std::size_t words = 0, wrong = 0, absent = 0;
  for (const TextLine& reference : references.Lines()) {
    const TextLine* hypothesis = hypotheses.Find(reference.key);
    if (!hypothesis) {
      Warn("{}: there is no hypothesis, so its words count as deleted", hypotheses.Where(reference.key));
      ++absent;
    }
    const std::vector<std::string> spoken = reference.Fields();
    const WordErrors errors =
        CountWordErrors(spoken, hypothesis ? hypothesis->Fields() : std::vector<std::string>());
    sum.insertions += errors.insertions;
    sum.deletions += errors.deletions;
    sum.substitutions += errors.substitutions;
    words += spoken.size();
    if (errors.Total() > 0) ++wrong;
  }
  const std::size_t sentences = references.Lines().size();
  if (words == 0) Fail("{} holds no words", references.Name());
  if (absent == sentences)
    Fail("{} holds none of the utterances of {}", hypotheses.Name(), references.Name());
  const auto percent = [](double part, double whole) { return static_cast<float>(100 * part / whole); };
  return fmt::format(
      "%WER {:.2f} [ {} / {}, {} ins, {} del, {} sub ]{}\n"
      "%SER {:.2f} [ {} / {} ]\n"
      "Scored {} sentences, {} not present in hyp.\n",
      percent(sum.Total(), words), sum.Total(), words, sum.insertions, sum.deletions, sum.substitutions,
      absent > 0 ? " [PARTIAL]" : "", percent(wrong, sentences), wrong, sentences, sentences, absent);
}

}  // namespace senone
