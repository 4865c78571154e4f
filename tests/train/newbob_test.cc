#include "train/run/newbob.h"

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
void ExpectSchedule(const NewbobOptions& options, const std::vector<Epoch>& epochs) {
  Newbob schedule(options, 1, 10);
  for (const Epoch& epoch : epochs) {
    SCOPED_TRACE(testing::Message() << "epoch " << schedule.Epochs() + 1);
    ASSERT_FALSE(schedule.IsDone());
    EXPECT_EQ(schedule.LearnRate(), epoch.learn_rate);
    EXPECT_EQ(schedule.Judge(epoch.loss), epoch.kept);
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
  ExpectSchedule({}, {{1, NAN, false},
                      {0.5F, 11, false},
                      {0.25F, 5, true},
                      {0.25F, 4, true},
                      {0.25F, 4, false},
                      {0.125F, NAN, false}});
}

TEST(Newbob, FollowsItsOptions) {
  ExpectSchedule({.max_epochs = 2}, {{1, 5, true}, {1, 2, true}});
  ExpectSchedule({.max_epochs = 0}, {});
  ExpectSchedule({.start_halving_gain = 0.3F, .end_halving_gain = 0.2F, .halving_factor = 0.25F},
                 {{1, 8, true}, {0.25F, 6, true}, {0.0625F, 5, true}});
}

}  // namespace
}  // namespace senone
