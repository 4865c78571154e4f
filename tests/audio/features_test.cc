#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <map>
#include <numbers>
#include <vector>

#include "audio/audio.h"
#include "audio/cmvn.h"
#include "audio/filterbank.h"
#include "base/random.h"
#include "base/scratch.h"
#include "io/table_reader.h"

namespace senone {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Pair;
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
                  Pointwise(FloatNear(1e-5), BandsByDft(frame, rate, fft_size, 30, 60, rate / 2.0 - 200)));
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

class AudioTest : public InScratchFolder {
 protected:
  // 16-bit PCM, with the channels interleaved.
  static void PutWav(const std::string& name, std::int16_t channels, const std::vector<std::int16_t>& samples,
                     bool knows_length = true, int rate = 1000) {
    const int size = knows_length ? 2 * static_cast<int>(samples.size()) : 0x7ffff000;
    std::string bytes = "RIFF" + RawBytes(size + 36) + "WAVEfmt " +
                        RawBytes(16, std::int16_t{1}, channels, rate, 2 * rate * channels,
                                 static_cast<std::int16_t>(2 * channels), std::int16_t{16}) +
                        "data" + RawBytes(size);
    for (const std::int16_t sample : samples) bytes += RawBytes(sample);
    PutFile(name, bytes);
  }

  static auto Read(const std::string& wav_scp, const std::string& segments = "", int channel = -1,
                   int rate = 1000) {
    PutFile("wav.scp", wav_scp);
    PutFile("segments", segments);
    std::map<std::string, std::vector<float>> audio;
    ForEachUtterance(
        "wav.scp", {rate, channel, segments.empty() ? "" : "segments"},
        [&](const std::string& key, std::span<const float> x) { audio[key].assign(x.begin(), x.end()); });
    return audio;
  }
};

TEST_F(AudioTest, ReadsFilesAndCommandsFromAListAsPeopleSaveIt) {
  PutWav("a b.wav", 1, {-32768, 1, 32767});
  PutWav("streamed.wav", 1, {4, 5}, false);
  EXPECT_THAT(Read("\xef\xbb\xbf"
                   "a\ta b.wav \r\n\r\n\xef\xbb\xbf"
                   "b  cat streamed.wav |"),
              ElementsAre(Pair("a", ElementsAre(-32768, 1, 32767)), Pair("b", ElementsAre(4, 5))));
}

TEST_F(AudioTest, CutsSegmentsAndChoosesChannels) {
  PutWav("two.wav", 2, {0, 10, 1, 11, 2, 12, 3, 13});
  EXPECT_THAT(
      Read("r two.wav", "a r 0.001 0.003\nb r 0.002 -1 0\nc r 0.003 0.4", 1),
      ElementsAre(Pair("a", ElementsAre(11, 12)), Pair("b", ElementsAre(2, 3)), Pair("c", ElementsAre(13))));
}

TEST_F(AudioTest, ErrorsNameTheFileAndTheUtterance) {
  PutWav("one.wav", 1, {1, 2});
  PutWav("two.wav", 2, {1, 2});
  EXPECT_THAT(ErrorOf([] { Read("u one.wav", "", -1, 8000); }),
              HasSubstr("wav.scp, utterance u: one.wav: the sample rate is 1000 Hz"));
  EXPECT_THAT(ErrorOf([] { Read("u two.wav"); }), HasSubstr("utterance u: two.wav: it has 2 channels"));
  EXPECT_THAT(ErrorOf([] { Read("u two.wav", "", 2); }), HasSubstr("two.wav: there is no channel 2"));
  for (const char* list :
       {"u", "u absent.wav", "u wav.scp", "u cat one.wav; false |", "u one.wav\nu one.wav"}) {
    EXPECT_THAT(ErrorOf([&] { Read(list); }), HasSubstr("wav.scp, utterance u: ")) << list;
  }
  for (const char* line :
       {"s r 0", "s q 0 0.001", "s r 0 x", "s r 0 nan", "s r -1 0.001", "s r 0.001 0", "s r 0 0.6"}) {
    EXPECT_THAT(ErrorOf([&] { Read("r one.wav", line); }), HasSubstr("segments, utterance s: ")) << line;
  }
}

TEST_F(AudioTest, AFileThatIsShorterThanItsHeaderStatesIsRefused) {
  PutWav("cut.wav", 1, std::vector<std::int16_t>(500));
  std::filesystem::resize_file("cut.wav", 600);
  EXPECT_THAT(ErrorOf([] { Read("u cut.wav"); }), HasSubstr("states 1000 bytes of samples, and it has 600"));
  EXPECT_EQ(Read("u cat cut.wav |").at("u").size(), 278U);  // A command's header may be a guess.
}

TEST_F(AudioTest, SoIsAShortSphereOrAiffFile) {
  using namespace std::string_literals;
  std::string sphere =
      "NIST_1A\n   1024\nsample_count -i 2000\nsample_n_bytes -i 2\nchannel_count -i 1\nsample_byte_format "
      "-s2 01\n"
      "sample_rate -i 8000\nsample_coding -s3 pcm\nend_head\n";
  sphere.resize(1024, ' ');
  const std::string aiff =
      "FORM\0\0\x0f\xce"
      "AIFFCOMM\0\0\0\x12\0\1\0\0\x07\xd0\0\x10\x40\x0b\xfa\0\0\0\0\0\0\0SSND\0\0\x0f\xa8\0\0\0\0\0\0\0\0"s;
  for (const std::string& header : {sphere, aiff}) {
    PutFile("audio", header + std::string(4000, '\1'));
    EXPECT_EQ(Read("u audio", "", -1, 8000).at("u").size(), 2000U);
    PutFile("audio", header + std::string(2000, '\1'));
    EXPECT_THAT(ErrorOf([] { Read("u audio", "", -1, 8000); }), HasSubstr("is it truncated?"));
  }
}

using RecipeTest = AudioTest;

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
  PutWav("r.wav", 1, samples, true, 8000);
  PutFile("wav.scp", "r r.wav");
  PutFile("segments", segments);
  PutFile("text", text);
  PutFile("utt2spk", utt2spk);
  PutFile("lexicon", "up a\n$(down) b\n");

  // A compiler cache makes __FILE__ relative to the build folder.
  const auto recipe = (std::filesystem::path(SENONE_BIN_DIR).parent_path() / __FILE__).parent_path() /
                      "../../egs/own_data/run.sh";
  const std::string command = fmt::format(
      "SENONE_BIN='{}' '{}' --exp \"it's, * |\" --sample-rate 8000 --passes 2 --models dnn --epochs 5 . . "
      "lexicon "
      "-- --num-threads=1 --use-gpu=no >printed 2>&1",
      SENONE_BIN_DIR, recipe.string());
  EXPECT_EQ(std::system(command.c_str()), 0);
  EXPECT_THAT(FileBytes("printed"), HasSubstr("%WER 0.00 [ 0 / 120,"));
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
