#include "cli/command_line.h"
#include "io/output.h"
#include "search/word_errors.h"

int main(int argc, char** argv) {
  using namespace senone;
  const Usage usage{"senone-wer", "<reference-text> <hypothesis-text>",
                    "Prints the word error rate, as Kaldi's compute-wer does.", "data/text hyp.txt"};
  return RunProgram(usage, argc, argv, [](CommandLine& command_line) {
    std::string utt2spk;
    int top_errors = 0;
    command_line.Add("utt2spk", &utt2spk, "Also list each speaker's rate, the worst first");
    command_line.Add("top-errors", &top_errors,
                     "Also list this many of the commonest substitutions, deletions and insertions", {0});
    const auto arguments = command_line.Parse(2, 2);
    const TextTable references(arguments[0]), hypotheses(arguments[1]);
    std::string report = WerReport(references, hypotheses);
    if (!utt2spk.empty()) report += SpeakerReport(references, hypotheses, TextTable(utt2spk));
    if (top_errors > 0) report += CommonErrorsReport(references, hypotheses, top_errors);
    WriteWhole("-", report);
  });
}
