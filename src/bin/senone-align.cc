#include "base/text.h"
#include "cli/command_line.h"
#include "io/for_each_matrix.h"
#include "io/table_writer.h"
#include "io/text_table.h"
#include "language/unknown_words.h"
#include "search/aligner.h"

int main(int argc, char** argv) {
  using namespace senone;
  const Usage usage{"senone-align", "<lexicon> <text> <log-likelihoods> <alignments-out>",
                    "Finds the pdf id of each frame, given the words that were spoken.",
                    "--flat-start lexicon.txt data/text ark:feats.ark ark:pdf.ark"};
  return RunProgram(usage, argc, argv, [](CommandLine& command_line) {
    bool flat_start = false;
    std::string oov;
    command_line.Add("flat-start", &flat_start,
                     "Share the frames out equally; features will do for log-likelihoods");
    command_line.Add("oov", &oov, "A word of the lexicon that stands in for those that it lacks");
    const auto arguments = command_line.Parse(4, 4);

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
    const int total =
        ForEachMatrix(arguments[2], [&](const std::string& utterance, const HostMatrix& frames) {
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
            return Warn("{}: skipped, as {} frames are too few for it, or too unlike it",
                        text.Where(utterance), frames.rows);
          writer.WriteAlignment(utterance, pdfs);
          ++done;
        });
    unknown.Report(text.Name(), "were aligned as " + oov);
    if (2 * done < total) Fail("only {} of {} utterances could be aligned with {}", done, total, text.Name());
    writer.Commit();
    Log("Aligned {} of {} utterances", done, total);
  });
}
