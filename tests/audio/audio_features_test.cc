#include "audio/audio_features.h"

#include <fmt/format.h>

#include <map>

#include "audio/audio_files.h"
#include "audio/files/waiting_features.h"
#include "base/random.h"

namespace senone {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

class AudioFeaturesTest : public InScratchFolder {
 protected:
  using Table = std::vector<std::pair<std::string, HostMatrix>>;

  static std::vector<float> PutNoise(const std::string& name, int length, int rate = 8000) {
    Random random(length);
    std::vector<std::int16_t> samples(length);
    for (std::int16_t& sample : samples) sample = static_cast<std::int16_t>(random() % 2000);
    PutFile(name, WavBytes(samples, rate));
    return {samples.begin(), samples.end()};
  }

  static Table All(TableReader& reader) {
    Table table;
    for (HostMatrix features; reader.NextMatrix(features);) table.emplace_back(reader.Key(), features);
    return table;
  }

  static std::map<std::string, std::string> Reasons(const TableReader& reader) {
    std::map<std::string, std::string> reasons;
    for (const auto& [key, reason] : reader.Skipped()) reasons[key] = reason;
    return reasons;
  }

  const FrontEnd front_end_{8000};
  const Filterbank filterbank_{8000, {}};
};

TEST_F(AudioFeaturesTest, SegmentsInAnyOrderDecodeEachRecordingOnceOnAnyThreads) {
  constexpr int kRecordings = 20;
  std::vector<std::vector<float>> recordings;
  std::string wav_scp = "\xef\xbb\xbf", segments;
  for (int r = 0; r < kRecordings; ++r) {
    recordings.push_back(PutNoise(fmt::format("{} .wav", r), 20000 + r));
    wav_scp += fmt::format("r{0}\tprintf x >>opened; cat '{0} .wav' | \r\n\r\n", r);
  }
  Random random(1);
  Table expected;
  for (int u = 0; u < 100; ++u) {
    const std::size_t r = u < kRecordings ? 7 * u % kRecordings : random() % kRecordings;
    const std::size_t first = random() % 15000, size = 200 + random() % 4000;
    const auto seconds = [](std::size_t samples) { return static_cast<double>(samples) / 8000; };
    const auto rest = std::span(recordings[r]).subspan(first);
    segments += fmt::format("u{} r{} {} {}\n", u, r, seconds(first),
                            u % 10 == 0   ? -1
                            : u % 10 == 1 ? 2.9
                                          : seconds(first + size));
    expected.emplace_back(fmt::format("u{}", u), filterbank_.Compute(u % 10 < 2 ? rest : rest.first(size)));
  }
  PutFile("wav.scp", wav_scp);
  PutFile("segments", segments);
  for (const int threads : {1, 3}) {
    PutFile("opened", "");
    EXPECT_TRUE(All(*OpenAudioFeatures(".", front_end_, threads)) == expected) << threads;
    EXPECT_EQ(FileBytes("opened").size(), kRecordings);
  }

  PutFile("opened", "");
  const auto reader = OpenAudioFeatures(".", front_end_, 3);
  reader->KeepOnly(
      [](const UtteranceId& utterance) { return utterance.key == "u3" || utterance.key == "u4"; });
  EXPECT_TRUE(All(*reader) == Table(expected.begin() + 3, expected.begin() + 5));
  EXPECT_EQ(FileBytes("opened"), "xx");
}

TEST_F(AudioFeaturesTest, BadEntriesAreSkippedAndListedUnlessTheyAreMost) {
  PutNoise("good.wav", 8000);
  PutFile("empty.wav", "");
  PutFile("wav.scp", "r good.wav\nempty empty.wav\nabsent absent.wav\nbare\nfails cat good.wav; false |\n");
  std::string bad, good;
  for (const char* line :
       {"r 0", "q 0 1", "r 0 x", "r 0 nan", "r -1 1", "r 0.5 0.5", "r 0 1.6", "r 1.1 1.2", "r 0 0.01",
        "r 0 1 1", "r 1e300 -1", "empty 0 1", "absent 0 1", "bare 0 1", "fails 0 0.1"}) {
    good += fmt::format("g{} r 0 1\n", bad.size());
    bad += fmt::format("b{} {}\n", bad.size(), line);
  }
  PutFile("segments", bad + good);
  const auto reader = OpenAudioFeatures(".", front_end_, 2);
  EXPECT_EQ(All(*reader).size(), 15U);
  EXPECT_EQ(reader->Skipped().size(), 15U);
  EXPECT_THAT(Reasons(*reader), testing::Contains(Pair(testing::_, "empty.wav: it is empty")));
  EXPECT_THAT(ErrorOf([&] { All(*OpenAudioFeatures("scp,p:wav.scp", front_end_, 2)); }),
              AllOf(HasSubstr("wav.scp: 3 of the 4 utterances"), HasSubstr("empty.wav")));
}

TEST_F(AudioFeaturesTest, ResamplesUnlessThatIsForbidden) {
  for (const int rate : {8000, 16000, 44100}) {
    std::vector<std::int16_t> samples;
    for (const float sample : Tone(1000, rate, rate)) samples.push_back(static_cast<std::int16_t>(sample));
    PutFile(fmt::format("{}.wav", rate), WavBytes(samples, rate));
  }
  PutFile("list", "a 16000.wav\nb 44100.wav\nc 8000.wav\nd ./16000.wav\n");
  EXPECT_EQ(UsualSampleRate("list"), 16000);
  const Table table = All(*OpenAudioFeatures("list", {}, 1));
  ASSERT_EQ(table.size(), 4U);
  const auto loudest = [](const HostMatrix& features) { return std::ranges::max(features.Row(50)); };
  for (const auto& [key, features] : table) {
    EXPECT_EQ(features.rows, 98);
    EXPECT_NEAR(loudest(features), loudest(table[0].second), 0.01) << key;
  }
  const auto reader = OpenAudioFeatures(AudioList::Read("list"), {}, 1, {.allow_downsample = false});
  All(*reader);
  EXPECT_THAT(Reasons(*reader),
              ElementsAre(Pair("b", HasSubstr("44100 Hz, but --sample-frequency is 16000"))));
}

TEST_F(AudioFeaturesTest, TellsAudioFromTables) {
  const std::vector<float> samples = PutNoise("my talk.wav", 1000);
  EXPECT_TRUE(All(*OpenAudioFeatures("my talk.wav", front_end_, 2)) ==
              (Table{{"my_talk", filterbank_.Compute(samples)}}));
  PutFile("train.scp", "u my talk.wav\n");
  PutFile("feats.scp", "u feats.ark:2\n");
  PutFile("feats.ark", "u " + kBinaryMark);
  for (const char* name : {".", "my talk.wav", "absent.flac", "train.scp"})
    EXPECT_TRUE(IsAudioInput(name)) << name;
  for (const char* name : {"feats.scp", "feats.ark", "ark:-", "scp:train.scp", "htk:a.wav", "absent"})
    EXPECT_FALSE(IsAudioInput(name)) << name;
}

TEST_F(AudioFeaturesTest, FeaturesBeyondTheBudgetWaitInAFile) {
  WaitingFeatures waiting(/*most_bytes=*/20);
  const auto matrix = [](int i) {
    return HostMatrix{i, 2, std::vector<float>(std::size_t{2} * i, static_cast<float>(i))};
  };
  for (int round = 0; round < 2; ++round) {
    for (const int i : {2, 5, 0, 1, 4}) waiting.Put(i, {matrix(i)});
    EXPECT_EQ(waiting.Take(5).features, matrix(5));
    waiting.Put(3, {matrix(3)});
    for (int i = 0; i < 5; ++i) EXPECT_EQ(waiting.Take(i).features, matrix(i));
    EXPECT_FALSE(waiting.Has(4));
  }
}

}  // namespace
}  // namespace senone
