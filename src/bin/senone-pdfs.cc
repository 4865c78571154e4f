#include "base/log.h"
#include "cli/command_line.h"
#include "io/output.h"
#include "language/lexicon.h"

int main(int argc, char** argv) {
  using namespace senone;
  const Usage usage{"senone-pdfs", "<lexicon>",
                    "Lists the outputs that a network needs for a lexicon: pdf id, phone and state.",
                    "lexicon.txt"};
  return RunProgram(usage, argc, argv, [](CommandLine& command_line) {
    const Lexicon lexicon(command_line.Parse(1, 1)[0]);
    Output output("-");
    for (int pdf = 0; pdf < lexicon.NumPdfs(); ++pdf) {
      output.Write(fmt::format("{} {} {}\n", pdf, lexicon.PhoneOf(pdf), pdf % Lexicon::kStatesPerPhone));
    }
    output.Commit();
  });
}
