#include "audio/cmvn.h"
#include "cli/command_line.h"

int main(int argc, char** argv) {
  using namespace senone;
  const Usage usage{"senone-cmvn", "<features> <features-out>",
                    "Gives each speaker's features zero mean and unit variance.",
                    "--utt2spk=data/utt2spk ark:fbank.ark ark:feats.ark"};
  return RunProgram(usage, argc, argv, [](CommandLine& command_line) {
    std::string utt2spk;
    command_line.Add("utt2spk", &utt2spk,
                     "Lines of an utterance and its speaker; without it, each is its own");
    const auto arguments = command_line.Parse(2, 2);
    NormaliseSpeakers(utt2spk, arguments[0], arguments[1]);
  });
}
