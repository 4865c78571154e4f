#include "train/run/schedule.h"

#include <gtest/gtest.h>

#include <cmath>

namespace senone {
namespace {

ScheduleOptions CosineOver(int epochs) {
  ScheduleOptions options;
  options.kind = ScheduleKind::kCosine;
  options.learn_rate = 1;
  options.newbob.max_epochs = epochs;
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
