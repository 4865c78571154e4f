// Training from a flat start on transcripts alone, with features that show each phone through some noise.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <memory>
#include <string>
#include <vector>

#include "data/corpus_folder.h"
#include "data/spoken_corpus.h"
#include "support/device_fixture.h"
#include "support/matrices.h"
#include "support/random_model.h"
#include "train/epoch.h"

namespace senone {
namespace {

class TranscribedTraining : public DeviceTest {
 protected:
  static constexpr int kSounds = 6, kStride = 3, kUtterances = 48;

  // Feature 0 shows silence, and features 1 to 5 show the letters a to e.
  void Speak(const std::string& key, const std::vector<std::string>& words) {
    text_ += fmt::format("{} {}\n", key, fmt::join(words, " "));
    std::string sounds = "`";
    for (const std::string& word : words) sounds += word + "`";
    features_ += key + " [";
    for (const char sound : sounds) {
      for (int frames = RandomInt(random_, 5, 10); frames > 0; --frames) {
        HostMatrix frame = RandomMatrix(random_, 1, kSounds, 0.3F);
        frame(0, sound - '`') += 1;
        features_ += fmt::format("\n{}", fmt::join(frame.values, " "));
      }
    }
    features_ += " ]\n";
  }

  void MakeCorpus(Objective objective) {
    const std::vector<std::string> vocabulary = {"ab", "cde", "eb", "da", "c", "bad"};
    for (int i = 0; i < kUtterances; ++i) {
      std::vector<std::string> words(RandomInt(random_, 1, 4));
      for (std::string& word : words) word = vocabulary[RandomInt(random_, 0, 5)];
      Speak(fmt::format("u{}", i), words);
    }
    const std::string text = folder_.Archive("text", text_).substr(std::string_view("ark:").size());
    corpus_ = std::make_unique<SpokenCorpus>(
        Transcripts(std::vector{text}, {}, objective == Objective::kCtc ? Topology::kCtc : Topology::kChain,
                    std::nullopt),
        std::nullopt, AugmentOptions{.masks = 0});
    DataOptions tables;
    tables.features = folder_.Archive("features", features_);
    tables.transcripts = &corpus_->GetTranscripts();
    ExampleReader reader(tables, {kSounds, Outputs(), objective, {}, false, kStride});
    utterances_ = AllOf(StreamToDevice(device(),
                                       [&] {
                                         Examples one = reader.Read(1);
                                         if (!one.lengths.empty()) corpus_->Note(reader.LastUsed().key, one);
                                         return one;
                                       },
                                       {}));
    for (int number = 0; Utterance& utterance : utterances_) utterance.whole.number = number++;
  }

  int Outputs() const { return corpus_->GetTranscripts().GetUnits().NumOutputs(); }

  UtteranceSource AllUtterances() const {
    return [rest = utterances_]() mutable { return std::exchange(rest, {}); };
  }

  // Returns the state that it ends in.
  TrainerState ExpectItLearns(Objective objective, Precision precision) {
    Random weights(1);
    const Model model = RandomModel(weights, kSounds,
                                    {StridedSpliceAt(kStride, {-3, -1, 0, 1, 3}),
                                     {"AffineTransform", 32},
                                     {"Relu"},
                                     {"BatchNorm"},
                                     Bypassing(32, {{.type = "Splice", .indices = {-1, 0}},
                                                    {"LinearTransform", 16},
                                                    {"AffineTransform", 32},
                                                    {"Relu"},
                                                    {"BatchNorm"},
                                                    {"Dropout", 0, {{"DropoutRate", 0.1F}}}}),
                                     {"AffineTransform", Outputs()},
                                     {"Softmax"}});
    const auto trainer = Trainer::Create(device(), {}, model,
                                         {.precision = precision,
                                          .objective = objective,
                                          .optimizer = {.kind = OptimizerKind::kAdamW},
                                          .transcripts = std::make_shared<TranscriptTraining>(
                                              corpus_->Objective(), corpus_->Bands(Filled(1, kSounds, 0)))});
    const BatchOptions batching{.batching = Batching::kTranscribed,
                                .num_streams = 5,
                                .few_shapes = device().IsGpu(),
                                .stride = kStride};
    const auto score = [&] { return RunEpoch(*trainer, AllUtterances(), batching, {.training = false}); };
    const EpochResult before = score();
    for (int epoch = 0; epoch < 25; ++epoch) {
      RunEpoch(*trainer, corpus_->Distorted(device(), AllUtterances(), {Random(epoch), kUtterances, 1, 1}),
               batching, {.learn_rate = epoch < 20 ? 0.01F : 0.002F, .epoch = epoch});
    }
    const EpochResult after = score();
    EXPECT_GT(before.PhoneErrorRate(), 50);
    EXPECT_LT(after.PhoneErrorRate(), 3);
    EXPECT_LT(after.Loss(), before.Loss() / 10);
    EXPECT_GE(after.Loss(), 0);  // A numerator's paths are among the denominator's.
    return trainer->Snapshot();
  }

  void ExpectItLearnsTheSameTwice(Objective objective) {
    MakeCorpus(objective);
    ASSERT_EQ(std::ssize(utterances_), kUtterances);
    for (const Precision precision : {Precision::kFp32, Precision::kBf16})
      EXPECT_TRUE(ExpectItLearns(objective, precision).tensors ==
                  ExpectItLearns(objective, precision).tensors);
  }

 private:
  CorpusFolder folder_;
  std::string text_, features_;
  std::unique_ptr<SpokenCorpus> corpus_;
  std::vector<Utterance> utterances_;
};

TEST_P(TranscribedTraining, LearnsByMmi) { ExpectItLearnsTheSameTwice(Objective::kMmi); }
TEST_P(TranscribedTraining, LearnsByCtc) { ExpectItLearnsTheSameTwice(Objective::kCtc); }

INSTANTIATE_ON_EACH_DEVICE(TranscribedTraining);

}  // namespace
}  // namespace senone
