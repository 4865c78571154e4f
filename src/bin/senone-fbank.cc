#include "audio/audio_features.h"
#include "base/control_groups.h"
#include "base/log.h"
#include "cli/command_line.h"
#include "io/table_writer.h"

int main(int argc, char** argv) {
  using namespace senone;
  const Usage usage{"senone-fbank", "<wav.scp|data-dir|audio-file> <features-out>",
                    "Computes log mel filterbank features, as Kaldi's compute-fbank-feats does.",
                    "--sample-frequency=8000 --num-mel-bins=40 data/wav.scp ark:fbank.ark"};
  return RunProgram(usage, argc, argv, [](CommandLine& command_line) {
    FrontEnd front_end;
    FilterbankOptions& bands = front_end.filterbank;
    AudioOptions audio{.may_mix_channels = false};
    int channel = -1, threads = 0;
    std::string segments;
    command_line.Add("sample-frequency", &front_end.sample_rate, "The rate to compute features at, in Hz",
                     {kLowestSampleRate, kHighestSampleRate});
    command_line.Add("allow-downsample", &audio.allow_downsample,
                     "Resample recordings that have a higher rate");
    command_line.Add("allow-upsample", &audio.allow_upsample, "Resample recordings that have a lower rate");
    command_line.Add("channel", &channel, "The channel to take, from 0; -1 expects only one", {-1});
    command_line.Add("segments", &segments, "Lines of: utterance, recording, start and end in seconds");
    command_line.Add("num-mel-bins", &bands.num_bins, "The number of bands",
                     {1, FilterbankOptions::kMostBins});
    command_line.Add("low-freq", &bands.low_freq, "Where the first band starts, in Hz", {0});
    command_line.Add("high-freq", &bands.high_freq,
                     "Where the last band ends; from 0 down, relative to half the rate");
    command_line.Add("dither", &bands.dither, "The deviation of added noise, on the 16-bit scale", {0});
    command_line.Add("num-threads", &threads, "CPU threads; 0 for one on each core that may be used",
                     {0, 1024});
    const auto arguments = command_line.Parse(2, 2);
    if (threads == 0) threads = UsableCores();
    if (channel >= 0) audio.channel = channel;

    const auto reader = OpenAudioFeatures(AudioList::Read(arguments[0], segments), front_end, threads, audio);
    TableWriter writer(arguments[1]);
    int done = 0;
    for (HostMatrix features; reader->NextMatrix(features); ++done)
      writer.Write(reader->Key(), ViewOf(features));
    writer.Commit();
    Log("Done {} utterances", done);
  });
}
