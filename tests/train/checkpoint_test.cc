#include "train/run/checkpoint.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "base/digest.h"
#include "base/opened_files.h"
#include "base/random.h"
#include "base/scratch.h"

namespace senone {
namespace {

class CheckpointFileTest : public InScratchFolder {
 protected:
  Checkpoint AnyCheckpoint() {
    Checkpoint checkpoint{.best = AnyState(),
                          .epoch_start = AnyState(),
                          .within_epoch = AnyState(),
                          .epoch_so_far = AnyResult()};
    checkpoint.epoch_so_far.blocks = Below(3);
    for (int count = Below(5); count > 0; --count) checkpoint.identity[AnyText()] = AnyText();
    for (int count = Below(3); count > 0; --count) checkpoint.frames_of_ranks.push_back(AnyCount());
    for (int count = 1 + Below(5); count > 0; --count) {
      checkpoint.history.push_back({Below(100), std::ldexp(static_cast<float>(Below(1 << 24)), -Below(60)),
                                    AnyResult(), AnyResult(), static_cast<Verdict>(Below(4))});
    }
    return checkpoint;
  }

  // Every field, with the bits of every number.
  static std::string Fields(const Checkpoint& checkpoint) {
    const auto of_result = [](const EpochResult& r) {
      return fmt::format("{} {} {} {:a} {:a} {:a} {:a} {:a} {:a}\n", r.frames, r.own_frames, r.blocks,
                         r.totals.loss, r.totals.target_entropy, r.totals.correct, r.totals.weight, r.seconds,
                         r.waiting_seconds);
    };
    std::string text = testing::PrintToString(checkpoint.identity) + of_result(checkpoint.epoch_so_far);
    for (const std::int64_t frames : checkpoint.frames_of_ranks) text += fmt::format("{} ", frames);
    for (const auto& [epoch, rate, train, cv, verdict] : checkpoint.history)
      text += fmt::format("{} {:a} {} {}{}", epoch, rate, NameOf(verdict), of_result(train), of_result(cv));
    for (const TrainerState* state : {&checkpoint.best, &checkpoint.epoch_start, &checkpoint.within_epoch}) {
      text += fmt::format("\n{} updates", state->updates);
      for (const auto& [name, tensor] : state->tensors) {
        text += fmt::format("\n{} {} x {}", name, tensor.rows, tensor.rows == 0 ? 0 : tensor.cols);
        for (const float value : tensor.values) text += fmt::format(" {}", std::bit_cast<int>(value));
      }
    }
    return text;
  }

  // Of a checkpoint with no tensors, whose JSON has `after` in place of `before`, and whose checksum is
  // right.
  static std::string RefusalOfEdited(const std::string& before, const std::string& after) {
    WriteCheckpoint({.history = {{}}, .frames_of_ranks = {5}}, "file");
    const std::string bytes = FileBytes("file");
    std::string text = bytes.substr(bytes.find("{\""), bytes.rfind('}') + 1 - bytes.find("{\""));
    text.replace(text.find(before), before.size(), after);
    Digest digest;
    digest.Add(text);
    PutFile("file", kBinaryMark + "<SenoneCheckpoint> " + SizedBytes(1, static_cast<int>(text.size())) +
                        text + digest.Hex() + " ");
    return ErrorOf([] { ReadCheckpoint("file"); });
  }

 private:
  int Below(int end) { return static_cast<int>(random_() % end); }
  std::int64_t AnyCount() { return static_cast<std::int64_t>(random_() >> (4 + Below(60))); }
  double AnyReal() { return std::ldexp(static_cast<double>(AnyCount()), Below(200) - 100); }

  std::string AnyText() {
    std::string text = "ž";
    for (int length = Below(12); length > 0; --length) text += static_cast<char>(Below(128));
    return text;
  }

  EpochResult AnyResult() {
    const std::int64_t frames = AnyCount();
    return {{frames, frames},
            {Below(4) == 0 ? NAN : AnyReal(), -AnyReal(), AnyReal(), AnyReal()},
            AnyReal(),
            AnyReal()};
  }

  TrainerState AnyState() {
    TrainerState state{{}, AnyCount()};
    for (int count = Below(4); count > 0; --count) {
      HostMatrix& tensor = state.tensors[AnyText()] = HostMatrix::Zeros(Below(5), 1 + Below(5));
      for (float& value : tensor.values) value = std::bit_cast<float>(static_cast<std::uint32_t>(random_()));
    }
    return state;
  }

  Random random_{5};
};

TEST_F(CheckpointFileTest, RandomCheckpointsRoundTrip) {
  for (int trial = 0; trial < 20; ++trial) {
    const Checkpoint checkpoint = AnyCheckpoint();
    WriteCheckpoint(checkpoint, "file");
    EXPECT_EQ(Fields(ReadCheckpoint("file")), Fields(checkpoint));
  }
}

TEST_F(CheckpointFileTest, CountsAreCheckedEvenIfTheChecksumIsRight) {
  EXPECT_EQ(RefusalOfEdited("\"verdict\":0", "\"verdict\":3"), "(no error)");
  EXPECT_THAT(RefusalOfEdited("\"verdict\":0", "\"verdict\":4"), testing::HasSubstr("it is damaged"));
  for (const char* number : {"-1", "1e300", "18446744073709551615"}) {
    for (const char* key : {"epoch", "frames", "updates", "verdict"}) {
      EXPECT_THAT(RefusalOfEdited(fmt::format("\"{}\":0", key), fmt::format("\"{}\":{}", key, number)),
                  testing::HasSubstr("it is damaged"))
          << key << " " << number;
    }
    EXPECT_THAT(RefusalOfEdited("[5]", fmt::format("[{}]", number)), testing::HasSubstr("it is damaged"))
        << number;
  }
}

TEST_F(CheckpointFileTest, DeepJsonDoesNotOverflowTheStack) {
  const std::string nest = std::string(200000, '[') + std::string(200000, ']');
  EXPECT_THAT(RefusalOfEdited("\"identity\":{}", "\"identity\":" + nest),
              testing::HasSubstr("it is damaged"));
}

TEST_F(CheckpointFileTest, NothingInOneIsRunOrOpened) {
  PutFile("bait", "");
  const TrainerState state{{{"bait", {1, 1, {1}}}, {"touch ran |", {1, 1, {1}}}}};
  WriteCheckpoint({{{"--feature-transform", "touch ran |"}, {"data", "bait"}}, {{}}, state, state, state},
                  "file");
  EXPECT_THAT(FilesOpenedBy([] { ReadCheckpoint("file"); }), testing::ElementsAre("file"));
}

}  // namespace
}  // namespace senone
