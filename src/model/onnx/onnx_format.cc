#include "model/onnx/onnx_format.h"

#include <algorithm>
#include <span>

#include "base/log.h"
#include "model/onnx/frame_layers.h"
#include "model/onnx/recurrent.h"
#include "model/onnx/splice.h"

namespace senone::onnx_export {
namespace {

// The frames that Splices hold back.
int LookAhead(std::span<const Layer> layers) {
  const std::int64_t frames = TimingOf(layers).right;
  if (frames > kLargestDim) Fail("it looks more than {} frames ahead", kLargestDim);
  return static_cast<int>(frames);
}

Value ExportChain(Graph& graph, const Model& model, Value x, const std::string& outer_number, bool in_pieces);

// Every branch is held back as long as the slowest, so that they all give the same frames.
Value ExportParallel(const Site& site) {
  const std::vector<Model>& branches = site.layer.nested;
  Integers sizes;
  for (const Model& branch : branches) sizes.push_back(branch.InputDim());
  Values parts = site.graph.Split(site.x, sizes);
  for (std::size_t i = 0; i < branches.size(); ++i) {
    const std::string number = fmt::format("{}.{}", site.number, i + 1);
    const Value y = WithContext(DescribeNested(i), [&] {
      return ExportChain(site.graph, branches[i], parts[i], number + ".", site.in_pieces);
    });
    parts[i] = Delay({site.graph, site.layer, y, number, site.in_pieces}, branches[i].OutputDim(),
                     LookAhead({&site.layer, 1}) - LookAhead(branches[i].layers));
  }
  return site.graph.Join(parts);
}

// The input is held back as long as the nested network holds it.
Value ExportBypass(const Site& site) {
  const Value y = WithContext(DescribeNested(0), [&] {
    return ExportChain(site.graph, site.layer.nested[0], site.x, site.number + ".1.", site.in_pieces);
  });
  const Value x = Delay(site, site.layer.input_dim, LookAhead({&site.layer, 1}));
  return site.graph.Op("Add", {y, site.graph.Op("Mul", {x, site.graph.Float(site.layer.Setting("Scale"))})});
}

Value ExportLayer(const Site& site) {
  if (site.layer.Is("ParallelComponent")) return ExportParallel(site);
  if (site.layer.Is("Bypass")) return ExportBypass(site);
  if (site.layer.type->splices) return ExportSplice(site);
  return OwnTiming(site.layer).recurrent ? ExportRecurrent(site) : ExportFrameLayer(site);
}

Value ExportChain(Graph& graph, const Model& model, Value x, const std::string& outer_number,
                  bool in_pieces) {
  for (std::size_t i = 0; i < model.layers.size(); ++i) {
    const Layer& layer = model.layers[i];
    const Site site{graph, layer, x, outer_number + std::to_string(i + 1), in_pieces};
    x = WithContext(DescribeLayer(i, layer.type->name), [&] {
      if (OwnTiming(layer).one_output &&
          (!outer_number.empty() || !TimingOf(std::span(model.layers).subspan(i + 1)).IsFrameWise()))
        Fail(
            "with <LastOutputOnly> it can be neither nested nor below a component that looks at other "
            "frames");
      return ExportLayer(site);
    });
  }
  return x;
}

void ExportNetwork(Graph& graph, const Model& model) {
  const Timing timing = TimingOf(model.layers);
  const bool in_pieces = timing.recurrent && !timing.runs_backward;
  const bool waits = in_pieces && LookAhead(model.layers) > 0;
  const Value features = graph.Input("features", {{"frames", kStreams, model.InputDim()}});
  if (waits) graph.Input(kIsLast, {{}, Element::kBool});
  TensorType scores{{waits || timing.stride > 1 ? "ready_frames" : "frames", kStreams, model.OutputDim()}};
  if (timing.one_output) scores.dims[0] = 1;
  graph.DeclareOutput("scores", scores);
  graph.SetOutput("scores", ExportChain(graph, model, features, "", in_pieces));
}

}  // namespace
}  // namespace senone::onnx_export

std::string senone::EncodeOnnxModel(const Model& model) {
  return onnx_export::SerializeModel(
      [&](onnx_export::Graph& graph) { onnx_export::ExportNetwork(graph, model); });
}
