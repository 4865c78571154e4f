#include "train/block_filter.h"

#include <gtest/gtest.h>

#include "support/device_fixture.h"
#include "support/matrices.h"

namespace senone {
namespace {

using BlockFilterTest = DeviceTest;

// Stands for a second rank that always has twice as much to add.
class TriplingLink final : public Link {
 public:
  explicit TriplingLink(Device& device) : device_(device) {}

  void Sum(std::span<const Part> parts) override {
    for (const auto& [own, sums] : parts) {
      const int size = static_cast<int>(own.size());
      MapElements(device_, MatrixView<float>{own.data(), 1, size, size},
                  Store<float>{{sums.data(), 1, size, size}, 3});
    }
  }

 private:
  Device& device_;
};

// In the paper's terms: G(t) = mean(t) - Wg(t-1);  D(t) = momentum D(t-1) + G(t);  W(t) = W(t-1) + D(t);
// Wg(t) = W(t) + momentum D(t).
TEST_P(BlockFilterTest, FollowsThePublishedRecursionInEachPass) {
  constexpr int kRows = 5, kCols = 37;
  constexpr float kMomentum = 0.75F, kShare = 0.25F;
  for (const bool in_halves : {false, true}) {
    Parameter weights(device(), 0, "w", {}, in_halves);
    const HostMatrix initial = RandomMatrix(random_, kRows, kCols);
    weights.Load(initial);
    CuMatrix<float> moment(device(), kRows, kCols);
    TriplingLink link(device());
    BlockFilter filter(device(), {&Alone(), Sync::kBmuf, &link, kMomentum}, {&weights}, {moment.View()},
                       [](const Parameter&) {});
    Matrix64 model = initial, step(kRows, kCols);
    const auto ahead = [&](int r, int c) { return model(r, c) + kMomentum * step(r, c); };
    for (int pass = 0; pass < 2; ++pass) {
      filter.BeginPass();
      step = Matrix64(kRows, kCols);
      for (int block = 0; block < 3; ++block) {
        ASSERT_TRUE(IsNear(weights.ToHost(), ahead, {1e-5}));
        const HostMatrix progress = RandomMatrix(random_, kRows, kCols, 0.1F);
        weights.Load(Tabulate(kRows, kCols, [&](int r, int c) { return ahead(r, c) + progress(r, c); }));
        moment.CopyFromHost(progress);
        ASSERT_TRUE(filter.Merge(kShare));
        const auto mean = [&](int r, int c) { return 3.0 * kShare * progress(r, c); };
        step = Tabulate64(kRows, kCols, [&](int r, int c) { return kMomentum * step(r, c) + mean(r, c); });
        model = Tabulate64(kRows, kCols, [&](int r, int c) { return model(r, c) + step(r, c); });
        EXPECT_TRUE(IsNear(moment.ToHost(), mean, {1e-7}));
      }
      filter.EndPass();
      EXPECT_TRUE(IsNear(weights.ToHost(), [&](int r, int c) { return model(r, c); }, {1e-5}));
    }

    const HostMatrix before = weights.ToHost();
    weights.Load(Filled(kRows, kCols, NAN));
    EXPECT_FALSE(filter.Merge(kShare));
    filter.EndPass();
    EXPECT_TRUE(SameBytes(weights.ToHost(), before));
  }
}

INSTANTIATE_ON(BlockFilterTest, Backend::kCpu, Backend::kGpu);

}  // namespace
}  // namespace senone
