#include "audio/audio.h"
#include "audio/filterbank.h"
#include "base/log.h"
#include "cli/command_line.h"
#include "io/table_writer.h"

int main(int argc, char** argv) {
  using namespace senone;
  const Usage usage{"senone-fbank", "<wav.scp> <features-out>",
                    "Computes log mel filterbank features, as Kaldi's compute-fbank-feats does.",
                    "--sample-frequency=8000 --num-mel-bins=40 data/wav.scp ark:fbank.ark"};
  return RunProgram(usage, argc, argv, [](CommandLine& command_line) {
    AudioOptions audio;
    FilterbankOptions options;
    command_line.Add("sample-frequency", &audio.sample_rate, "The rate that every recording must have, in Hz",
                     {1000, 768000});
    command_line.Add("channel", &audio.channel, "The channel to take, from 0; -1 expects only one", {-1});
    command_line.Add("segments", &audio.segments, "Lines of: utterance, recording, start and end in seconds");
    command_line.Add("num-mel-bins", &options.num_bins, "The number of bands", {1, 4096});
    command_line.Add("low-freq", &options.low_freq, "Where the first band starts, in Hz", {0});
    command_line.Add("high-freq", &options.high_freq,
                     "Where the last band ends; from 0 down, relative to half the rate");
    command_line.Add("dither", &options.dither, "The deviation of added noise, on the 16-bit scale", {0});
    const auto arguments = command_line.Parse(2, 2);
    const std::string wav_scp = arguments[0].substr(arguments[0].starts_with("scp:") ? 4 : 0);

    const Filterbank filterbank(audio.sample_rate, options);
    TableWriter writer(arguments[1]);
    int done = 0;
    ForEachUtterance(wav_scp, audio, [&](const std::string& utterance, std::span<const float> samples) {
      const HostMatrix features = filterbank.Compute(samples);
      if (features.rows == 0)
        return Warn("{}, utterance {}: skipped, as it is shorter than a frame", wav_scp, utterance);
      writer.Write(utterance, ViewOf(features));
      ++done;
    });
    if (done == 0) Fail("{} gave no utterances", wav_scp);
    writer.Commit();
    Log("Done {} utterances", done);
  });
}
