#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <numbers>
#include <vector>

#include "audio/audio_files.h"
#include "audio/cmvn.h"
#include "audio/front_end.h"
#include "base/random.h"
#include "base/scratch.h"
#include "io/table_reader.h"

namespace senone {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;

// One frame's features, straight from their definition.
std::vector<float> BandsByDft(std::span<const float> x, double rate, int fft_size, int bins, double low,
                              double high) {
  const int n = static_cast<int>(x.size());
  const double tau = 2 * std::numbers::pi;
  double mean = 0;
  for (const float sample : x) mean += static_cast<double>(sample) / n;
  const auto mel = [](double hertz) { return 1127 * std::log(1 + hertz / 700); };
  const auto edge = [&](int i) { return mel(low) + (mel(high) - mel(low)) * i / (bins + 1); };
  std::vector<double> energies(bins);
  for (int k = 0; k < fft_size / 2; ++k) {
    std::complex<double> sum;
    for (int i = 0; i < n; ++i) {
      const double emphasised = (x[i] - mean) - 0.97 * (x[std::max(i - 1, 0)] - mean);
      sum += emphasised * std::pow(0.5 - 0.5 * std::cos(tau * i / (n - 1)), 0.85) *
             std::polar(1.0, -tau * k * i / fft_size);
    }
    const double m = mel(rate * k / fft_size);
    for (int b = 0; b < bins; ++b) {
      const double rising = (m - edge(b)) / (edge(b + 1) - edge(b)),
                   falling = (edge(b + 2) - m) / (edge(b + 2) - edge(b + 1));
      energies[b] += std::max(0.0, std::min(rising, falling)) * std::norm(sum);
    }
  }
  std::vector<float> bands(bins);
  for (int b = 0; b < bins; ++b) bands[b] = static_cast<float>(std::log(energies[b]));
  return bands;
}

TEST(FilterbankTest, AgreesWithAPlainDft) {
  Random random(1);
  std::normal_distribution<float> normal(300, 1000);
  for (const auto& [rate, length, shift, fft_size] :
       {std::tuple{8000, 200, 80, 256}, {16000, 400, 160, 512}, {22050, 551, 220, 1024}}) {
    std::vector<float> samples(length + 3 * shift - 1);
    for (float& sample : samples) sample = normal(random);
    const HostMatrix features = Filterbank(rate, {30, 60, -200, 0}).Compute(samples);
    ASSERT_EQ(features.rows, 3);
    for (int t = 0; t < 3; ++t) {
      const auto frame = std::span(samples).subspan(static_cast<std::size_t>(t) * shift, length);
      EXPECT_THAT(features.Row(t),
                  Pointwise(FloatNear(2e-4), BandsByDft(frame, rate, fft_size, 30, 60, rate / 2.0 - 200)));
    }
  }
}

TEST(FilterbankTest, FloorsDigitalSilenceOrDithersItRepeatably) {
  const std::vector<float> silence(200);
  EXPECT_THAT(Filterbank(8000, {.dither = 0}).Compute(silence).values,
              testing::Each(FloatNear(-15.9424, 1e-4)));
  const Filterbank dithering(8000, {});
  EXPECT_THAT(dithering.Compute(silence).values, testing::Each(testing::Gt(-10)));
  EXPECT_EQ(dithering.Compute(silence), dithering.Compute(silence));
  EXPECT_EQ(dithering.Compute(std::span(silence).first(199)).rows, 0);
}

TEST(FilterbankTest, RefusesImpossibleBands) {
  EXPECT_THAT(ErrorOf([] { Filterbank(8000, {.num_bins = 200}); }), HasSubstr("--num-mel-bins=200"));
  EXPECT_THAT(ErrorOf([] { Filterbank(8000, {.high_freq = 4001}); }), HasSubstr("--high-freq"));
}

TEST(FilterbankTest, DithersAsNormalNoiseWould) {
  Random random(1);
  std::normal_distribution<float> normal(0, 2);
  std::vector<float> noise(200000);
  for (float& sample : noise) sample = normal(random);
  const HostMatrix noisy = Filterbank(8000, {.dither = 0}).Compute(noise);
  const HostMatrix dithered = Filterbank(8000, {.dither = 2}).Compute(std::vector<float>(noise.size()));
  for (int band = 0; band < noisy.cols; ++band) {
    double difference = 0;
    for (int t = 0; t < noisy.rows; ++t) difference += (dithered(t, band) - noisy(t, band)) / noisy.rows;
    EXPECT_NEAR(difference, 0, 0.1) << band;
  }
}

TEST(FilterbankTest, AToneIsLoudestInTheBandThatItIsTheCentreOf) {
  const Filterbank filterbank(16000, {});
  for (int band = 0; const float centre : filterbank.CentreFrequencies()) {
    const HostMatrix frame = filterbank.Compute(Tone(centre, 16000, 400));
    EXPECT_EQ(std::ranges::max_element(frame.values) - frame.values.begin(), band++);
  }
}

TEST(ResamplerTest, KeepsATonesPhaseAndRemovesWhatWouldAlias) {
  const auto resampled = [](const std::vector<float>& samples, int from) {
    Resampler resampler(from, 16000);
    const std::span<const float> start = resampler.Push(samples);
    std::vector<float> all(start.begin(), start.end());
    for (const float sample : resampler.Finish()) all.push_back(sample);
    EXPECT_EQ(all.size(), 16000U);
    return std::vector(all.begin() + 1000, all.end() - 1000);  // The ends ring.
  };
  const std::vector<float> expected = Tone(3000, 16000, 16000);
  for (const int rate : {8000, 44100, 48000})
    EXPECT_THAT(resampled(Tone(3000, rate, rate), rate),
                Pointwise(FloatNear(10), std::span(expected).subspan(1000, 14000)));
  EXPECT_THAT(resampled(Tone(9000, 48000, 48000), 48000), testing::Each(FloatNear(0, 0.1)));
}

TEST(FeatureStreamTest, GivesTheSameFramesHoweverTheSamplesAreCut) {
  Random random(1);
  for (const int rate : {16000, 8000, 44100, 48000, 22051}) {
    std::vector<float> samples(rate);
    for (float& sample : samples) sample = static_cast<float>(random() % 1000);
    const auto in_pieces = [&](std::size_t longest) {
      FeatureStream stream({}, rate);
      HostMatrix frames;
      for (std::span<const float> rest = samples; !rest.empty();) {
        const std::size_t size = std::min<std::size_t>(random() % longest, rest.size());
        stream.Push(rest.first(size), frames);
        rest = rest.subspan(size);
      }
      stream.Finish(frames);
      return frames;
    };
    const HostMatrix whole = rate == 16000 ? Filterbank(rate, {}).Compute(samples) : in_pieces(1 << 30);
    EXPECT_EQ(whole.rows, 98);
    for (const int longest : {3, 500, 20000})
      EXPECT_TRUE(in_pieces(longest) == whole) << rate << " " << longest;
  }
}

using FrontEndTest = InScratchFolder;

TEST_F(FrontEndTest, ReadsBackAndRefusesWhatItCannotCompute) {
  const FrontEnd front_end{8000, {40, 60.25F, -200, 0.1F}};
  PutFile("conf", "# Telephone speech\r\n" + front_end.Text());
  EXPECT_EQ(FrontEnd::Read("conf"), front_end);
  for (const char* text : {"", "--frame-shift=5", "--dither", "--dither=nan", "--num-mel-bins=2000000000",
                           "--sample-frequency=-1", "--low-freq=nan", "--high-freq=9000"}) {
    PutFile("conf", text);
    EXPECT_THAT(ErrorOf([] { FrontEnd::Read("conf"); }), testing::StartsWith("conf")) << text;
  }
}

using RecipeTest = InScratchFolder;

TEST_F(RecipeTest, LearnsTwoWhistledWordsFromAudioAndTextAlone) {
  Random random(1);
  std::vector<std::int16_t> samples;
  const auto whistle = [&](double hertz) {
    for (int i = 0, length = 800 + static_cast<int>(random() % 400); i < length; ++i) {
      const double tone = 3000 * std::sin(2 * std::numbers::pi * hertz * i / 8000);
      samples.push_back(static_cast<std::int16_t>(tone + static_cast<double>(random() % 100)));
    }
  };
  std::string segments, text, utt2spk;
  for (int u = 0; u < 60; ++u) {
    const double start = static_cast<double>(samples.size()) / 8000;
    text += fmt::format("u{}", u);
    whistle(0);
    for (int w = 0; w <= u % 3; ++w) {
      const bool up = random() % 2 == 0;
      for (const int step : {1, 2, 3}) whistle(up ? 400 * step : 3400 - 400 * step);
      text += up ? " up" : " $(down)";
    }
    whistle(0);
    text += "\r\n";
    segments += fmt::format("u{} r {} {}\n", u, start, static_cast<double>(samples.size()) / 8000);
    utt2spk += fmt::format("u{} bird\n", u);
  }
  PutFile("r.wav", WavBytes(samples, 8000));
  PutFile("wav.scp", "r r.wav");
  PutFile("segments", segments);
  PutFile("text", text);
  PutFile("utt2spk", utt2spk);
  PutFile("lexicon", "up a\n$(down) b\n");

  // A compiler cache makes __FILE__ relative to the build folder.
  const auto recipe = (std::filesystem::path(SENONE_BIN_DIR).parent_path() / __FILE__).parent_path() /
                      "../../egs/own_data/run.sh";
  const auto run = [&](const std::string& arguments) {
    const std::string command = fmt::format(
        "SENONE_BIN='{}' '{}' --exp \"it's, * |\" --passes 2 --models dnn --epochs 5 {} lexicon "
        "-- --num-threads=1 --use-gpu=no >printed 2>&1",
        SENONE_BIN_DIR, recipe.string(), arguments);
    const int status = std::system(command.c_str());
    return (status == 0 ? "" : "failed: ") + FileBytes("printed");
  };
  EXPECT_THAT(run("--sample-rate 8000 . ."), HasSubstr("%WER 0.00 [ 0 / 120,"));

  // Another set with the same keys, in which each stands for the utterance after it. The rate is the run's.
  ASSERT_EQ(std::system("mkdir other && cp wav.scp utt2spk other && for file in segments text; do "
                        "awk 'NR > 1 { $1 = \"u\" NR - 2; print }' $file >other/$file; done"),
            0);
  EXPECT_THAT(run("--stage 4 . other"), HasSubstr("%WER 0.00 [ 0 / 119,"));
  EXPECT_THAT(run("--stage 3 other other"), AllOf(HasSubstr("failed: "), HasSubstr("--stage 1")));
}

using CmvnTest = InScratchFolder;

TEST_F(CmvnTest, PoolsEachSpeakersUtterances) {
  PutFile("in", "a1 [ 1 7 ]\nb1 [ 100 0\n 104 1 ]\na2 [ 3 7 ]\n");
  PutFile("utt2spk", "a1 a\r\na2\ta\r\nb1 b\r\n");
  NormaliseSpeakers("utt2spk", "ark:in", "ark:out");
  std::vector<float> values;
  TableReader reader("ark:out");
  for (HostMatrix m; reader.NextMatrix(m);) values.insert(values.end(), m.values.begin(), m.values.end());
  EXPECT_THAT(values, ElementsAre(-1, 0, -1, -1, 1, 1, 1, 0));
}

TEST_F(CmvnTest, WorksAtAnyScaleAndOffset) {
  PutFile("in", "u [ 1e-9 1000000 0.1\n 3e-9 1000016 0.1 ]\n");
  NormaliseSpeakers("", "ark:in", "ark:out");
  HostMatrix normalised;
  TableReader("ark:out").NextMatrix(normalised);
  EXPECT_THAT(normalised.values, Pointwise(FloatNear(1e-6), std::vector<float>{-1, -1, 0, 1, 1, 0}));
}

TEST_F(CmvnTest, RefusesWhatItCannotNormalise) {
  PutFile("utt2spk", "a s\nb s\n");
  const auto error = [](const std::string& features) {
    PutFile("in", features);
    return ErrorOf([] { NormaliseSpeakers("utt2spk", "ark:in", "ark:out"); });
  };
  EXPECT_THAT(error("c [ 1 ]\n"), AllOf(HasSubstr("in, utterance c"), HasSubstr("utt2spk")));
  EXPECT_THAT(error("a [ 1 ]\nb [ 1 2 ]\n"), HasSubstr("utterance b: the features have dimension 2"));
  EXPECT_THAT(error("a [ nan ]\n"), HasSubstr("utterance a"));
  EXPECT_THAT(ErrorOf([] { NormaliseSpeakers("", "ark:-", "ark:out"); }), HasSubstr("read twice"));
  EXPECT_THAT(FilesIn("."), ElementsAre("in", "utt2spk"));
}

}  // namespace
}  // namespace senone
