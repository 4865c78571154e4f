#include "recognition/files/align_directory.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "audio/audio_features.h"
#include "base/digest.h"
#include "base/log.h"
#include "base/ordered_work.h"
#include "base/progress_bar.h"
#include "base/stopwatch.h"
#include "bundle/run_files.h"
#include "cumatrix/host_rows.h"
#include "io/text_table.h"
#include "language/unknown_words.h"
#include "search/aligner.h"

namespace senone {
namespace {

struct Aligned {
  Transcript transcript;
  std::optional<double> misfit = {};  // There is none if the transcript does not fit at all.
  bool fits_poorly = false;
};

// As in training.
void SpellUnknownWordsAsNoise(const TextTable& text, SpeechModel& model) {
  Vocabulary words;
  UnknownWords unknown;
  for (const TextLine& line : text.Lines()) {
    for (const std::string& word : line.Fields()) {
      words.Add(word);
      if (!model.units.GetInventory().letters) unknown.Match(model.lexicon, word);
    }
  }
  unknown.Report(text.Name(), "are aligned as noise");
  const Speller speller(model.units, model.lexicon);
  for (int word = 0; word < words.Size(); ++word) {
    if (WithContext(text.Name(), [&] { return speller.Spell(words, word); }).empty())
      model.lexicon.Set(std::string(words[word]), {{{std::string(Units::kNoiseName)}}});
  }
}

void ScoreInPieces(ForwarderPool& network, const HostMatrix& features, const Aligner::TakeScores& take) {
  constexpr int kPieceFrames = 1152;
  PieceState state = network.Any().Start();
  for (int first = 0; first < features.rows; first += kPieceFrames)
    take(network.Push(state, ViewOf(features).Rows(first, std::min(kPieceFrames, features.rows - first))));
  take(network.Finish(state));
}

Aligned AlignUtterance(const SpeechModel& model, const Aligner& aligner, const TextLine& line,
                       const HostMatrix& features) {
  // An hour's scores would take gigabytes, so they are computed again for each pass.
  constexpr std::int64_t kMostScoresKept = 1 << 23;
  const int rows = model.network->Any().OutputRows(features.rows);
  const auto score = [&](const Aligner::TakeScores& take) { ScoreInPieces(*model.network, features, take); };
  std::optional<Alignment> alignment;
  if (std::int64_t{rows} * model.network->OutputDim() > kMostScoresKept) {
    alignment = aligner.Align(line.Fields(), rows, score);
  } else {
    HostMatrix scores;
    score([&](const HostMatrix& piece) {
      if (piece.rows > 0) AppendRows(ViewOf(piece), scores);
    });
    alignment = aligner.Align(line.Fields(), scores);
  }
  const double samples =
      (features.rows - 1.0) * model.filterbank.FrameShift() + model.filterbank.FrameLength();
  Transcript transcript{line.key, samples / model.front_end.sample_rate};
  if (!alignment) return {std::move(transcript)};
  for (const TimedWord& word : alignment->path.words)
    transcript.words.push_back(
        model.InSeconds(alignment->graph.Words()[word.word], word.begin, word.end, transcript.duration));
  for (const auto& [phone, begin, end] : PhonesOf(alignment->path.states, aligner.Hmms())) {
    if (phone != Units::kSilence)
      transcript.phones.push_back(
          model.InSeconds(model.units.GetInventory().phones[phone], begin, end, transcript.duration));
  }
  return {std::move(transcript), alignment->misfit, alignment->FitsPoorly()};
}

}  // namespace

void AlignDirectory(SpeechModel model, const std::string& directory, int num_threads,
                    const std::function<void(const Transcript&)>& report) {
  if (!HasFile(directory, "text"))
    Fail("{} is no data directory with transcripts: it has no text", directory);
  const TextTable text(FileIn(directory, "text"));
  SpellUnknownWordsAsNoise(text, model);
  const Speller speller(model.units, model.lexicon);
  const Aligner aligner(speller);
  AudioList list = AudioList::Read(directory);
  const int total = static_cast<int>(list.utterances.size());
  const auto reader = OpenAudioFeatures(std::move(list), model.front_end, 1);

  const Stopwatch stopwatch;
  ProgressBar bar;
  int done = 0, tried = 0;
  const auto take = [&](const Aligned& aligned) {
    const std::string where = text.Where(aligned.transcript.key);
    bar.Clear();
    if (aligned.misfit) {
      LogDetail("{}: the misfit is {:.3f}", where, *aligned.misfit);
      if (aligned.fits_poorly) Warn("{}: the transcript fits the audio poorly; is it the right one?", where);
      report(aligned.transcript);
      ++done;
    } else {
      Warn("{}: skipped, as {:.2f} s of audio are too short for it, or too unlike it", where,
           aligned.transcript.duration);
    }
    const double share = static_cast<double>(++tried) / total;
    bar.Show("aligning", share,
             fmt::format("{} of {}, {}", tried, total, TimeLeftText(share, stopwatch.Seconds())));
  };
  OrderedWork<Aligned> work(num_threads);
  for (HostMatrix features; reader->NextMatrix(features);) {
    const TextLine* const line = text.Find(reader->Key());
    if (!line) {
      bar.Clear();
      Warn("{}: skipped, as it has no transcript", text.Where(reader->Key()));
      continue;
    }
    work.Add([&, line, own = std::exchange(features, {})](std::monostate& /*state*/) {
      return WithContext(text.Where(line->key), [&] { return AlignUtterance(model, aligner, *line, own); });
    });
    work.Drain(2 * num_threads - 2, take);
  }
  work.Drain(0, take);
  bar.Clear();
  if (2 * done < total) Fail("only {} of {} utterances could be aligned with {}", done, total, text.Name());
  Log("Aligned {} of {} utterances", done, total);
}

std::string FileNameOfKey(std::string_view key) {
  constexpr std::size_t kLongest =
      180;  // File systems allow 255 bytes, with an extension and a temporary prefix.
  std::string name;
  for (const unsigned char byte : key) {
    const bool starts_character = (byte & 0xc0) != 0x80;
    if (name.size() >= kLongest + (starts_character ? 0 : 3)) {
      Digest digest;
      digest.Add(key);
      return name + "%-" + digest.Hex();
    }
    const bool is_safe = byte > ' ' && byte != 0x7f &&
                         !std::string_view("/\\%|").contains(static_cast<char>(byte)) &&
                         (!name.empty() || (byte != '.' && byte != '-'));
    name += is_safe ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return name;
}

}  // namespace senone
