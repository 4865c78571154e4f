// Builds an ONNX graph node by node. Only graph.cc sees the ONNX library.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/host_matrix.h"

namespace onnx {
class GraphProto;
}

namespace senone::onnx_export {

class Graph;

using Value = std::string;  // A tensor's name. An empty one stands for an optional input that is left out.
using Values = std::vector<Value>;
using Integers = std::vector<std::int64_t>;
using GraphBuilder = std::function<void(Graph&)>;

struct Attribute {
  std::string name;
  std::variant<int, float, std::string, Integers, std::vector<std::string>, GraphBuilder> value;
};
using Attributes = std::vector<Attribute>;

enum class Element : std::uint8_t { kFloat, kInt64, kBool };

struct TensorType {
  std::vector<std::variant<int, std::string>> dims;  // A name, which may be empty, makes an axis dynamic.
  Element element = Element::kFloat;
};

class Graph {
 public:
  // A graph shares `names_made` with those nested in it, which see its values.
  Graph(onnx::GraphProto& proto, int& names_made) : proto_(proto), names_made_(names_made) {}

  Value Input(const std::string& name, const TensorType& type);
  void DeclareOutput(const std::string& name, const TensorType& type);
  void SetOutput(const std::string& name, const Value& value);

  // The inputs and outputs of a nested graph, which go by their order.
  Value Argument(const TensorType& type) { return Input(NewName("argument"), type); }
  void Return(const Value& value, const TensorType& type);

  Value Floats(std::span<const float> values, const Integers& shape);
  Value Float(float value) { return Floats({&value, 1}, {}); }
  Value Vector(const HostMatrix& row) { return Floats(row.values, {row.cols}); }
  Value Indices(const Integers& values, const Integers& shape);
  Value Index(std::int64_t value) { return Indices({value}, {}); }
  Value List(const Integers& values) { return Indices(values, {std::ssize(values)}); }

  Values Node(const std::string& type, const Values& inputs, std::size_t num_outputs,
              const Attributes& attributes = {});
  Value Op(const std::string& type, const Values& inputs, const Attributes& attributes = {}) {
    return Node(type, inputs, 1, attributes).front();
  }

  // W x, along the last axis of x.
  Value Product(const HostMatrix& weights, const Value& x);

  // Runs of the last axis with these sizes, and the reverse.
  Values Split(const Value& x, const Integers& sizes);
  Value Join(const Values& parts);

 private:
  std::string NewName(const std::string& stem);

  onnx::GraphProto& proto_;
  int& names_made_;
};

// The bytes of a model file with that graph.
std::string SerializeModel(const GraphBuilder& build);

}  // namespace senone::onnx_export
