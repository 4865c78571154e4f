#include "cli/command_line.h"
#include "io/output.h"
#include "search/word_errors.h"

int main(int argc, char** argv) {
  using namespace senone;
  const Usage usage{"senone-wer", "<reference-text> <hypothesis-text>",
                    "Prints the word error rate, as Kaldi's compute-wer does.", "data/text hyp.txt"};
  return RunProgram(usage, argc, argv, [](CommandLine& command_line) {
    const auto arguments = command_line.Parse(2, 2);
    const TextTable references(arguments[0]), hypotheses(arguments[1]);
    WriteWhole("-", WerReport(references, hypotheses));
  });
}
