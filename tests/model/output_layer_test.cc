#include <gtest/gtest.h>

#include "cumatrix/open_device.h"
#include "model/model_edits.h"
#include "nnet/network.h"
#include "nnet/registry.h"
#include "support/random_model.h"

namespace senone {
namespace {

TEST(RemoveOutputLayer, TakesTheLastProductWithWhatFollowsItAndKeepsARecurrence) {
  Random random(1);
  Model classifier =
      RandomModel(random, 3, {{"AffineTransform", 5}, {"Tanh"}, {"AffineTransform", 4}, {"Softmax"}});
  Model scaled = RandomModel(random, 3, {{"LinearTransform", 4}, {"Rescale"}});
  Model recurrent = RandomModel(random, 3, {{"AffineTransform", 5}, {"Lstm", 4}, {"Softmax"}});
  EXPECT_EQ(RemoveOutputLayer(classifier), 5);
  EXPECT_EQ(classifier.layers.size(), 2);
  EXPECT_EQ(RemoveOutputLayer(scaled), 3);
  EXPECT_TRUE(scaled.layers.empty());
  EXPECT_EQ(RemoveOutputLayer(recurrent), 4);
  EXPECT_EQ(recurrent.layers.size(), 2);
}

TEST(Freeze, LeavesNoParameterOfANestedNetworkTrained) {
  Random random(1);
  Layer outer{.type = &Components().Find("ParallelComponent")};
  outer.nested.push_back(RandomModel(random, 3,
                                     {{"AffineTransform", 4},
                                      {"ParametricRelu"},
                                      {"LayerNorm"},
                                      {"Lstm", 4},
                                      {"CuRecurrent", 4},
                                      {"AddShift"}}));
  outer.nested[0].layers[1].settings["AlphaLearnRateCoef"] = 1;
  Freeze({&outer, 1});
  const std::unique_ptr<Device> device = OpenCpu(1);
  Network<float> network(*device, outer.nested[0].layers);
  EXPECT_GT(network.Parameters().size(), 10);
  for (const Parameter& parameter : network.Parameters())
    EXPECT_FALSE(parameter.IsTrained()) << parameter.Name();
}

}  // namespace
}  // namespace senone
