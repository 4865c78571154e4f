#include "cli/command_line.h"
#include "io/for_each_matrix.h"
#include "io/output.h"
#include "search/posterior_check.h"
#include "search/recogniser.h"

int main(int argc, char** argv) {
  using namespace senone;
  const Usage usage{"senone-decode", "<lexicon> <log-likelihoods> <text-out>",
                    "Recognises any sequence of a small lexicon's words, with no language model.",
                    "lexicon.txt ark:loglikes.ark hyp.txt"};
  return RunProgram(usage, argc, argv, [](CommandLine& command_line) {
    float word_penalty = 30;
    command_line.Add("word-penalty", &word_penalty,
                     "The log-likelihood that each word costs; more gives fewer words");
    const auto arguments = command_line.Parse(3, 3);

    const WordLoop loop(Lexicon(arguments[0]), word_penalty);
    Output output(arguments[2]);
    const int done = ForEachMatrix(arguments[1], [&](const std::string& utterance, const HostMatrix& frames) {
      RefusePosteriors(frames);
      output.Write(utterance);
      for (const std::string& word : loop.Decode(frames)) output.Write(" " + word);
      output.Write("\n");
    });
    output.Commit();
    Log("Decoded {} utterances", done);
  });
}
