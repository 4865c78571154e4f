#include "train/run/worst_fits.h"

#include <algorithm>
#include <sstream>

#include "base/log.h"

namespace senone {
namespace {

void KeepWorst(std::vector<Fit>& fits) {
  constexpr std::size_t kListed = 20;
  std::ranges::stable_sort(fits, std::greater(), &Fit::loss);
  fits.resize(std::min(fits.size(), kListed));
}

}  // namespace

std::vector<Fit> WorstFits(const SpokenCorpus& corpus, std::span<const int> own, Ranks& ranks) {
  std::vector<Fit> fits;
  for (const int number : own) fits.push_back(corpus.FitOf(number));
  KeepWorst(fits);
  std::string lines;
  for (const Fit& fit : fits) lines += fmt::format("{} {} {} {}\n", fit.key, fit.loss, fit.edits, fit.phones);
  fits.clear();
  for (const std::string& each : ranks.EachList(lines)) {
    std::istringstream stream(each);
    for (Fit fit; stream >> fit.key >> fit.loss >> fit.edits >> fit.phones;) fits.push_back(fit);
  }
  KeepWorst(fits);
  return fits;
}

void LogWorstFits(std::span<const Fit> worst) {
  constexpr std::size_t kLogged = 3;
  std::string list;
  for (const Fit& fit : worst.first(std::min(worst.size(), kLogged)))
    list += fmt::format("{}{} (loss {:.3f})", list.empty() ? "" : ", ", fit.key, fit.loss);
  Log("The utterances that fit their transcripts worst are {}; the report has more", list);
}

}  // namespace senone
