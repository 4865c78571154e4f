#include "model/onnx/frame_layers.h"

#include <map>
#include <string_view>

#include "base/log.h"
#include "cumatrix/ops/norm_ops.h"
#include "cumatrix/ops/row_ops.h"

namespace senone::onnx_export {
namespace {

Value Unchanged(const Site& site) { return site.x; }
Value OperatorOfSameName(const Site& site) { return site.graph.Op(site.layer.type->name, {site.x}); }
Value Softmax(const Site& site) { return site.graph.Op("Softmax", {site.x}); }
Value LengthNorm(const Site& site) { return site.graph.Op("LpNormalization", {site.x}); }
Value Shift(const Site& site) { return site.graph.Op("Add", {site.x, site.Vector("shift")}); }
Value Rescale(const Site& site) { return site.graph.Op("Mul", {site.x, site.Vector("scale")}); }
Value Linear(const Site& site) { return site.graph.Product(site.Tensor("linearity"), site.x); }
Value Affine(const Site& site) { return site.graph.Op("Add", {Linear(site), site.Vector("bias")}); }

Value Rbm(const Site& site) {
  const Value sums = Affine(site);
  return WordOf(site.layer, "HiddenType") == "bern" ? site.graph.Op("Sigmoid", {sums}) : sums;
}

Value ParametricRelu(const Site& site) {
  Graph& graph = site.graph;
  const Value negative = graph.Op("Less", {site.x, graph.Float(0)});
  return graph.Op("Mul", {site.x, graph.Op("Where", {negative, site.Vector("beta"), site.Vector("alpha")})});
}

Value LayerNorm(const Site& site) {
  return site.graph.Op("LayerNormalization", {site.x, site.Vector("gain"), site.Vector("bias")},
                       {{"epsilon", RowStandardized<float>::kVarianceFloor}});
}

Value BatchNorm(const Site& site) {
  const HostMatrix &mean = site.Tensor("mean"), &variance = site.Tensor("variance");
  HostMatrix centre = HostMatrix::Zeros(1, site.layer.input_dim), scale = centre;
  const UseStoredMoments expand{
      mean.values.data(), variance.values.data(), mean.cols, {centre.values.data(), scale.values.data()}};
  for (int c = 0; c < centre.cols; ++c) expand(0, c);
  return site.graph.Op("Mul",
                       {site.graph.Op("Sub", {site.x, site.graph.Vector(centre)}), site.graph.Vector(scale)});
}

Value BlockSoftmax(const Site& site) {
  Values blocks = site.graph.Split(site.x, {site.layer.indices.begin(), site.layer.indices.end()});
  for (Value& block : blocks) block = site.graph.Op("Softmax", {block});
  return site.graph.Join(blocks);
}

Value CopyColumns(const Site& site) {
  Integers columns;
  for (const int from_one : site.layer.indices) columns.push_back(from_one - 1);
  return site.graph.Op("Gather", {site.x, site.graph.List(columns)}, {{"axis", -1}});
}

// The layer's output, from a tensor whose first axis has the frames of all streams.
Value AsFrames(const Site& site, const Value& rows) {
  return site.graph.Op("Reshape", {rows, site.ShapeFor(-1, site.layer.output_dim)});
}

// The spliced frames are the channels of a convolution along the features.
Value Convolution(const Site& site) {
  Graph& graph = site.graph;
  const HostMatrix& filters = site.Tensor("linearity");
  const int features = site.layer.Count("PatchStride"), channels = site.layer.input_dim / features;
  const Value by_filter =
      graph.Op("Conv",
               {graph.Op("Reshape", {site.x, graph.List({-1, channels, features})}),
                graph.Floats(filters.values, {filters.rows, channels, site.layer.Count("PatchDim")}),
                site.Vector("bias")},
               {{"strides", Integers{site.layer.Count("PatchStep")}}});
  return AsFrames(site, graph.Op("Transpose", {by_filter}, {{"perm", Integers{0, 2, 1}}}));
}

// A frame is an image of one channel, with a row for each block.
Value Pooling(const Site& site) {
  const Layer& layer = site.layer;
  const int width = layer.Count("PoolStride");
  const Value images =
      site.graph.Op("Reshape", {site.x, site.graph.List({-1, 1, layer.input_dim / width, width})});
  return AsFrames(site, site.graph.Op(layer.Is("MaxPoolingComponent") ? "MaxPool" : "AveragePool", {images},
                                      {{"kernel_shape", Integers{layer.Count("PoolSize"), 1}},
                                       {"strides", Integers{layer.Count("PoolStep"), 1}}}));
}

}  // namespace

Value ExportFrameLayer(const Site& site) {
  static const std::map<std::string_view, Value (*)(const Site&)> kForms = {
      {"AddShift", Shift},
      {"AffineTransform", Affine},
      {"AveragePoolingComponent", Pooling},
      {"BatchNorm", BatchNorm},
      {"BlockSoftmax", BlockSoftmax},
      {"ConvolutionalComponent", Convolution},
      {"Copy", CopyColumns},
      {"Dropout", Unchanged},
      {"HiddenSoftmax", Softmax},
      {"LayerNorm", LayerNorm},
      {"LengthNormComponent", LengthNorm},
      {"LinearTransform", Linear},
      {"Log", OperatorOfSameName},
      {"MaxPoolingComponent", Pooling},
      {"ParametricRelu", ParametricRelu},
      {"Rbm", Rbm},
      {"RbmSparse", Rbm},
      {"Relu", OperatorOfSameName},
      {"Rescale", Rescale},
      {"Sigmoid", OperatorOfSameName},
      {"Softmax", Softmax},
      {"SparseLinearity", Affine},
      {"Tanh", OperatorOfSameName}};
  const auto form = kForms.find(site.layer.type->name);
  if (form == kForms.end()) Fail("this type of component cannot be exported to ONNX");
  return form->second(site);
}

}  // namespace senone::onnx_export
