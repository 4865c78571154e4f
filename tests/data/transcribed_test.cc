// Utterances with transcripts: how they are batched, and whose are held out.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/scratch.h"
#include "data/batcher.h"
#include "data/held_out_speakers.h"
#include "support/matrices.h"

namespace senone {
namespace {

struct SeenUtterances : Plan::Batch {
  std::vector<UtteranceRef> streams;
};

std::vector<SeenUtterances> TranscribedBatches(const std::vector<Utterance>& utterances,
                                               const BatchOptions& options) {
  std::vector<SeenUtterances> seen;
  const auto batcher = Batcher::Create(options, Random(1), [&](const Plan& plan) {
    EXPECT_THAT(plan.rows, testing::IsEmpty());
    PlanView rest{plan.batches, plan.rows, plan.utterances};
    while (!rest.batches.empty()) {
      const PlanView one = rest.TakeFront(1);
      seen.push_back({one.batches[0], {one.utterances.begin(), one.utterances.end()}});
    }
    EXPECT_TRUE(rest.utterances.empty());
  });
  for (const Utterance& utterance : utterances) batcher->Add(utterance);
  batcher->Finish();
  return seen;
}

// A batch's shape goes by the distorted lengths, and its count of frames by the stored ones.
TEST(TranscribedBatcher, PutsEachUtteranceInOneBatchWithLittlePadding) {
  Random random(2);
  std::vector<Utterance> utterances;
  for (int number = 0; number < 2000; ++number) {
    const int stored = number == 7 ? 9000 : RandomInt(random, 100, 1000);
    utterances.push_back({nullptr,
                          0,
                          stored,
                          {.stored_frames = stored,
                           .frames = stored * RandomInt(random, 80, 120) / 100,
                           .number = number,
                           .weight = 1}});
  }
  for (const bool few_shapes : {false, true}) {
    std::multiset<int> numbers;
    std::set<std::pair<int, int>> shapes;
    double rows = 0, frames = 0;
    for (const SeenUtterances& batch : TranscribedBatches(utterances, {.batching = Batching::kTranscribed,
                                                                       .randomizer_size = 160'000,
                                                                       .num_streams = 24,
                                                                       .max_batch_frames = 5000,
                                                                       .few_shapes = few_shapes,
                                                                       .stride = 3})) {
      int stored = 0, longest = 0;
      for (const UtteranceRef& stream : batch.streams) {
        if (stream.weight > 0) numbers.insert(stream.number);
        stored += stream.stored_frames;
        frames += stream.frames;
        longest = std::max(longest, stream.frames);
      }
      EXPECT_EQ(batch.num_frames, stored);
      EXPECT_EQ(batch.last_step, longest - 1);
      EXPECT_TRUE(few_shapes ? batch.shape.steps >= longest && batch.shape.steps % 24 == 0
                             : batch.shape.steps == longest);
      EXPECT_LE(batch.shape.streams, 24);
      EXPECT_TRUE(batch.shape.Rows() <= 5000 || batch.shape.streams == 1);
      rows += batch.shape.Rows();
      shapes.emplace(batch.shape.steps, batch.shape.streams);
    }
    EXPECT_EQ(numbers.size(), utterances.size());
    EXPECT_EQ(std::set(numbers.begin(), numbers.end()).size(), utterances.size());
    EXPECT_LT(rows, 1.1 * frames);
    EXPECT_EQ(shapes.size() < 70, few_shapes) << shapes.size();
  }
}

class HeldOutSpeakers : public InScratchFolder {
 protected:
  // Takes the number of utterances of each speaker, and gives the same for those who are held out.
  static std::map<int, int> Among(const std::vector<int>& counts) {
    std::string text;
    for (std::size_t speaker = 0; speaker < counts.size(); ++speaker) {
      for (int i = 0; i < counts[speaker]; ++i) text += fmt::format("{0}-{1} speaker{0}\n", speaker, i);
    }
    PutFile("utt2spk", text);
    std::map<int, int> held;
    for (const std::string& key : UtterancesOfHeldOutSpeakers("utt2spk")) ++held[std::stoi(key)];
    return held;
  }
};

TEST_F(HeldOutSpeakers, AreWholeAndHaveAThirtiethOfTheUtterances) {
  const std::map<int, int> held = Among(std::vector(100, 6));
  EXPECT_EQ(held.size(), 4U);
  EXPECT_THAT(held, testing::Each(testing::Pair(testing::_, 6)));
  EXPECT_EQ(Among(std::vector(100, 6)), held);
  EXPECT_EQ(Among(std::vector(8, 10)).size(), 1U);
}

TEST_F(HeldOutSpeakers, AreNoneOfFewAndNeverOneWithMuchOfTheData) {
  EXPECT_THAT(Among(std::vector(7, 10)), testing::IsEmpty());
  for (int main = 0; main < 9; ++main) {
    std::vector counts(9, 2);
    counts[main] = 100;
    const std::map<int, int> held = Among(counts);
    EXPECT_EQ(held.size(), 2U);
    EXPECT_FALSE(held.contains(main));
  }
}

TEST_F(HeldOutSpeakers, NeedASpeakerOnEachLine) {
  PutFile("utt2spk", "u1 anna\nu2\n");
  EXPECT_THAT(ErrorOf([] { UtterancesOfHeldOutSpeakers("utt2spk"); }),
              testing::ContainsRegex("utt2spk.*u2.*no speaker"));
}

}  // namespace
}  // namespace senone
