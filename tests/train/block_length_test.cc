#include "train/run/block_length.h"

#include <gtest/gtest.h>

namespace senone {
namespace {

TEST(DefaultBlockFrames, FollowTheRanksWithinTheirBounds) {
  const BatchOptions frames{.minibatch_size = 100};
  const BatchOptions chunks{.batching = Batching::kChunks, .num_streams = 4, .chunk_steps = 20};
  const BatchOptions utterances{
      .batching = Batching::kUtterances, .num_streams = 4, .max_batch_frames = 1000};
  EXPECT_EQ(DefaultBlockFrames(frames, 0, 192'000, 400, 2), 6000);
  EXPECT_EQ(DefaultBlockFrames(frames, 0, 192'000, 400, 4), 1000);
  EXPECT_EQ(DefaultBlockFrames(frames, 0, 192'000, 400, 64), 250);
  EXPECT_EQ(DefaultBlockFrames(frames, 0, 9'000'000'000, 400, 4), 12800);
  EXPECT_EQ(DefaultBlockFrames(chunks, 0.875F, 192'000, 400, 4), 20 * 80);
  EXPECT_EQ(DefaultBlockFrames(utterances, 0, 192'000, 400, 4), 2500);
}

}  // namespace
}  // namespace senone
