#include "model/onnx/onnx_format.h"

#include <algorithm>
#include <span>

#include "base/log.h"
#include "model/onnx/frame_layers.h"
#include "model/onnx/recurrent.h"
#include "model/onnx/splice.h"

namespace senone::onnx_export {
namespace {

bool AnyAtAnyDepth(std::span<const Layer> layers, bool (*holds)(const Layer&)) {
  return std::ranges::any_of(AllLayers(layers), [=](const Layer* layer) { return holds(*layer); });
}

// The frames that Splices hold back, along the path on which they are most.
int LookAhead(std::span<const Layer> layers) {
  int frames = 0;
  for (const Layer& layer : layers) {
    int own = layer.Is("Splice") ? LookAheadOfSplice(layer) : 0;
    for (const Model& network : layer.nested) own = std::max(own, LookAhead(network.layers));
    frames += own;
    if (frames > kLargestDim) Fail("it looks more than {} frames ahead", kLargestDim);
  }
  return frames;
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

Value ExportLayer(const Site& site) {
  if (site.layer.Is("ParallelComponent")) return ExportParallel(site);
  if (site.layer.Is("Splice")) return ExportSplice(site);
  return HasRecurrence(site.layer) ? ExportRecurrent(site) : ExportFrameLayer(site);
}

Value ExportChain(Graph& graph, const Model& model, Value x, const std::string& outer_number,
                  bool in_pieces) {
  const auto sees_other_frames = [](const Layer& layer) {
    return layer.Is("Splice") || HasRecurrence(layer);
  };
  for (std::size_t i = 0; i < model.layers.size(); ++i) {
    const Layer& layer = model.layers[i];
    const Site site{graph, layer, x, outer_number + std::to_string(i + 1), in_pieces};
    x = WithContext(DescribeLayer(i, layer.type->name), [&] {
      if (GivesOneOutput(layer) &&
          (!outer_number.empty() || AnyAtAnyDepth(std::span(model.layers).subspan(i + 1), sees_other_frames)))
        Fail(
            "with <LastOutputOnly> it can be neither nested nor below a component that looks at other "
            "frames");
      return ExportLayer(site);
    });
  }
  return x;
}

void ExportNetwork(Graph& graph, const Model& model) {
  const bool in_pieces =
      AnyAtAnyDepth(model.layers, HasRecurrence) && !AnyAtAnyDepth(model.layers, SweepsBackward);
  const bool waits = in_pieces && LookAhead(model.layers) > 0;
  const Value features = graph.Input("features", {{"frames", kStreams, model.InputDim()}});
  if (waits) graph.Input(kIsLast, {{}, Element::kBool});
  TensorType scores{{waits ? "ready_frames" : "frames", kStreams, model.OutputDim()}};
  if (AnyAtAnyDepth(model.layers, GivesOneOutput)) scores.dims[0] = 1;
  graph.DeclareOutput("scores", scores);
  graph.SetOutput("scores", ExportChain(graph, model, features, "", in_pieces));
}

}  // namespace
}  // namespace senone::onnx_export

std::string senone::EncodeOnnxModel(const Model& model) {
  return onnx_export::SerializeModel(
      [&](onnx_export::Graph& graph) { onnx_export::ExportNetwork(graph, model); });
}
