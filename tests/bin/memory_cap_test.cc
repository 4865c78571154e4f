// Programs refuse what is too large, by name, within 2 GB of address space.
#include "bin/programs.h"

namespace senone {
namespace {

class MemoryCapTest : public InScratchFolder {
 protected:
  void SetUp() override {
    InScratchFolder::SetUp();
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    GTEST_SKIP() << "a sanitizer reserves terabytes of address space";
#endif
  }

  static std::string CappedFailureOf(const std::string& command) {
    return FailureOf("ulimit -v 2000000; " + command);
  }
};

TEST_F(MemoryCapTest, AHeaderThatStatesMoreThanALargeFileHolds) {
  PutFile("model", "<Sigmoid> 100 100");
  PutFile("ark", "u1 " + kBinaryMark + "FM " + SizedBytes(10'000'000, 100));
  std::filesystem::resize_file("ark", 3'000'000'000);
  EXPECT_THAT(
      CappedFailureOf("nnet-forward --use-gpu=no model ark:ark ark:out"),
      testing::HasSubstr("ark, utterance u1: the data ends too early: a header states 4000000000 bytes"));
}

TEST_F(MemoryCapTest, APrototypeThatFitsTheLimitsButNotTheMemory) {
  PutFile("proto", "<AffineTransform> <InputDim> 40000 <OutputDim> 40000");
  EXPECT_THAT(CappedFailureOf("nnet-initialize proto out"),
              testing::HasSubstr("proto: component 1 <AffineTransform>: out of memory"));
}

TEST_F(MemoryCapTest, AStrayPdfIdThatWouldSizeTheNetwork) {
  PutFile("feats", "u1 [ 1 ]\nu2 [ 2 ]\n");
  PutFile("ali", "u1 0\nu2 2000000\n");
  EXPECT_THAT(CappedFailureOf("nnet-train --use-gpu=no --arch=dnn ark:feats ark:ali - exp"),
              testing::HasSubstr("the network with 2000001 outputs for ark:ali: out of memory"));
}

TEST_F(MemoryCapTest, TextWithoutEnd) {
  for (const auto& [text, message] :
       {std::pair{"echo '<LinearTransform> 1 1 ['; yes 1", "16777217 rows are too many"},
        {"echo '<AddShift> 1 1 ['; yes 1", "16777217 values are too many"},
        {"yes '<Tanh> 1 1'", "more than 16384 components"}}) {
    EXPECT_THAT(CappedFailureOf(fmt::format("({}) | nnet-info -", text)), testing::HasSubstr(message));
  }
}

}  // namespace
}  // namespace senone
