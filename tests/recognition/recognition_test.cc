// The programs and the library, on a language whose phones are three tones. Its model is built by hand: each
// phone's outputs are the energy of its tone's band, and those of silence are a threshold.
#include <fmt/ranges.h>

#include <cmath>
#include <sstream>
#include <tuple>

#include "audio/audio_files.h"
#include "audio/front_end.h"
#include "bin/programs.h"
#include "language/arpa.h"
#include "language/kneser_ney.h"
#include "language/ngram_mixture.h"
#include "senone/streaming.h"

namespace senone {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class ToneLanguage : public InScratchFolder {
 protected:
  static constexpr int kRate = 8000;
  static constexpr double kSoundSeconds = 0.15;
  static constexpr const char* kLexiconText = "ab a b\ncb c b\nbac b a c\n";

  void SetUp() override {
    InScratchFolder::SetUp();
    std::filesystem::create_directory("am");
    PutFile("am/final.front_end", kFrontEnd.Text());
    PutFile("am/final.lexicon", kLexiconText);
    PutFile("am/final.lm", "ab cb\nbac ab\ncb bac\n");
    PutFile("am/final.feature_transform", "<Nnet> <Splice> 23 23 [ 0 ] </Nnet>");
    PutModel("topology chain\nphones sil a b c spn\n", 2);
    PutWav("one.wav", "..ab.cb..");
    PutWav("two.wav", ".bac.ab..........cb.");
  }

  static void PutModel(const std::string& units, int outputs_per_phone) {
    std::string weights, biases;
    for (int output = 0; output < 5 * outputs_per_phone; ++output) {
      const int phone = output / outputs_per_phone;
      std::vector<int> row(23);
      if (phone >= 1 && phone <= 3) row[BandOf(phone - 1)] = 1;
      weights += fmt::format("\n{}", fmt::join(row, " "));
      biases += phone == 0 ? " 18" : phone == 4 ? " 12" : " 0";
    }
    PutFile("am/final.units", units);
    PutFile(
        "am/final.nnet",
        fmt::format("<Nnet> <StridedSplice> 23 23 <Stride> 3 [ 0 ]\n<AffineTransform> {0} 23 [{1} ]\n[{2} ]\n"
                    "<Softmax> {0} {0} </Nnet>",
                    5 * outputs_per_phone, weights, biases));
  }

  // A letter is its tone, and a full stop as long a silence.
  static std::vector<std::int16_t> Sound(std::string_view sounds, int rate = kRate) {
    const std::vector<float> centres = Filterbank(kRate, kFrontEnd.filterbank).CentreFrequencies();
    std::vector<std::int16_t> samples;
    for (const char sound : sounds) {
      for (const float sample :
           Tone(sound == '.' ? 0 : centres[BandOf(sound - 'a')], rate, std::lround(kSoundSeconds * rate)))
        samples.push_back(static_cast<std::int16_t>(sample));
    }
    return samples;
  }

  static void PutWav(const std::string& name, std::string_view sounds, int rate = kRate) {
    PutFile(name, WavBytes(Sound(sounds, rate), rate));
  }

  static void PutDirectory(const std::string& name, const std::string& wav_scp, const std::string& text) {
    std::filesystem::create_directory(name);
    PutFile(name + "/wav.scp", wav_scp);
    PutFile(name + "/text", text);
  }

  static std::string Recognised(const std::string& arguments) {
    return Succeeds("senone-recognize " + arguments).out;
  }

  // Each item is a text, with its first sound's number and that of the first one after it.
  static void ExpectCtm(const std::string& ctm, const std::vector<std::tuple<std::string, int, int>>& items) {
    std::istringstream lines(ctm);
    std::string key, text;
    for (const auto& [expected, first, end] : items) {
      double channel = 0, start = 0, length = 0, confidence = 0;
      lines >> key >> channel >> start >> length >> text >> confidence;
      EXPECT_EQ(text, expected) << ctm;
      EXPECT_NEAR(start, first * kSoundSeconds, 0.045) << ctm;
      EXPECT_NEAR(start + length, end * kSoundSeconds, 0.045) << ctm;
    }
    EXPECT_FALSE(lines >> key) << ctm;
  }

 private:
  static constexpr FrontEnd kFrontEnd{kRate};
  static int BandOf(int tone) { return 4 + 7 * tone; }
};

TEST_F(ToneLanguage, FilesOfAnyRateAndDirectoriesGiveTheirWordsInOrder) {
  PutWav("high rate.wav", ".cb.bac.", 44100);
  PutWav("quiet.wav", "..........");
  PutDirectory("data", "r two.wav\ns one.wav\n", "");
  PutFile("data/segments", "late r 2.4 3\nother s 0 -1\nearly r 0 0.68\noverlap r 0 1.2\n");
  EXPECT_EQ(
      Recognised("--num-threads=3 am two.wav 'high rate.wav' quiet.wav data one.wav"),
      "two bac ab cb\nhigh_rate cb bac\nquiet\nlate cb\nother ab cb\nearly bac\noverlap bac ab\none ab cb\n");
  PutWav("data/one.wav", ".bac.");
  EXPECT_EQ(Recognised("am one.wav data/one.wav"), "one.wav ab cb\ndata/one.wav bac\n");
}

TEST_F(ToneLanguage, TimesCountFromTheRecordingsStart) {
  ExpectCtm(Recognised("--format=ctm am two.wav"), {{"bac", 1, 4}, {"ab", 5, 7}, {"cb", 17, 19}});
  EXPECT_EQ(Recognised("--format=srt am - < two.wav"), Recognised("--format=srt am two.wav"));
  EXPECT_THAT(Recognised("--format=srt am two.wav"),
              AllOf(HasSubstr("bac ab\n\n2\n00:00:02,5"), HasSubstr("\ncb\n")));
}

TEST_F(ToneLanguage, AStreamEndsAnUtteranceAtAPause) {
  const std::string both = "stdin-000001 bac ab\nstdin-000002 cb\n";
  PutFile("live",
          WavBytes(Sound(".bac.ab..........cb.", 16000), 16000, 1, 0x80000000));  // As arecord writes it.
  EXPECT_EQ(Succeeds("cat live | senone-recognize am -").out, both);
  EXPECT_EQ(Succeeds("tail -c +45 live | senone-recognize --raw-rate=16000 --pause=2 am -").out,
            "stdin-000001 bac ab cb\n");
  EXPECT_THAT(Recognised("--format=json am - < live"),
              HasSubstr("\n{\"key\":\"stdin-000002\",\"text\":\"cb\""));
  PutModel("topology ctc\nphones sil a b c spn\n", 1);
  EXPECT_EQ(Recognised("am - < live"), both);
}

TEST_F(ToneLanguage, ALexiconAddsAndReplacesWords) {
  PutWav("new.wav", ".ab.cac.ca.");
  PutFile("more", "Kaka c a c\nCB c a\n");
  EXPECT_EQ(Recognised("--lexicon=more am new.wav"), "new ab Kaka cb\n");
  PutModel("topology chain\nletters sil a b c spn\n", 2);
  std::filesystem::remove("am/final.lexicon");
  PutFile("more", "Kaka C A C\ncb c a\n");
  EXPECT_EQ(Recognised("--lexicon=more am new.wav"), "new ab Kaka cb\n");
  PutFile("more", "zed a z\n");
  EXPECT_THAT(FailureOf("senone-recognize --lexicon=more am new.wav"),
              HasSubstr("more: the word 'zed': the model has no letter 'z'"));
}

TEST_F(ToneLanguage, EachUtteranceIsOnePhrase) {
  PutFile("phrases", "bac ab\ncb\n");
  EXPECT_EQ(Recognised("--phrases=phrases am two.wav"), "two bac ab cb\n");
  EXPECT_THAT(Recognised("--phrases=phrases am one.wav"), Not(HasSubstr("one ab")));
}

TEST_F(ToneLanguage, FaultsAreNamed) {
  const Outcome outcome = Shell("senone-recognize am absent.wav one.wav");
  EXPECT_EQ(outcome.status, 255);
  EXPECT_EQ(outcome.out, "one ab cb\n");
  EXPECT_THAT(outcome.log, HasSubstr("1 of 2 utterances could not be read, such as absent"));
  EXPECT_THAT(FailureOf("senone-recognize --format=srt am one.wav two.wav"), HasSubstr("for one recording"));
  EXPECT_THAT(FailureOf("senone-recognize am/final.nnet one.wav"), HasSubstr("is no directory"));
  std::filesystem::remove("am/final.lm");
  EXPECT_THAT(FailureOf("senone-recognize am one.wav"), HasSubstr("am has no final.lm"));
  std::filesystem::remove("am/final.front_end");
  EXPECT_THAT(FailureOf("senone-recognize am one.wav"), HasSubstr("am has no final.front_end"));
}

TEST_F(ToneLanguage, TheLibrarysWordsDoNotDependOnThePushes) {
  const std::vector<std::int16_t> samples = Sound(".bac.ab..........cb.", 11025);
  Recognizer recognizer(RecognizerModel("am"), 11025);
  using Word = std::tuple<std::string, double, double, float, std::int64_t>;
  bool saw_partial = false, ended_early = false;
  const auto words_in_pushes_of = [&](std::size_t size) {
    std::vector<Word> words;
    const auto keep = [&](const Recognized& result) {
      for (const RecognizedWord& w : result.final_words)
        words.emplace_back(w.text, w.start, w.end, w.confidence, w.utterance);
      saw_partial = saw_partial || !result.partial_words.empty();
      return result.utterances_ended;
    };
    for (std::size_t first = 0; first < samples.size(); first += size)
      ended_early = keep(recognizer.Push(&samples[first], std::min(size, samples.size() - first))) == 1;
    EXPECT_EQ(keep(recognizer.Finish()), 2);
    return words;
  };
  const std::vector<Word> whole = words_in_pushes_of(samples.size());
  using testing::_, testing::FieldsAre;
  EXPECT_THAT(whole, ElementsAre(FieldsAre("bac", _, _, _, 0), FieldsAre("ab", _, _, _, 0),
                                 FieldsAre("cb", testing::DoubleNear(2.55, 0.045), _, _, 1)));
  for (const std::size_t size : {7, 160, 4001}) EXPECT_EQ(words_in_pushes_of(size), whole) << size;
  EXPECT_TRUE(saw_partial);
  EXPECT_TRUE(ended_early);

  std::vector<float> floats(samples.size(), NAN);
  EXPECT_THROW(recognizer.Push(floats.data(), floats.size()), std::runtime_error);
  std::ranges::transform(samples, floats.begin(), [](float sample) { return sample / 32768; });
  EXPECT_EQ(recognizer.Push(floats.data(), floats.size()).final_words.at(1).end, std::get<2>(whole[1]));
  EXPECT_THROW(Recognizer(RecognizerModel("am"), 0), std::runtime_error);
}

TEST_F(ToneLanguage, AlignmentGivesWordsAndPhones) {
  PutDirectory("data", "u one.wav\n", "u ab cb\n");
  ExpectCtm(Succeeds("senone-align am data -").out, {{"ab", 2, 4}, {"cb", 5, 7}});
  Succeeds("senone-align --phones am data phones.ctm");
  ExpectCtm(FileBytes("phones.ctm"), {{"a", 2, 3}, {"b", 3, 4}, {"c", 5, 6}, {"b", 6, 7}});
  EXPECT_THAT(FailureOf("senone-align am data data/text"), HasSubstr("data/text"));

  const std::string long_key(300, 'k');
  PutDirectory("data", fmt::format("../up one.wav\n{} one.wav\nshort one.wav\n", long_key),
               fmt::format("../up ab other\n{} ab cb\nshort {}\n", long_key,
                           fmt::join(std::vector<std::string>(30, "bac"), " ")));
  EXPECT_THAT(Succeeds("senone-align --format=textgrid am data out").log,
              AllOf(HasSubstr("aligned as noise"), HasSubstr("too short")));
  EXPECT_THAT(FilesIn("out"),
              ElementsAre("%2E.%2Fup.TextGrid", testing::MatchesRegex("k{180}%-[0-9a-f]+.TextGrid")));
  EXPECT_THAT(FileBytes("out/%2E.%2Fup.TextGrid"),
              AllOf(HasSubstr("\"other\""), HasSubstr("\"phones\""), HasSubstr("\"spn\"")));
}

TEST_F(ToneLanguage, ARunKeepsItsTrainingWordsAndThoseOfTheRunBefore) {
  const auto words_of = [](const std::string& run) {
    Input input(run + "/final.lm");
    const Vocabulary vocabulary = ReadArpa(input).vocabulary;
    std::set<std::string> words;
    for (int word = 0; word < vocabulary.Size(); ++word) words.emplace(vocabulary[word]);
    return words;
  };
  const std::string train =
      "nnet-train --use-gpu=no --max-epochs=10 --learn-rate=0.001 --augment=none --cv-features=cv ";
  PutFile("lexicon", std::string(kLexiconText) + "<UNK> spn\nheld a b\n");
  PutDirectory("cv", "w one.wav\n", "w held cb\n");
  PutDirectory("data", "u one.wav\nv two.wav\n", "u ab cb\nv bac ab cb unknown <UNK>\n");
  Succeeds(train + "--arch=tdnnf --layers=2 --width=24 --lexicon=lexicon data first");
  EXPECT_THAT(words_of("first"), ElementsAre("</s>", "<s>", "ab", "bac", "cb"));

  PutFile("lexicon", "new a b\ncb c b\nheld a b\n");
  PutDirectory("data", "u one.wav\n", "u new cb\n");
  Succeeds(train + "--lexicon=lexicon data first second");
  EXPECT_THAT(words_of("second"), ElementsAre("</s>", "<s>", "ab", "bac", "cb", "new"));
  EXPECT_THAT(Succeeds("senone-recognize second one.wav").log, Not(HasSubstr("WARNING")));
}

// By the definition of back-off, on the n-grams' texts.
double BackedOff(const Ngrams& model, const std::vector<std::string>& ngram) {
  const auto find = [&](std::span<const std::string> words) -> std::optional<std::size_t> {
    const NgramList& list = model.lists[words.size() - 1];
    for (std::size_t i = 0; i < list.Size(); ++i) {
      if (std::ranges::equal(list[i], words, {}, [&](int word) { return model.vocabulary[word]; })) return i;
    }
    return std::nullopt;
  };
  const std::size_t n = ngram.size();
  if (const auto i = find(ngram)) return std::pow(10.0, model.lists[n - 1].probabilities[*i]);
  if (n == 1) return 0;
  const auto history = find(std::span(ngram).first(n - 1));
  return std::pow(10.0, history ? model.lists[n - 2].backoffs[*history] : 0) *
         BackedOff(model, {ngram.begin() + 1, ngram.end()});
}

TEST(NgramMixture, IsTheMeanOnListedNgramsAndSumsToOne) {
  std::vector<Ngrams> models;
  for (const std::vector<std::string>& sentences :
       {std::vector<std::string>{"a b c", "b a", "a b a"}, {"d a b", "b d"}}) {
    KneserNey estimator;
    for (const std::string& sentence : sentences) estimator.AddSentence(sentence);
    models.push_back(estimator.Estimate());
  }
  const Ngrams mixed = MixNgrams(models, [](std::string_view) { return true; });
  for (const std::vector<std::string>& ngram :
       {std::vector<std::string>{"a", "b", "c"}, {"d", "a", "b"}, {"b", "a"}, {"d"}})
    EXPECT_NEAR(BackedOff(mixed, ngram), (BackedOff(models[0], ngram) + BackedOff(models[1], ngram)) / 2,
                1e-6);
  for (const char* first : {"<s>", "a", "b", "d"}) {
    for (const char* second : {"a", "b", "c", "d"}) {
      double sum = 0;
      for (const char* word : {"a", "b", "c", "d", "</s>"}) sum += BackedOff(mixed, {first, second, word});
      EXPECT_NEAR(sum, 1, 1e-5) << first << " " << second;
    }
  }
}

}  // namespace
}  // namespace senone
