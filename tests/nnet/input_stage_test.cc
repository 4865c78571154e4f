#include "nnet/input_stage.h"

#include <vector>

#include "support/batches.h"
#include "support/device_fixture.h"
#include "support/guarded_matrix.h"
#include "support/random_model.h"
#include "support/reference.h"

namespace senone {
namespace {

constexpr int kFrameWidth = 13;
const LayerSketch kWideSplice{.type = "Splice", .indices = {-5, -1, 0, 2, 20}};

class InputStages : public DeviceTest {
 protected:
  // Gathers frames from all over two utterances that lie side by side, and one row of padding.
  template <class T>
  void Check(const Model& model) {
    const HostMatrix features = RandomMatrix(random_, 11, kFrameWidth);
    DeviceMemory memory(device());
    const float* on_device = memory.Upload(features.values);
    const reference::Network separate(model.layers);
    const Matrix64 first = separate.Forward(features.Block(0, 3, 0, kFrameWidth)),
                   second = separate.Forward(features.Block(3, 8, 0, kFrameWidth));

    const std::vector<int> frames = {10, 2, 3, -1, 0, 7, 1, 9, 2};
    BatchRows rows{{1, static_cast<int>(frames.size())}, {}};
    for (const int f : frames) {
      const Position position = f < 3 ? Position{f, 2 - f} : Position{f - 3, 10 - f};
      rows.rows.push_back(
          f < 0 ? FrameRef{}
                : FrameRef{.features = on_device + std::ptrdiff_t{f} * kFrameWidth, .position = position});
    }
    const BatchOnDevice batch(device(), rows);
    InputStage<T> stage(device(), kFrameWidth, model.layers);
    const HostMatrix x = ToHost(device(), stage.Gather(batch.Training()));
    ASSERT_EQ(x.cols, first.cols);
    const auto expected = [&](int r, int c) {
      if (frames[r] < 0) return 0.0;
      return frames[r] < 3 ? first(frames[r], c) : second(frames[r] - 3, c);
    };
    EXPECT_TRUE(IsNear(x, expected, StoredAs<T>(1e-6)));
  }
};

TEST_P(InputStages, GiveWhatTheSeparateComponentsDo) {
  for (const std::vector<LayerSketch>& sketches : std::vector<std::vector<LayerSketch>>{
           {},
           {kWideSplice},
           {kWideSplice, {"AddShift"}, {"Rescale"}},
           {{"Rescale"}, {"AddShift"}, {"Rescale"}},
           {{"AddShift"}, {"Rescale"}, kWideSplice, {"Dropout"}, {"Rescale"}, {"AddShift"}}}) {
    const Model model = RandomModel(random_, kFrameWidth, sketches);
    SCOPED_TRACE(TypeNames(model));
    ASSERT_TRUE(FitsInputStage(model.layers));
    Check<float>(model);
    Check<Bf16>(model);
  }
}

INSTANTIATE_ON_EACH_DEVICE(InputStages);

TEST(FitsInputStage, RefusesWhatOneGatherCannotDo) {
  Random random(1);
  EXPECT_FALSE(FitsInputStage(RandomModel(random, 2, {kWideSplice, kWideSplice}).layers));
  EXPECT_FALSE(FitsInputStage(RandomModel(random, 2, {kWideSplice, {"LinearTransform"}}).layers));
}

}  // namespace
}  // namespace senone
