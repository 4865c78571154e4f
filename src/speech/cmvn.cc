#include "speech/cmvn.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <vector>

#include "base/log.h"
#include "io/table_writer.h"
#include "io/text_table.h"
#include "speech/for_each_matrix.h"

namespace senone {
namespace {

class Moments {
 public:
  void Add(const HostMatrix& features) {
    if (features.rows == 0) return;
    if (frames_ == 0) sums_ = squares_ = std::vector<double>(features.cols);
    CheckDim(features);
    frames_ += features.rows;
    for (int t = 0; t < features.rows; ++t) {
      for (int d = 0; d < features.cols; ++d) {
        const double x = features(t, d);
        sums_[d] += x;
        squares_[d] += x * x;
      }
    }
  }

  void Normalise(HostMatrix& features) const {
    constexpr double kVarianceFloor = 1e-10;  // A constant column becomes 0.
    if (features.rows == 0) return;
    CheckDim(features);
    for (int d = 0; d < features.cols; ++d) {
      const double mean = sums_[d] / frames_;
      const double scale = 1 / std::sqrt(std::max(squares_[d] / frames_ - mean * mean, kVarianceFloor));
      for (int t = 0; t < features.rows; ++t)
        features(t, d) = static_cast<float>((features(t, d) - mean) * scale);
    }
  }

 private:
  void CheckDim(const HostMatrix& features) const {
    if (features.cols != std::ssize(sums_))
      Fail("the features have dimension {}, but the speaker's others have {}", features.cols, sums_.size());
  }

  double frames_ = 0;
  std::vector<double> sums_, squares_;
};

std::string SpeakerOf(const std::optional<TextTable>& speakers, const std::string& utterance) {
  if (!speakers) return utterance;
  const TextLine* line = speakers->Find(utterance);
  if (!line || line->Fields().size() != 1) Fail("{} must give it one speaker", speakers->Name());
  return line->rest;
}

}  // namespace

void NormaliseSpeakers(const std::string& utt2spk, const std::string& rspecifier,
                       const std::string& wspecifier) {
  if (TableSpecifier::Of(rspecifier).name == "-")
    Fail("the features are read twice, so they cannot come from standard input");
  std::optional<TextTable> speakers;
  if (!utt2spk.empty()) speakers.emplace(utt2spk);
  TableWriter writer(wspecifier);

  std::map<std::string, Moments> moments;
  ForEachMatrix(rspecifier, [&](const std::string& utterance, const HostMatrix& features) {
    moments[SpeakerOf(speakers, utterance)].Add(features);
  });
  const int utterances = ForEachMatrix(rspecifier, [&](const std::string& utterance, HostMatrix& features) {
    moments[SpeakerOf(speakers, utterance)].Normalise(features);
    writer.Write(utterance, ViewOf(features));
  });
  writer.Commit();
  Log("Normalised {} utterances of {} speakers", utterances, moments.size());
}

}  // namespace senone
