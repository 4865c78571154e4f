#include "data/example_reader.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "data/corpus_folder.h"

namespace senone {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// The text of each archive, for a model of one input and three outputs.
struct Tables {
  std::string features = "a [\n1\n2 ]\n";
  std::string targets = "a 0 1\n";
  TargetFormat format = TargetFormat::kAlignment;
  std::string frame_weights = {};
  std::string utterance_weights = {};
};

// As posteriors are written.
std::string Text(const Posterior& posterior) {
  std::string text;
  for (int t = 0; t < posterior.NumFrames(); ++t) {
    text += "[";
    for (const Target& target : posterior.Frame(t)) text += fmt::format(" {} {}", target.id, target.mass);
    text += " ]";
  }
  return text;
}

class ExampleReaders : public testing::Test {
 protected:
  DataOptions Write(const Tables& tables) const {
    const auto optional = [&](const char* name, const std::string& text) {
      return text.empty() ? "" : folder_.Archive(name, text);
    };
    return {folder_.Archive("feats", tables.features), folder_.Archive("targets", tables.targets),
            tables.format, optional("frame-weights", tables.frame_weights),
            optional("utt-weights", tables.utterance_weights)};
  }

  Examples ReadAll(const DataOptions& options, Objective objective = Objective::kXent) {
    ExampleReader reader(options, {1, 3, objective});
    testing::internal::CaptureStderr();
    try {
      Examples examples = reader.Read(1000);
      warnings_ = testing::internal::GetCapturedStderr();
      counts_ = reader.Counts();
      return examples;
    } catch (...) {
      testing::internal::GetCapturedStderr();
      throw;
    }
  }

  UtteranceCounts counts_;
  std::string warnings_;

 private:
  CorpusFolder folder_;
};

TEST_F(ExampleReaders, JoinTablesByKeyAndMultiplyWeights) {
  const Examples examples = ReadAll(Write({.features = "a [\n1\n2 ]\nb [\n3 ]\n",
                                           .targets = "b 2\nunused 0\na 0 1\n",
                                           .frame_weights = "b [ 3 ]\na [ 1 0.5 ]\n",
                                           .utterance_weights = "a 2\nb 0.5\n"}));
  EXPECT_EQ(examples.features, (HostMatrix{3, 1, {1, 2, 3}}));
  EXPECT_EQ(Text(examples.targets), "[ 0 1 ][ 1 1 ][ 2 1 ]");
  EXPECT_THAT(examples.weights, ElementsAre(2, 1, 1.5));
  EXPECT_THAT(examples.lengths, ElementsAre(2, 1));
  EXPECT_EQ(warnings_, "");
}

TEST_F(ExampleReaders, GiveWholeUtterancesUntilTheyHaveEnoughFrames) {
  ExampleReader reader(Write({"a [\n1\n2 ]\nb [\n3\n4 ]\nc [\n5 ]\n", "a 0 0\nb 0 0\nc 0\n"}),
                       {1, 3, Objective::kXent});
  EXPECT_THAT(reader.Read(3).lengths, ElementsAre(2, 2));
  EXPECT_THAT(reader.Read(3).lengths, ElementsAre(1));
  EXPECT_THAT(reader.Read(3).lengths, ElementsAre());
  EXPECT_EQ(reader.Counts().used, 3);
}

TEST_F(ExampleReaders, SkipWhatIsMissingEmptyOrTooLong) {
  DataOptions options = Write({.features = "no-targets [\n1 ]\nno-weights [\n2 ]\nno-scale [\n3 ]\nempty [ "
                                           "]\nlong [\n4\n5\n6 ]\ngood [\n7\n8 ]\n",
                               .targets = "no-weights 0\nno-scale 0\nempty \nlong 0 0 0\ngood 1 2\n",
                               .frame_weights = "no-scale [ 1 ]\nempty [ ]\nlong [ 1 1 1 ]\ngood [ 1 1 ]\n",
                               .utterance_weights = "no-weights 1\nempty 1\nlong 1\ngood 1\n"});
  options.longest_utterance = 2;
  EXPECT_THAT(ReadAll(options).features.values, ElementsAre(7, 8));
  EXPECT_THAT(counts_, testing::FieldsAre(1, 1, 4, testing::SizeIs(5)));
  for (const std::string key : {"no-targets", "no-weights", "no-scale", "empty", "long"})
    EXPECT_THAT(warnings_, HasSubstr("utterance " + key + ": skipped"));
}

TEST_F(ExampleReaders, CutLengthsThatDifferByLessThanTheTolerance) {
  DataOptions options = Write({.features = "same [\n1 ]\nby1 [\n2\n3 ]\nby2 [\n4\n5\n6 ]\n",
                               .targets = "same 0\nby1 1\nby2 2 2\n",
                               .frame_weights = "same [ 1 ]\nby1 [ 2 3 ]\nby2 [ 4 ]\n"});
  for (const auto& [tolerance, used] : {std::pair{0, 1}, {1, 1}, {2, 2}, {3, 3}}) {
    SCOPED_TRACE(tolerance);
    options.length_tolerance = tolerance;
    const Examples examples = ReadAll(options);
    std::vector<float> first_frames = {1, 2, 4};
    first_frames.resize(used);
    EXPECT_EQ(examples.features.values, first_frames);
    EXPECT_EQ(examples.weights, first_frames);
    EXPECT_EQ(examples.targets.NumFrames(), used);
    EXPECT_EQ(counts_.with_other_errors, 3 - used);
  }
}

TEST_F(ExampleReaders, SortTargetsAndAddRepeatedOnes) {
  const DataOptions options =
      Write({.targets = "a [ 2 0.25 0 0.5 1 0 2 0.5 ] [ ]\n", .format = TargetFormat::kPosterior});
  EXPECT_EQ(Text(ReadAll(options).targets), "[ 0 0.5 2 0.75 ][ ]");
}

TEST_F(ExampleReaders, TakeAnyValuesForMse) {
  const DataOptions options = Write({.targets = "a [\n-1 0 2\n0 0 3 ]\n", .format = TargetFormat::kMatrix});
  EXPECT_EQ(Text(ReadAll(options, Objective::kMse).targets), "[ 0 -1 1 0 2 2 ][ 0 0 1 0 2 3 ]");
}

TEST_F(ExampleReaders, NameTheFileAndUtteranceOfAFault) {
  struct Case {
    Tables tables;
    std::string place, fault;
  };
  for (const Case& test :
       std::vector<Case>{{{.features = "a [\n1 2\n3 4 ]\n"}, "feats, utterance a", "dimension 2"},
                         {{.features = "a [\n1\nnan ]\n"}, "feats, utterance a", "NaN"},
                         {{.features = "a [\n1\n2"}, "feats, utterance a", ""},
                         {{.features = ""}, "feats", "no utterances"},
                         {{.targets = "a 0 3\n"}, "targets, utterance a", "label 3 is out of range"},
                         {{.targets = "a -1 0\n"}, "targets, utterance a", "label -1 is out of range"},
                         {{.targets = "a [ 0 1 ] [ 1 1 ]\n"}, "targets, utterance a", "read as pdf ids"},
                         {{.targets = "b 0 1\n"}, "targets", "none of the utterances"},
                         {{.targets = "a [ 0 1 ] [ 1 -1 ]\n", .format = TargetFormat::kPosterior},
                          "targets, utterance a",
                          "mass -1"},
                         {{.targets = "a [ 0 1 ] [ 1 1 ]\nb [ 0", .format = TargetFormat::kPosterior},
                          "targets, utterance b",
                          ""},
                         {{.targets = "a [\n1 0\n0 1 ]\n", .format = TargetFormat::kMatrix},
                          "targets, utterance a",
                          "dimension 2"},
                         {{.frame_weights = "a [ 1 -1 ]\n"}, "frame-weights, utterance a", "negative"},
                         {{.utterance_weights = "a inf\n"}, "utt-weights, utterance a", "infinite"}}) {
    EXPECT_THAT([&] { ReadAll(Write(test.tables)); },
                testing::ThrowsMessage<Error>(testing::AllOf(HasSubstr(test.place), HasSubstr(test.fault))));
  }
}

}  // namespace
}  // namespace senone
