#include "train/run/schedule.h"

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

namespace senone {
namespace {

struct Epoch {
  float learn_rate;  // That it is trained with.
  double loss;
  bool kept;
};

// From the rate 1 and the loss 10. The schedule must end after the last epoch, and not before.
void ExpectSchedule(const NewbobOptions& options, const std::vector<Epoch>& epochs, int max_epochs = 20) {
  Schedule schedule({.learn_rate = 1, .max_epochs = max_epochs, .newbob = options}, 10);
  for (const Epoch& epoch : epochs) {
    SCOPED_TRACE(testing::Message() << "epoch " << schedule.Epochs() + 1);
    ASSERT_FALSE(schedule.IsDone());
    EXPECT_EQ(schedule.RatesAt(0).learn_rate, epoch.learn_rate);
    EXPECT_EQ(schedule.Judge(epoch.loss), epoch.kept ? Verdict::kAccepted : Verdict::kRejected);
  }
  EXPECT_TRUE(schedule.IsDone());
}

TEST(Newbob, HalvesFromTheFirstSmallGainAndEndsAtAVerySmallOne) {
  ExpectSchedule({}, {{1, 5, true},
                      {1, 4, true},
                      {1, 3.99, true},
                      {0.5F, 3, true},
                      {0.25F, 2.99, true},
                      {0.125F, 2.9899, true}});
}

TEST(Newbob, JudgesByTheBestEpochSoFar) {
  ExpectSchedule({}, {{1, 5, true}, {1, 8, false}, {0.5F, 4, true}, {0.25F, 4.5, false}});
}

TEST(Newbob, LowersARateThatIsTooHighWithoutEnding) {
  ExpectSchedule({}, {{1, 15, false},
                      {0.5F, 11, false},
                      {0.25F, 5, true},
                      {0.25F, 4, true},
                      {0.25F, 4, false},
                      {0.125F, 5, false}});
}

TEST(Newbob, FollowsItsOptions) {
  ExpectSchedule({}, {{1, 5, true}, {1, 2, true}}, 2);
  ExpectSchedule({}, {}, 0);
  ExpectSchedule({.start_halving_gain = 0.3F, .end_halving_gain = 0.2F, .halving_factor = 0.25F},
                 {{1, 8, true}, {0.25F, 6, true}, {0.0625F, 5, true}});
}

ScheduleOptions CosineOver(int epochs) {
  ScheduleOptions options;
  options.kind = ScheduleKind::kCosine;
  options.learn_rate = 1;
  options.max_epochs = epochs;
  return options;
}

TEST(Cosine, WarmsUpThenFallsToZeroAndKeepsAWorseEpoch) {
  ScheduleOptions options = CosineOver(3);
  options.warmup_epochs = 1;
  Schedule schedule(options, 10);
  EXPECT_EQ(schedule.RatesAt(0).learn_rate, 0);
  EXPECT_FLOAT_EQ(schedule.RatesAt(0.75).learn_rate, 0.75 * (1 + std::sqrt(0.5)) / 2);
  EXPECT_EQ(schedule.Judge(2), Verdict::kAccepted);
  EXPECT_FLOAT_EQ(schedule.RatesAt(0).learn_rate, 0.75);
  EXPECT_FLOAT_EQ(schedule.RatesAt(0.5).learn_rate, 0.5);
  EXPECT_EQ(schedule.Judge(2.1), Verdict::kKept);
  EXPECT_NEAR(schedule.RatesAt(1).learn_rate, 0, 1e-9);
  EXPECT_FALSE(schedule.IsDone());
  EXPECT_EQ(schedule.Judge(1), Verdict::kAccepted);
  EXPECT_TRUE(schedule.IsDone());
}

TEST(Divergence, RepeatsTheEpochAtHalfTheRateButNotForEver) {
  Schedule schedule(CosineOver(3), 4);
  EXPECT_EQ(schedule.Judge(NAN), Verdict::kDiverged);
  EXPECT_EQ(schedule.Judge(9), Verdict::kDiverged);
  EXPECT_EQ(schedule.Epochs(), 0);
  EXPECT_FLOAT_EQ(schedule.RatesAt(0).learn_rate, 0.25);
  for (int i = 0; i < 20 && !schedule.IsDone(); ++i) schedule.Judge(INFINITY);
  EXPECT_TRUE(schedule.IsDone());
}

TEST(Divergence, IsNotAJumpOfTheLossWhereTheLastEpochIsPreferred) {
  ScheduleOptions options = CosineOver(4);
  options.prefers_last = true;
  Schedule schedule(options, 4);
  EXPECT_EQ(schedule.Judge(0.5), Verdict::kAccepted);
  EXPECT_EQ(schedule.Judge(3), Verdict::kAccepted);
  EXPECT_EQ(schedule.Judge(9), Verdict::kKept);
  EXPECT_EQ(schedule.Judge(NAN), Verdict::kDiverged);
  EXPECT_EQ(schedule.Epochs(), 3);
}

TEST(DropoutSchedules, JoinTheirPointsByLines) {
  const DropoutSchedule schedule("0, 0.4@0.25, 0.2,0");
  for (const auto& [fraction, rate] :
       {std::pair{0.0, 0.0}, {0.125, 0.2}, {0.375, 0.3}, {0.75, 0.1}, {1.0, 0.0}})
    EXPECT_NEAR(schedule.At(fraction), rate, 1e-6) << fraction;
  for (const char* text :
       {"0.1", "0,1", "0,x", "0,0.1@0.6,0.2@0.3,0", "0@0.2,0", "0,0.1@2,0", "0,,0", "nan,0"})
    EXPECT_ANY_THROW(DropoutSchedule{text}) << text;
}

}  // namespace
}  // namespace senone
