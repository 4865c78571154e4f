#include "model/onnx/graph.h"

#include <onnx/onnx_pb.h>

#include <array>
#include <bit>
#include <limits>

#include "base/log.h"

namespace senone::onnx_export {
namespace {

// The first operator set with LayerNormalization, and the file version that came with it.
constexpr int kOperatorSet = 17, kIrVersion = 8;

onnx::TensorProto::DataType DataTypeOf(Element element) {
  constexpr std::array kTypes{onnx::TensorProto::FLOAT, onnx::TensorProto::INT64, onnx::TensorProto::BOOL};
  return kTypes.at(static_cast<int>(element));
}

void Describe(const std::string& name, const TensorType& type, onnx::ValueInfoProto& info) {
  info.set_name(name);
  auto& tensor = *info.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(DataTypeOf(type.element));
  auto& shape = *tensor.mutable_shape();
  for (const auto& dim : type.dims) {
    auto& axis = *shape.add_dim();
    if (const int* size = std::get_if<int>(&dim)) {
      axis.set_dim_value(*size);
    } else if (const auto& symbol = std::get<std::string>(dim); !symbol.empty()) {
      axis.set_dim_param(symbol);
    }
  }
}

Value AddConstant(onnx::GraphProto& graph, const std::string& name, Element element, const Integers& shape,
                  std::span<const std::byte> bytes) {
  static_assert(std::endian::native == std::endian::little, "ONNX's raw data is little-endian");
  onnx::TensorProto& tensor = *graph.add_initializer();
  tensor.set_name(name);
  tensor.set_data_type(DataTypeOf(element));
  for (const std::int64_t size : shape) tensor.add_dims(size);
  tensor.mutable_raw_data()->assign(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return name;
}

struct AttributeWriter {
  onnx::AttributeProto& proto;
  int& names_made;

  void operator()(int value) const {
    proto.set_type(onnx::AttributeProto::INT);
    proto.set_i(value);
  }
  void operator()(float value) const {
    proto.set_type(onnx::AttributeProto::FLOAT);
    proto.set_f(value);
  }
  void operator()(const std::string& value) const {
    proto.set_type(onnx::AttributeProto::STRING);
    proto.set_s(value);
  }
  void operator()(const Integers& values) const {
    proto.set_type(onnx::AttributeProto::INTS);
    for (const std::int64_t value : values) proto.add_ints(value);
  }
  void operator()(const std::vector<std::string>& values) const {
    proto.set_type(onnx::AttributeProto::STRINGS);
    for (const std::string& value : values) proto.add_strings(value);
  }
  void operator()(const GraphBuilder& build) const {
    proto.set_type(onnx::AttributeProto::GRAPH);
    proto.mutable_g()->set_name(proto.name());
    Graph nested(*proto.mutable_g(), names_made);
    build(nested);
  }
};

}  // namespace

std::string Graph::NewName(const std::string& stem) { return fmt::format("{}_{}", stem, ++names_made_); }

Value Graph::Input(const std::string& name, const TensorType& type) {
  Describe(name, type, *proto_.add_input());
  return name;
}

void Graph::DeclareOutput(const std::string& name, const TensorType& type) {
  Describe(name, type, *proto_.add_output());
}

void Graph::SetOutput(const std::string& name, const Value& value) {
  Op("Identity", {value});
  proto_.mutable_node()->rbegin()->set_output(0, name);
}

void Graph::Return(const Value& value, const TensorType& type) {
  DeclareOutput(Op("Identity", {value}), type);  // A result cannot be an outer value, or another result.
}

Value Graph::Floats(std::span<const float> values, const Integers& shape) {
  return AddConstant(proto_, NewName("weights"), Element::kFloat, shape, std::as_bytes(values));
}

Value Graph::Indices(const Integers& values, const Integers& shape) {
  return AddConstant(proto_, NewName("indices"), Element::kInt64, shape, std::as_bytes(std::span(values)));
}

Values Graph::Node(const std::string& type, const Values& inputs, std::size_t num_outputs,
                   const Attributes& attributes) {
  onnx::NodeProto& node = *proto_.add_node();
  node.set_op_type(type);
  node.set_name(NewName(type));
  for (const Value& input : inputs) node.add_input(input);
  for (std::size_t i = 0; i < num_outputs; ++i) node.add_output(fmt::format("{}:{}", node.name(), i));
  for (const auto& [name, value] : attributes) {
    onnx::AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(name);
    std::visit(AttributeWriter{attribute, names_made_}, value);
  }
  return {node.output().begin(), node.output().end()};
}

// The weights are stored transposed, since quantisers look for a MatMul whose second input is a constant.
Value Graph::Product(const HostMatrix& weights, const Value& x) {
  HostMatrix transposed = HostMatrix::Zeros(weights.cols, weights.rows);
  for (int r = 0; r < weights.rows; ++r) {
    for (int c = 0; c < weights.cols; ++c) transposed(c, r) = weights(r, c);
  }
  return Op("MatMul", {x, Floats(transposed.values, {transposed.rows, transposed.cols})});
}

Values Graph::Split(const Value& x, const Integers& sizes) {
  return Node("Split", {x, List(sizes)}, sizes.size(), {{"axis", -1}});
}

Value Graph::Join(const Values& parts) {
  if (parts.size() == 1) return parts.front();
  return Op("Concat", parts, {{"axis", -1}});
}

std::string SerializeModel(const GraphBuilder& build) {
  onnx::ModelProto model;
  model.set_ir_version(kIrVersion);
  model.add_opset_import()->set_version(kOperatorSet);
  model.set_producer_name("Senone");
  model.set_producer_version(std::string(Version()));
  model.mutable_graph()->set_name("network");
  int names_made = 0;
  Graph graph(*model.mutable_graph(), names_made);
  build(graph);
  constexpr std::size_t kMostBytes = std::numeric_limits<int>::max();
  if (const std::size_t bytes = model.ByteSizeLong(); bytes > kMostBytes)
    Fail("it would take {} bytes, but protobuf limits an ONNX file to {} (2 GB)", bytes, kMostBytes);
  return model.SerializeAsString();
}

}  // namespace senone::onnx_export
