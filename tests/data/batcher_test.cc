// Batchers fed by a CorpusStream on the CPU, where the test can read what each row points to.
#include "data/batcher.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <set>
#include <vector>

#include "cumatrix/open_device.h"
#include "data/corpus_folder.h"
#include "support/matrices.h"

namespace senone {
namespace {

constexpr int kLabels = 97;
constexpr int kPadding = -1;

struct SeenBatch : Plan::Batch {
  std::vector<int> ids;  // Of each row's frame.

  int At(int t, int s) const { return ids[t * shape.streams + s]; }
};

// The frames of the corpus are numbered, and each has its number as its one feature.
class Batchers : public testing::Test {
 protected:
  void MakeCorpus(int count, int longest) {
    positions_.clear();
    std::vector<AlignedUtterance> utterances(count);
    for (auto& [features, labels] : utterances) {
      features = {RandomInt(random_, 1, longest), 1, {}};
      for (int t = 0; t < features.rows; ++t) {
        features.values.push_back(static_cast<float>(positions_.size()));
        labels.push_back(static_cast<int>(positions_.size()) % kLabels);
        positions_.push_back({t, features.rows - 1 - t});
      }
    }
    data_ = folder_.Write(utterances);
  }

  std::vector<SeenBatch> Batches(const BatchOptions& options, int seed = 1) {
    std::vector<SeenBatch> seen;
    const auto batcher = Batcher::Create(options, Random(seed), [&](const Plan& plan) {
      auto row = plan.rows.begin();
      for (const Plan::Batch& batch : plan.batches) {
        seen.push_back({batch, {}});
        for (int i = 0; i < batch.shape.Rows(); ++i) seen.back().ids.push_back(Identify(*row++));
      }
      EXPECT_EQ(row, plan.rows.end());
    });
    ExampleReader reader(data_, {1, kLabels, Objective::kXent});
    const UtteranceSource corpus = StreamToDevice(*cpu_, WindowsOf(reader), {});
    windows_.clear();
    for (auto some = corpus(); !some.empty(); some = corpus()) {
      windows_.push_back(some[0].window.get());
      for (const Utterance& utterance : some) batcher->Add(utterance);
    }
    batcher->Finish();
    EXPECT_EQ(damaged_rows_, 0);
    return seen;
  }

  // Checks all that must hold for those options.
  void Check(const BatchOptions& options) {
    const std::vector<SeenBatch> batches = Batches(options);
    std::vector<int> uses(positions_.size());
    for (const SeenBatch& batch : batches) {
      ASSERT_GT(batch.num_frames, 0);
      ASSERT_EQ(batch.num_frames, batch.shape.Rows() - std::ranges::count(batch.ids, kPadding));
      ASSERT_EQ(batch.shape.continues, options.batching == Batching::kChunks);
      for (const int id : batch.ids) {
        if (id != kPadding) ++uses[id];
      }
    }
    EXPECT_EQ(std::ranges::count(uses, 1), std::ssize(uses));
    if (options.batching == Batching::kFrames) CheckFrames(batches, options);
    if (options.batching == Batching::kChunks) CheckChunks(batches, options);
    if (options.batching == Batching::kUtterances) CheckUtterances(batches, options);
  }

  static std::vector<int> Order(const std::vector<SeenBatch>& batches) {
    std::vector<int> order;
    for (const SeenBatch& batch : batches) order.insert(order.end(), batch.ids.begin(), batch.ids.end());
    return order;
  }

  Random random_{3};
  CorpusFolder folder_;
  DataOptions data_;
  std::vector<const Window*> windows_;  // Of the last run, in their order.

 private:
  int Identify(const FrameRef& row) {
    if (!row.position.IsFrame()) {
      if (row.weight != 0 || row.num_targets != 0) ++damaged_rows_;
      return kPadding;
    }
    const int id = static_cast<int>(*row.features);
    const Position at = positions_.at(id);
    if (at.before != row.position.before || at.after != row.position.after || row.num_targets != 1 ||
        row.targets->id != id % kLabels)
      ++damaged_rows_;
    return id;
  }

  // What a stream must hold after that row: the utterance's next frame, or padding.
  int After(int id) const { return id == kPadding || positions_[id].after == 0 ? kPadding : id + 1; }
  bool Begins(int id) const { return id != kPadding && positions_[id].before == 0; }

  void CheckWithinStreams(const SeenBatch& batch) const {
    for (int t = 1; t < batch.shape.steps; ++t) {
      for (int s = 0; s < batch.shape.streams; ++s) ASSERT_EQ(batch.At(t, s), After(batch.At(t - 1, s)));
    }
  }

  static void CheckFrames(const std::vector<SeenBatch>& batches, const BatchOptions& options) {
    for (const SeenBatch& batch : batches) {
      const int size = &batch == &batches.back() ? std::min(batch.num_frames, options.minibatch_size)
                                                 : options.minibatch_size;
      ASSERT_EQ(batch.shape, (BatchShape{1, size}));
      ASSERT_EQ(batch.num_frames, size);
    }
  }

  void CheckChunks(const std::vector<SeenBatch>& batches, const BatchOptions& options) const {
    std::vector<int> due(options.num_streams, kPadding);
    for (const SeenBatch& batch : batches) {
      ASSERT_EQ(batch.shape, (BatchShape{options.chunk_steps, options.num_streams, true}));
      ASSERT_NO_FATAL_FAILURE(CheckWithinStreams(batch));
      for (int s = 0; s < options.num_streams; ++s) {
        ASSERT_TRUE(batch.At(0, s) == due[s] || (due[s] == kPadding && Begins(batch.At(0, s))));
        due[s] = After(batch.At(options.chunk_steps - 1, s));
      }
    }
  }

  void CheckUtterances(const std::vector<SeenBatch>& batches, const BatchOptions& options) const {
    for (const SeenBatch& batch : batches) {
      ASSERT_NO_FATAL_FAILURE(CheckWithinStreams(batch));
      int longest = 0;
      for (int s = 0; s < batch.shape.streams; ++s) {
        ASSERT_TRUE(Begins(batch.At(0, s)));
        longest = std::max(longest, positions_[batch.At(0, s)].after + 1);
      }
      ASSERT_EQ(batch.last_step, longest - 1);
      ASSERT_GE(batch.shape.steps, longest);
      ASSERT_LE(batch.shape.steps, options.few_shapes ? longest + 3 + longest / 32 : longest);
      ASSERT_LE(batch.shape.streams, options.num_streams);
      ASSERT_TRUE(batch.shape.streams == 1 || longest * batch.shape.streams <= options.max_batch_frames);
    }
  }

  std::unique_ptr<Device> cpu_ = OpenCpu(1);
  std::vector<Position> positions_;
  int damaged_rows_ = 0;
};

TEST_F(Batchers, PutEveryFrameInOneBatchAndNeverMixStreams) {
  for (int trial = 0; trial < 100 && !HasFailure(); ++trial) {
    MakeCorpus(RandomInt(random_, 1, trial % 2 == 0 ? 4 : 150), RandomInt(random_, 1, 40));
    for (const Batching batching : {Batching::kFrames, Batching::kChunks, Batching::kUtterances}) {
      SCOPED_TRACE(testing::Message() << "trial " << trial << ", batching " << static_cast<int>(batching));
      Check({.batching = batching,
             .shuffle = trial % 3 != 0,
             .minibatch_size = RandomInt(random_, 1, 64),
             .randomizer_size = RandomInt(random_, 1, 200),
             .num_streams = RandomInt(random_, 1, 6),
             .chunk_steps = RandomInt(random_, 1, 12),
             .max_batch_frames = RandomInt(random_, 1, 150),
             .few_shapes = trial % 5 == 0});
    }
  }
}

// A window that was refilled too early would show as frames used twice.
TEST_F(Batchers, KeepWindowsAliveJustLongEnough) {
  MakeCorpus(2000, 300);
  for (const BatchOptions& options :
       {BatchOptions{.minibatch_size = 250},
        {.minibatch_size = 999, .randomizer_size = 50000},
        {.batching = Batching::kChunks, .num_streams = 30},
        {.batching = Batching::kUtterances, .num_streams = 1},
        {.batching = Batching::kUtterances, .num_streams = 8, .few_shapes = true}}) {
    Check(options);
    EXPECT_LT(std::set(windows_.begin(), windows_.end()).size(), windows_.size()) << "no window was reused";
  }
}

TEST_F(Batchers, ShuffleByTheSeedAlone) {
  MakeCorpus(60, 20);
  for (const Batching batching : {Batching::kFrames, Batching::kUtterances}) {
    const BatchOptions options{.batching = batching};
    EXPECT_EQ(Order(Batches(options, 1)), Order(Batches(options, 1)));
    EXPECT_NE(Order(Batches(options, 1)), Order(Batches(options, 2)));
  }
}

TEST_F(Batchers, KeepTheInputsOrderWhereKaldiDoes) {
  MakeCorpus(60, 20);
  EXPECT_TRUE(
      std::ranges::is_sorted(Order(Batches({.shuffle = false, .minibatch_size = 7, .randomizer_size = 50}))));
  EXPECT_TRUE(std::ranges::is_sorted(Order(Batches({.batching = Batching::kUtterances, .num_streams = 1}))));
}

TEST_F(Batchers, GroupUtterancesOfSimilarLength) {
  MakeCorpus(500, 100);
  const std::vector<int> rows = Order(Batches({.batching = Batching::kUtterances, .num_streams = 10}));
  EXPECT_LT(std::ranges::count(rows, kPadding), std::ssize(rows) / 10);
}

TEST_F(Batchers, LeaveOutSingleFramesOfNoWeight) {
  MakeCorpus(3, 1);
  data_.frame_weights = folder_.Archive("weights", "u0 [ 0.5 ]\nu1 [ 0 ]\nu2 [ 1 ]\n");
  EXPECT_THAT(Order(Batches({})), testing::UnorderedElementsAre(0, 2));
}

}  // namespace
}  // namespace senone
