#include <filesystem>

#include "base/control_groups.h"
#include "base/text.h"
#include "bundle/run_files.h"
#include "cli/speech_model_options.h"
#include "io/for_each_matrix.h"
#include "io/table_writer.h"
#include "io/text_table.h"
#include "language/unknown_words.h"
#include "recognition/files/align_directory.h"
#include "search/aligner.h"

namespace senone {
namespace {

void AlignTable(const std::vector<std::string>& arguments, bool flat_start, const std::string& oov) {
  const Lexicon lexicon(arguments[0]);
  const Units units = ThreeStateUnits(lexicon);
  const std::string* const stand_in = oov.empty() ? nullptr : lexicon.Match(oov);
  if (!oov.empty() && !stand_in) Fail("--oov: the word {} is not in {}", Quoted(oov), arguments[0]);
  const Speller speller(units, lexicon);
  const Aligner aligner(speller);
  UnknownWords unknown;
  const TextTable text(arguments[1]);
  TableWriter writer(arguments[3]);
  int done = 0;
  const int total = ForEachMatrix(arguments[2], [&](const std::string& utterance, const HostMatrix& frames) {
    const TextLine* line = text.Find(utterance);
    if (!line) return Warn("{}: skipped, as it has no transcript", text.Where(utterance));
    std::vector<std::string> words = line->Fields();
    for (std::string& word : words) {
      const std::string* const spelling = unknown.Match(lexicon, word);
      if (!spelling && !stand_in)
        Fail("{}: the word {} is not in {}", text.Name(), Quoted(word), arguments[0]);
      word = spelling ? *spelling : *stand_in;
    }
    std::vector<int> pdfs;
    if (flat_start) {
      pdfs = aligner.FlatStart(words, frames.rows);
    } else if (const auto alignment = aligner.Align(words, frames)) {
      pdfs = OutputsOf(alignment->path.states, aligner.Hmms());
      LogDetail("{}: the misfit is {:.3f}", text.Where(utterance), alignment->misfit);
      if (alignment->FitsPoorly())
        Warn("{}: the transcript fits the scores poorly; is it the right one?", text.Where(utterance));
    }
    if (pdfs.empty())
      return Warn("{}: skipped, as {} frames are too few for it, or too unlike it", text.Where(utterance),
                  frames.rows);
    writer.WriteAlignment(utterance, pdfs);
    ++done;
  });
  unknown.Report(text.Name(), "were aligned as " + oov);
  if (2 * done < total) Fail("only {} of {} utterances could be aligned with {}", done, total, text.Name());
  writer.Commit();
  Log("Aligned {} of {} utterances", done, total);
}

void AlignAudio(const std::vector<std::string>& arguments, SpeechModelOptions options,
                TranscriptFormat format, bool phones) {
  if (options.num_threads == 0) options.num_threads = UsableCores();
  const auto align = [&](const std::function<void(const Transcript&)>& report) {
    AlignDirectory(SpeechModel::Load(arguments[0], options), arguments[1], options.num_threads, report);
  };
  const std::string& out = arguments[2];
  if (format == TranscriptFormat::kTextGrid) {
    if (out == "-") Fail("--format=textgrid writes a file for each utterance, so it needs a directory");
    return align([&](const Transcript& transcript) {
      if (std::error_code error; !std::filesystem::create_directories(out, error) && error)
        Fail("cannot make the directory {}: {}", out, error.message());
      WriteWhole(FileIn(out, FileNameOfKey(transcript.key) + ".TextGrid"),
                 FormatTranscript(transcript, format));
    });
  }
  Output::CheckWritable(out);
  std::optional<Output> output;  // Opened after the inputs, so that it cannot replace one.
  align([&](const Transcript& transcript) {
    if (!output) output.emplace(out);
    output->Write(FormatTranscript(
        {.key = transcript.key, .words = phones ? transcript.phones : transcript.words}, format));
  });
  if (output) output->Commit();
}

}  // namespace
}  // namespace senone

int main(int argc, char** argv) {
  using namespace senone;
  const Usage usage{
      "senone-align",
      "<run-directory> <data-directory> <out> | <lexicon> <text> <log-likelihoods> <alignments-out>",
      "Finds the times of the words and phones that were spoken; or, in a table of scores, each frame's pdf "
      "id.",
      "--format=textgrid exp/am data/interviews out"};
  return RunProgram(usage, argc, argv, [](CommandLine& command_line) {
    SpeechModelOptions options;
    std::optional<TranscriptFormat> format;
    bool phones = false, flat_start = false;
    std::string oov;
    RegisterSpeechModelOptions(command_line, options);
    command_line.AddChoice<TranscriptFormat>(
        "format", &format, {{"ctm", TranscriptFormat::kCtm}, {"textgrid", TranscriptFormat::kTextGrid}},
        "One file, or a directory with a file for each utterance (default: ctm)");
    command_line.Add("phones", &phones, "Give phones in place of words in CTM; a TextGrid has both");
    command_line.Add("flat-start", &flat_start,
                     "For a table: share the frames out equally; features will do for log-likelihoods");
    command_line.Add("oov", &oov,
                     "For a table: a word of the lexicon that stands in for those that it lacks");
    const auto arguments = command_line.Parse(3, 4);

    if (arguments.size() == 3) {
      if (flat_start || !oov.empty()) Fail("--flat-start and --oov are for a table, with four arguments");
      return AlignAudio(arguments, options, format.value_or(TranscriptFormat::kCtm), phones);
    }
    if (format || phones || !options.lexicon.empty())
      Fail("--format, --phones and --lexicon are for a run and a data directory, with three arguments");
    AlignTable(arguments, flat_start, oov);
  });
}
