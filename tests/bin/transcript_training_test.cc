// nnet-train on audio and transcripts. The phones are tones, which a tiny network learns in a moment.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <bit>
#include <csignal>
#include <fstream>

#include "audio/audio_files.h"
#include "bin/interrupt.h"
#include "language/units.h"
#include "support/matrices.h"

namespace senone {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class SpokenTones : public TrainProgramTest {
 protected:
  static constexpr int kRate = 8000;
  static constexpr const char* kSmall = "--layers=1 --width=24 --copies=1 --max-frames=250 --learn-rate=0.01";

  void SetUp() override {
    TrainProgramTest::SetUp();
    MakeDirectory("data", 40);
    PutFile("lexicon", "ab A B\ncde C D E\neb E B\nda D A\nda D C\nbad B A D\nunsaid A E\n");
  }

  // A word's letters, a to e, are its tones. Utterance i is by speaker i % 10.
  void MakeDirectory(const std::string& name, int utterances) {
    const std::array<std::string, 5> vocabulary = {"ab", "cde", "eb", "da", "bad"};
    std::filesystem::create_directory(name);
    for (int i = 0; i < utterances; ++i) {
      std::vector<std::string> words(RandomInt(random_, 1, 3));
      for (std::string& word : words) word = vocabulary.at(RandomInt(random_, 0, 4));
      const std::string said = fmt::to_string(fmt::join(words, " "));
      Add(name, fmt::format("{}{:02}", name, i), said, said, i % 10);
    }
  }

  void Add(const std::string& directory, const std::string& key, const std::string& said,
           const std::string& written, int speaker = 0) {
    constexpr std::array kHertz = {250, 600, 1150, 1950, 3100};
    std::vector<std::int16_t> samples;
    for (const char letter : " " + said + " ") {
      for (const float value :
           Tone(letter == ' ' ? 0 : kHertz.at(letter - 'a'), kRate, RandomInt(random_, 700, 1100)))
        samples.push_back(
            static_cast<std::int16_t>(value + static_cast<float>(RandomInt(random_, -100, 100))));
    }
    const std::string file = fmt::format("{}/{}.wav", directory, key);
    PutFile(file, WavBytes(samples, kRate));
    std::ofstream(directory + "/wav.scp", std::ios::app) << key << ' ' << file << '\n';
    std::ofstream(directory + "/text", std::ios::app) << key << ' ' << written << '\n';
    std::ofstream(directory + "/utt2spk", std::ios::app) << key << " speaker" << speaker << '\n';
  }

  static std::string Command(const std::string& words) {
    return "nnet-train --use-gpu=no --num-threads=1 " + words;
  }
  static std::string Small(const std::string& options, const std::string& arguments = "data exp") {
    return Command(fmt::format("--arch=tdnnf {} {} {}", kSmall, options, arguments));
  }

  static std::string ModelOf(const std::string& command) {
    std::filesystem::remove_all("exp");
    Succeeds(command);
    return FileBytes("exp/final.nnet");
  }

  static double ErrorRate(const std::string& run = "exp") {
    return ReadCheckpoint(run + "/checkpoint").BestRecord().cv.PhoneErrorRate();
  }

  // Makes a new recording, and writes its scores.
  HostMatrix Score(const std::string& said, const std::string& run) {
    std::filesystem::remove_all("new");
    std::filesystem::create_directory("new");
    Add("new", "utt", said, "");
    EXPECT_THAT(Succeeds(fmt::format("nnet-forward --log-likelihoods {} new/utt.wav ark:scores", run)).log,
                HasSubstr("every 3 frames"));
    HostMatrix scores;
    EXPECT_TRUE(TableReader("ark:scores").NextMatrix(scores));
    const auto samples = static_cast<int>(std::filesystem::file_size("new/utt.wav") - 44) / 2;
    EXPECT_NEAR(scores.rows, samples / (0.03 * kRate), 1);
    return scores;
  }

  std::string Recognized(const std::string& said) {
    Score(said, "exp");
    return Succeeds("senone-decode --units=exp/final.units exp/final.lexicon ark:scores -").out;
  }

  // For CTC: the units of the best outputs, without repeats and blanks.
  std::string Heard(const std::string& said, const std::string& run = "exp") {
    const HostMatrix scores = Score(said, run);
    const Units units = ReadUnits(run + "/final.units");
    std::string heard;
    for (int t = 0, last = 0; t < scores.rows; ++t) {
      const int phone = units.PhoneOfOutput(
          static_cast<int>(std::ranges::max_element(scores.Row(t)) - scores.Row(t).begin()));
      if (phone != last && phone != Units::kSilence) heard += units.GetInventory().phones[phone];
      last = phone;
    }
    return heard;
  }

 private:
  Random random_{5};
};

TEST_F(SpokenTones, ADataDirectoryAndALexiconMakeACompleteRun) {
  Add("data", "unknown", "ab ecec", "ab zebra");
  Add("data", "hurried", "a", "cde bad cde bad cde bad");
  const std::string log = Succeeds(Small("--lexicon=lexicon --copies=6 --max-epochs=15")).log;
  EXPECT_THAT(log, AllOf(HasSubstr("'zebra' (1)"), HasSubstr("8000 Hz"),
                         HasSubstr("whose speakers are not trained on"),
                         testing::ContainsRegex("hurried[^\n]*its transcript needs at least 52 frames")));
  EXPECT_THAT(FileBytes("exp/report.html"), HasSubstr("hurried"));
  EXPECT_THAT(FileBytes("exp/metrics.jsonl"), HasSubstr("cv_error_rate"));
  EXPECT_THAT(FileBytes("exp/final.lexicon"), HasSubstr("unsaid"));
  EXPECT_LT(ErrorRate(), 10);
  EXPECT_EQ(Recognized("bad eb cde"), "utt bad eb cde\n");
}

TEST_F(SpokenTones, LettersAreTheUnitsWithoutALexicon) {
  for (const char* objective : {"mmi", "ctc"}) {
    ModelOf(Small(fmt::format("--objective-function={} --copies=5 --max-epochs=20", objective)));
    EXPECT_LT(ErrorRate(), 10) << objective;
  }
  EXPECT_EQ(Heard("bad eb cde"), "badebcde");
}

TEST_F(SpokenTones, TheDefaultNetworkNeedsNoOptionsButItsSize) {
  Succeeds(Command("--layers=1 --width=16 --copies=1 --max-epochs=1 --max-frames=250 data exp"));
  EXPECT_THAT(Succeeds("nnet-info exp/final.nnet").out,
              AllOf(HasSubstr("ConvolutionalComponent"), HasSubstr("Bypass")));
}

TEST_F(SpokenTones, AMislabelledUtteranceIsListedFirst) {
  Add("data", "mislabelled", "cde ab", "bad eb");
  EXPECT_THAT(Succeeds(Small("--lexicon=lexicon --max-epochs=12")).log,
              HasSubstr("worst are mislabelled (loss"));
  const std::string report = FileBytes("exp/report.html"), table = report.substr(report.find("Worst fits"));
  EXPECT_LT(table.find("mislabelled"), table.find("data"));
}

TEST_F(SpokenTones, FeaturesOfOnesOwnTrainAlikeFromKaldisAndHtksFiles) {
  Succeeds("senone-fbank data ark:feats && mkdir htk");
  std::string list;
  TableReader reader("ark:feats");
  HostMatrix features;
  for (int i = 0; reader.NextMatrix(features); ++i) {
    std::string bytes =
        RawBytes(std::byteswap(features.rows), std::byteswap(100'000),
                 std::byteswap(static_cast<std::int16_t>(4 * features.cols)), std::byteswap(std::int16_t{9}));
    for (const float value : features.values)
      bytes += RawBytes(std::byteswap(std::bit_cast<std::uint32_t>(value)));
    PutFile(fmt::format("htk/data{:02}.fea", i), bytes);
    list += fmt::format("htk/data{:02}.fea\n", i);
  }
  PutFile("list", list);
  const std::string options = "--target-format=text --utt2spk=data/utt2spk --lexicon=lexicon --max-epochs=12";
  const std::string model = ModelOf(Small(options, "ark:feats ark:data/text - exp"));
  EXPECT_LT(ErrorRate(), 10);
  EXPECT_TRUE(ModelOf(Small(options, "htk:list data/text - exp")) == model);
  EXPECT_THAT(FailureOf(Command("data exp further")), HasSubstr("was trained on features, not on audio"));
  EXPECT_THAT(FailureOf(Small(options + " --noise=data", "ark:feats data/text - other")),
              HasSubstr("need audio"));
}

TEST_F(SpokenTones, EveryArchitectureTrainsWithAStrideUnderEveryCriterion) {
  MakeDirectory("few", 12);
  Succeeds("senone-fbank few ark:feats");
  std::string labels;
  TableReader reader("ark:feats");
  HostMatrix features;
  for (int i = 0; reader.NextMatrix(features); ++i) {
    labels += fmt::format("\nfew{:02}", i);
    for (int t = 0; t < features.rows; ++t) labels += std::ranges::max(features.Row(t)) > 18 ? " 1" : " 0";
  }
  PutFile("labels", labels.substr(1) + "\n");
  for (const char* architecture : {"dnn", "tdnn", "rnn", "lstm", "blstm", "tdnnf", "cnn-tdnnf"}) {
    for (const char* rest : {"--copies=1 --objective-function=mmi few",
                             "--copies=1 --objective-function=ctc few", "ark:feats ark:labels -"}) {
      SCOPED_TRACE(fmt::format("{} {}", architecture, rest));
      ModelOf(
          Command(fmt::format("--arch={} --stride=3 --layers=2 --width=8 --learn-rate=0.01 --max-epochs=5 "
                              "--max-frames=250 {} exp",
                              architecture, rest)));
      const std::vector<double> losses = CvLosses();
      EXPECT_LT(losses.back(), losses.front());
      EXPECT_THAT(Succeeds("nnet-info exp/final.nnet").out, HasSubstr("StridedSplice"));
    }
  }
}

TEST_F(SpokenTones, TheSeedAndEachKindOfDistortionDecideTheModel) {
  std::filesystem::create_directory("noise");
  Add("noise", "hum", "aaaa", "");
  std::filesystem::remove("noise/text");
  const auto model = [](const char* options) {
    return ModelOf(Small(fmt::format("--max-epochs=2 {}", options)));
  };
  std::set<std::string> models;
  for (const char* options :
       {"", "--seed=2", "--noise=noise", "--augment=none", "--augment=tempo", "--augment=warp",
        "--augment=channel", "--augment=noise", "--augment=masks", "--augment=masks:0.5"})
    EXPECT_TRUE(models.insert(model(options)).second) << options;
  EXPECT_TRUE(models.contains(model("--augment=tempo,warp,channel,noise,masks")));
}

TEST_F(SpokenTones, AKilledRunResumesToTheSameBytes) {
  const std::string command = Small("--lexicon=lexicon --max-epochs=3 --copies=2 --checkpoint-seconds=0");
  const std::string model = ModelOf(command);
  ASSERT_TRUE(Eventually([&] {
    std::filesystem::remove_all("exp");
    return std::ranges::all_of(std::array{SIGKILL, SIGTERM, SIGKILL},
                               [&](int signal) {
                                 return WasStoppedInTime(RunUntilItMovesOn(
                                     "exec " + command, [&](pid_t child) { kill(child, signal); }));
                               }) &&
           RunPosition::Now().frames > 0;
  }));
  EXPECT_THAT(FailureOf(Small("--lexicon=lexicon --max-epochs=3 --copies=2 --augment=tempo")),
              HasSubstr("--augment"));
  const std::string announcement = RunPosition::Now().Announcement();
  EXPECT_THAT(Succeeds(command).log, HasSubstr(announcement));
  EXPECT_TRUE(FileBytes("exp/final.nnet") == model);
}

// The limit leaves room for a pool of 32 batches, but not for the corpus.
TEST_F(SpokenTones, AStreamedCorpusGivesTheSameModel) {
  MakeDirectory("more", 90);
  const std::string model = ModelOf(Small("--max-epochs=2 --max-frames=40", "more exp"));
  EXPECT_TRUE(ModelOf(Small("--max-epochs=2 --max-frames=40 --memory-limit=2500K", "more exp")) == model);
  EXPECT_THAT(FileBytes("stderr"), HasSubstr("streamed"));
}

TEST_F(SpokenTones, TwoRanksLearnTogether) {
  if (!BuiltWithMpi()) GTEST_SKIP() << "this build has no MPI";
  Add("data", "mislabelled", "cde ab", "bad eb", 1);
  EXPECT_THAT(FailureOf(Mpirun(2) + Small("--lexicon=-")), HasSubstr("each rank reads it"));
  for (const char* sync : {"--sync=allreduce", "--sync=bmuf --block-frames=500"}) {
    ModelOf(Mpirun(2) + Small(fmt::format("--lexicon=lexicon --copies=5 --max-epochs=20 {}", sync)));
    EXPECT_THAT(FileBytes("stderr"),
                AllOf(HasSubstr("Holding out 4 of them"), HasSubstr("worst are mislabelled (loss")))
        << sync;
    EXPECT_LT(ErrorRate(), 10) << sync;
    EXPECT_EQ(Recognized("bad eb cde"), "utt bad eb cde\n") << sync;
  }
}

TEST_F(SpokenTones, ARunIsTrainedFurtherWithItsOwnLexiconOrANewOne) {
  Succeeds(Small("--lexicon=lexicon --objective-function=ctc --copies=5 --max-epochs=15"));
  MakeDirectory("more", 30);
  const std::string further = "--copies=1 --max-frames=250 ";
  EXPECT_THAT(Succeeds(Command(further + "--max-epochs=2 more exp same")).log,
              Not(HasSubstr("new output layer")));
  for (const char* file : {"final.units", "final.lexicon", "final.front_end", "final.feature_transform"})
    EXPECT_EQ(FileBytes(std::string("same/") + file), FileBytes(std::string("exp/") + file)) << file;
  EXPECT_LT(ReadCheckpoint("same/checkpoint").history[0].cv.PhoneErrorRate(), 10);

  PutFile("renamed", "ab V W\ncde X Y Z\neb Z W\nda Y V\nbad W V Y\n");
  EXPECT_THAT(
      Succeeds(
          Command(further + "--lexicon=renamed --learn-rate=0.01 --copies=4 --max-epochs=15 more exp other"))
          .log,
      HasSubstr("new output layer"));
  EXPECT_THAT(FileBytes("other/final.units"), HasSubstr("topology ctc"));
  EXPECT_EQ(Heard("bad eb", "other"), "WVYZW");
  EXPECT_THAT(FailureOf(Command("--sample-frequency=16000 more exp wide")),
              HasSubstr("the model takes 8000 Hz"));
}

TEST_F(SpokenTones, APrototypeGetsAnOutputLayerForTheUnits) {
  MakePrototype(
      "<StridedSplice> <InputDim> 64 <OutputDim> 128 <Stride> 2 <BuildVector> 0 1 </BuildVector>\n"
      "<BatchNorm> <InputDim> 128 <OutputDim> 128\n"
      "<AffineTransform> <InputDim> 128 <OutputDim> 12\n<Tanh> <InputDim> 12 <OutputDim> 12");
  MakeDirectory("dev", 5);
  Succeeds(Command("--copies=1 --max-epochs=2 --max-frames=250 --cv-features=dev data proto exp"));
  EXPECT_THAT(Succeeds("nnet-forward exp dev ark:scores").log, HasSubstr("every 2 frames"));
  EXPECT_EQ(ValuesIn("ark:scores").size() % ReadUnits("exp/final.units").NumOutputs(), 0U);
}

TEST_F(SpokenTones, BadOptionsAndInputsAreNamed) {
  MakeSet("train", 5);
  Succeeds(
      "mkdir untitled empty && cp data/wav.scp untitled && cp -r data strangers && sed -i 's/^/x/' "
      "strangers/text");
  Succeeds(
      "cp -r data wordy && sed -i 's/$/ abcdeabcdeabcdeabcdeabcdeabcdeabcdeabcdeabcdeabcde/' wordy/text");
  PutFile("foreign", "un A\n");
  for (const auto& [words, message] : {
           std::pair{"--augment=echo data exp", "--augment: expected none"},
           {"--augment=masks:9 data exp", "'masks:9'"},
           {"--augment=tempo, data exp", "--augment: expected none"},
           {"--objective-function=xent data exp", "on transcripts it may be mmi or ctc"},
           {"--batching=frames data exp", "leave out --batching"},
           {"wordy exp", "40 have faults"},
           {"--lexicon=missing data exp", "missing"},
           {"--lexicon=foreign data exp", "are not in the lexicon; is it the right one?"},
           {"--noise=empty data exp", "empty"},
           {"--utt2spk=missing data exp", "missing"},
           {"untitled exp", "untitled is no data directory: it has no text"},
           {"strangers exp", "strangers/text"},
           {"dta exp", "dta is no data directory"},
           {"--arch=dnn --objective-function=ctc ark:train.feats ark:train.ali - exp",
            "--objective-function=ctc needs transcripts"},
           {"--arch=dnn --lexicon=lexicon ark:train.feats ark:train.ali - exp", "are for transcripts"},
           {"--arch=cnn-tdnnf ark:train.feats ark:train.ali - exp", "needs at least 16 bands"},
       }) {
    EXPECT_THAT(FailureOf(Command(std::string("--max-epochs=1 ") + words)), HasSubstr(message)) << words;
    EXPECT_FALSE(std::filesystem::exists("exp/final.nnet")) << words;
  }
}

}  // namespace
}  // namespace senone
