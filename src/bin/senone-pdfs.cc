#include "base/log.h"
#include "cli/command_line.h"
#include "io/output.h"
#include "search/speller.h"

int main(int argc, char** argv) {
  using namespace senone;
  const Usage usage{"senone-pdfs", "<lexicon>",
                    "Lists the outputs that a network needs for a lexicon: pdf id, phone and state.",
                    "lexicon.txt"};
  return RunProgram(usage, argc, argv, [](CommandLine& command_line) {
    const Units units = ThreeStateUnits(Lexicon(command_line.Parse(1, 1)[0]));
    Output output("-");
    for (int pdf = 0; pdf < units.NumOutputs(); ++pdf) {
      output.Write(
          fmt::format("{} {} {}\n", pdf, units.GetInventory().phones[units.PhoneOfOutput(pdf)], pdf % 3));
    }
    output.Commit();
  });
}
