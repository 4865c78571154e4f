#include "base/control_groups.h"
#include "base/log.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "cli/command_line.h"
#include "cli/decoder_options.h"
#include "io/output.h"
#include "search/transcript.h"

int main(int argc, char** argv) {
  using namespace senone;
  const Usage usage{
      "senone-decode", "<lexicon> <log-likelihoods> <text-out>",
      "Recognises words from a network's scores, with a language model, a list of phrases or neither.",
      "--lm=lm.arpa.gz lexicon.txt ark:loglikes.ark hyp.txt"};
  return RunProgram(usage, argc, argv, [](CommandLine& command_line) {
    DecoderOptions options;
    std::string units_file;
    TranscriptFormat format = TranscriptFormat::kText;
    std::optional<float> frame_shift;
    int num_threads = 0;
    RegisterDecoderOptions(command_line, options);
    command_line.Add("units", &units_file,
                     "What the scores stand for (default: three states for each of the lexicon's phones)");
    command_line.AddChoice<TranscriptFormat>("format", &format,
                                             {{"text", TranscriptFormat::kText},
                                              {"ctm", TranscriptFormat::kCtm},
                                              {"json", TranscriptFormat::kJson}},
                                             "ctm and json give each word's time and confidence");
    command_line.Add("frame-shift", &frame_shift,
                     "Seconds from one row of scores to the next (default: 0.01 for three states, else 0.03)",
                     {0.001, 10});
    command_line.Add("num-threads", &num_threads,
                     "Utterances at once; 0 for one on each core that may be used", {0, 1024});
    const auto arguments = command_line.Parse(3, 3);

    const Stopwatch stopwatch;
    std::optional<Units> units;
    if (!units_file.empty()) units = ReadUnits(units_file);
    const bool needs_lexicon =
        !units || !units->GetInventory().letters || (options.lm + options.phrases).empty();
    const Lexicon lexicon = needs_lexicon ? Lexicon(arguments[0]) : Lexicon();
    if (!units) units = ThreeStateUnits(lexicon);
    const Decoder decoder(*units, lexicon, options);
    LogDetail("Ready to decode after {:.2f} s", stopwatch.Seconds());

    const float shift =
        frame_shift.value_or(units->GetInventory().topology == Topology::kThreeStates ? 0.01F : 0.03F);
    const auto seconds = Parse<double>(fmt::to_string(shift));  // As it was typed: a float's error adds up.
    Output output(arguments[2]);
    const int done = decoder.DecodeTable(
        arguments[1], num_threads > 0 ? num_threads : UsableCores(),
        [&](const std::string& utterance, const Hypothesis& found) {
          output.Write(FormatTranscript(
              {.key = utterance, .words = TimedTexts(found.words, decoder.Graph().Words(), seconds)},
              format));
        });
    output.Commit();
    Log("Decoded {} utterances", done);
  });
}
