// A layer's place in the graph. What goes from one layer to the next is [frames, streams, dim].
#pragma once

#include <string>

#include "model/model.h"
#include "model/onnx/graph.h"

namespace senone::onnx_export {

constexpr const char* kStreams = "streams";
constexpr const char* kIsLast = "is_last";  // The input that says whether a piece ends its utterance.

// The value of a setting that is one of several words.
inline const std::string& WordOf(const Layer& layer, std::string_view setting) {
  return layer.type->FindSetting(setting)->words.at(layer.Count(setting));
}

struct Site {
  Graph& graph;
  const Layer& layer;
  Value x;
  std::string number;  // From 1. "2.1.3" is the third component in network 1 of component 2.
  bool in_pieces;      // Whether the graph carries state from one call to the next.

  const HostMatrix& Tensor(const std::string& name) const { return layer.tensors.at(name); }
  Value Vector(const std::string& name) const { return graph.Vector(Tensor(name)); }

  // A scalar.
  Value NumFrames() const { return graph.Op("Gather", {graph.Op("Shape", {x}), graph.Index(0)}); }

  // The shape [frames, as many streams as x has, dim].
  Value ShapeFor(int frames, int dim) const {
    const Value streams = graph.Op("Shape", {x}, {{"start", 1}, {"end", 2}});
    return graph.Join({graph.List({frames}), streams, graph.List({dim})});
  }

  // An input that starts as zeros. Its value for the next call is an output, which SetNext gives.
  Value State(const std::string& role, const TensorType& type) const {
    const std::string name = "state" + number + "_" + role;
    graph.DeclareOutput("next_" + name, type);
    return graph.Input(name, type);
  }
  void SetNext(const Value& state, const Value& value) const { graph.SetOutput("next_" + state, value); }
};

}  // namespace senone::onnx_export
