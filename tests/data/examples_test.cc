#include "data/examples.h"

#include <gmock/gmock.h>

#include <utility>
#include <vector>

#include "cumatrix/open_device.h"
#include "nnet/forwarder.h"
#include "support/random_model.h"

namespace senone {
namespace {

TEST(ScoredFrames, ASingleOutputGoesWithItsUtterancesLabel) {
  Examples examples{HostMatrix::Zeros(5, 2), {{{7, 1}, {4, 1}}, {0, 0, 1, 1, 2}}, {0, 0, 1, 0, 1}, {3, 2}};
  Random random(1);
  const Model model = RandomModel(random, 2, {{"Lstm", 8, {{"LastOutputOnly", 1}}}});
  const auto cpu = OpenCpu(1);
  std::vector<int> labels;
  ForEachScoredFrame(examples, *Forwarder::Create(*cpu, Precision::kFp32, 2, model.layers),
                     [&](int label, std::span<const float> /*scores*/) { labels.push_back(label); });
  EXPECT_THAT(labels, testing::ElementsAre(7, 4));
}

}  // namespace
}  // namespace senone
