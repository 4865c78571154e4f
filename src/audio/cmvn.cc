#include "audio/cmvn.h"

#include <cmath>
#include <map>
#include <optional>

#include "base/log.h"
#include "io/feature_moments.h"
#include "io/for_each_matrix.h"
#include "io/input_files.h"
#include "io/read_again.h"
#include "io/table_writer.h"
#include "io/text_table.h"

namespace senone {
namespace {

void CheckDim(const HostMatrix& features, const FeatureMoments& speaker) {
  if (features.rows > 0 && features.cols != speaker.Dim())
    Fail("the features have dimension {}, but the speaker's others have {}", features.cols, speaker.Dim());
}

void Normalise(HostMatrix& features, const FeatureMoments& speaker) {
  if (features.rows == 0) return;
  CheckDim(features, speaker);
  for (int d = 0; d < features.cols; ++d) {
    const double mean = speaker.Mean(d),
                 scale = speaker.IsConstant(d) ? 0 : 1 / std::sqrt(speaker.Variance(d));
    for (int t = 0; t < features.rows; ++t)
      features(t, d) = static_cast<float>((features(t, d) - mean) * scale);
  }
}

std::string SpeakerOf(const std::optional<TextTable>& speakers, const std::string& utterance) {
  if (!speakers) return utterance;
  const TextLine* line = speakers->Find(utterance);
  if (!line || line->Fields().size() != 1) Fail("{} must give it one speaker", speakers->Name());
  return line->rest;
}

}  // namespace

void NormaliseSpeakers(const std::string& utt2spk, const std::string& rspecifier,
                       const std::string& wspecifier) {
  const TableSpecifier table = TableSpecifier::ForReading(rspecifier);
  RequireReadableAgain(table.name, "the features are read twice");
  if (!table.htk) InputFiles::AllowReplacing(table.name);
  std::optional<TextTable> speakers;
  if (!utt2spk.empty()) speakers.emplace(utt2spk);
  TableWriter writer(wspecifier);

  std::map<std::string, FeatureMoments> moments;
  ForEachMatrix(rspecifier, [&](const std::string& utterance, const HostMatrix& features) {
    FeatureMoments& speaker = moments[SpeakerOf(speakers, utterance)];
    if (speaker.Frames() > 0) CheckDim(features, speaker);
    speaker.Add(features);
  });
  const int utterances = ForEachMatrix(rspecifier, [&](const std::string& utterance, HostMatrix& features) {
    Normalise(features, moments[SpeakerOf(speakers, utterance)]);
    writer.Write(utterance, ViewOf(features));
  });
  writer.Commit();
  Log("Normalised {} utterances of {} speakers", utterances, moments.size());
}

}  // namespace senone
