#include "model/onnx/recurrent.h"

#include <array>
#include <vector>

#include "model/onnx/cells.h"

namespace senone::onnx_export {
namespace {

std::vector<Sweep> SweepsOf(const Layer& layer) {
  if (layer.tensors.contains("backward_w_r")) return {{"", false}, {"backward_", true}};
  return {{"", layer.Is("Lstm") && WordOf(layer, "Direction") == "reverse"}};
}

// Those of the output and, for an LSTM's four gates, of the cells.
std::vector<int> StateDims(const Layer& layer) {
  const HostMatrix& w_r = layer.tensors.at("w_r");
  if (layer.Is("CuRecurrent") || layer.Is("RecurrentComponent")) return {w_r.cols};
  return {w_r.cols, w_r.rows / 4};
}

Value Zeros(const Site& site, int frames, int dim) {
  return site.graph.Op("ConstantOfShape", {site.ShapeFor(frames, dim)});
}

Values SweepFromZeros(const Site& site, const Sweep& sweep) {
  Values state;
  for (const int dim : StateDims(site.layer)) state.push_back(Zeros(site, 1, dim));
  return ExportSweep(site, sweep, state);
}

// A piece may bring no frames, or a Splice below may hold them all back. Then the state must stay as it is,
// which ONNX's recurrent operators do not promise.
Values SweepFromLastPiece(const Site& site, const Sweep& sweep) {
  constexpr std::array kRoles{"output", "cells"};
  std::vector<TensorType> types = {{{"", kStreams, site.layer.output_dim}}};
  Values state;
  for (const int dim : StateDims(site.layer)) {
    types.push_back({{1, kStreams, dim}});
    state.push_back(site.State(kRoles.at(state.size()), types.back()));
  }
  const auto branch = [&](bool has_frames) -> GraphBuilder {
    return [&, has_frames](Graph& graph) {
      const Site inside{graph, site.layer, site.x, site.number, site.in_pieces};
      Values results = has_frames ? ExportSweep(inside, sweep, state) : state;
      if (!has_frames) results.insert(results.begin(), Zeros(inside, 0, site.layer.output_dim));
      for (std::size_t i = 0; i < results.size(); ++i) graph.Return(results[i], types[i]);
    };
  };
  Values results =
      site.graph.Node("If", {site.graph.Op("Greater", {site.NumFrames(), site.graph.Index(0)})}, types.size(),
                      {{"then_branch", branch(true)}, {"else_branch", branch(false)}});
  for (std::size_t i = 0; i < state.size(); ++i) site.SetNext(state[i], results[i + 1]);
  return results;
}

}  // namespace

Value ExportRecurrent(const Site& site) {
  Values outputs;
  for (const Sweep& sweep : SweepsOf(site.layer)) {
    const Values results = site.in_pieces ? SweepFromLastPiece(site, sweep) : SweepFromZeros(site, sweep);
    outputs.push_back(results[OwnTiming(site.layer).one_output ? 1 : 0]);
  }
  return site.graph.Join(outputs);
}

}  // namespace senone::onnx_export
