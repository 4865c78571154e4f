#include <algorithm>

#include "base/control_groups.h"
#include "base/log.h"
#include "base/stopwatch.h"
#include "cli/decoder_options.h"
#include "cli/speech_model_options.h"
#include "recognition/files/recognize_files.h"

int main(int argc, char** argv) {
  using namespace senone;
  const Usage usage{
      "senone-recognize", "<run-directory> <input>...",
      "Prints the words of audio files, of data directories, or of a stream on standard input (-).",
      "--lm=lm.arpa.gz exp/am talk.flac"};
  return RunProgram(usage, argc, argv, [](CommandLine& command_line) {
    TranscriberOptions setup;
    RecognizeOptions options;
    std::optional<int> bare_rate;
    RegisterDecoderOptions(command_line, setup.decoder);
    RegisterSpeechModelOptions(command_line, setup.model);
    command_line.AddChoice<TranscriptFormat>(
        "format", &options.format,
        {{"text", TranscriptFormat::kText},
         {"ctm", TranscriptFormat::kCtm},
         {"json", TranscriptFormat::kJson},
         {"srt", TranscriptFormat::kSrt}},
        "ctm and json give each word's time and confidence, and srt subtitles");
    command_line.Add("pause", &setup.pause,
                     "Seconds without a word that end a sentence or phrase; 0 for never", {0, 3600});
    command_line.Add("channel", &options.channel, "The channel to take, from 0 (default: the mean of all)",
                     {0, 65535});
    command_line.Add("raw-rate", &bare_rate,
                     "Standard input may be bare 16-bit samples of one channel, at this rate",
                     {kLowestSampleRate, kHighestSampleRate});
    const auto arguments = command_line.Parse(2, std::numeric_limits<int>::max());

    const std::span<const std::string> inputs = std::span(arguments).subspan(1);
    const bool is_stream = std::ranges::count(inputs, "-") > 0;
    if (is_stream && inputs.size() > 1) Fail("standard input must be the only input");
    if (bare_rate && !is_stream) Fail("--raw-rate is for standard input");
    const AudioList list = is_stream ? AudioList() : ListOfInputs(inputs);
    if (options.format == TranscriptFormat::kSrt && list.utterances.size() > 1)
      Fail("--format=srt is for one recording, but there are {} utterances", list.utterances.size());

    const Stopwatch stopwatch;
    int& threads = setup.model.num_threads;
    threads = std::clamp<int>(list.recordings.size(), 1, threads > 0 ? threads : UsableCores());
    const Transcriber transcriber(arguments[0], setup);
    LogDetail("Ready to recognise after {:.2f} s", stopwatch.Seconds());
    Output output("-");
    if (is_stream) {
      RecognizeStream(transcriber, bare_rate, options, output);
    } else {
      RecognizeList(transcriber, list, options, threads, output);
    }
    output.Commit();
  });
}
