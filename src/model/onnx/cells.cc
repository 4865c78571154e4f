#include "model/onnx/cells.h"

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <vector>

namespace senone::onnx_export {
namespace {

// The operators of the gates, the cell's input and its output, in the order that ONNX's LSTM lists them.
std::vector<std::string> LstmOperators(const Layer& layer) {
  if (!layer.Is("Lstm")) return {"Sigmoid", "Tanh", "Tanh"};
  const std::map<std::string, std::string> operators = {
      {"linear", "Identity"}, {"sigmoid", "Sigmoid"}, {"tanh", "Tanh"}, {"relu", "Relu"}};
  return {operators.at(WordOf(layer, "GateActivation")), operators.at(WordOf(layer, "InputActivation")),
          operators.at(WordOf(layer, "OutputActivation"))};
}

class SweepExporter {
 public:
  SweepExporter(const Site& site, const Sweep& sweep) : site_(site), graph_(site.graph), sweep_(sweep) {}

  Values Simple(const Values& state) const {
    return Native("RNN", std::array{0}, {site_.layer.Is("CuRecurrent") ? "Sigmoid" : "Tanh"}, state);
  }

  // ONNX's LSTM has no projection, its clip is on the gates' inputs, and a runtime may lack a linear
  // function.
  Values Lstm(const Values& state) const {
    const std::vector<std::string> functions = LstmOperators(site_.layer);
    if (Has("w_m") || site_.layer.Setting("CellClip") > 0 || std::ranges::count(functions, "Identity") > 0)
      return Scanned(state);
    return Native("LSTM", std::array{1, 3, 2, 0}, functions, state);  // i, o, f, g from g, i, f, o.
  }

 private:
  bool Has(const std::string& name) const { return site_.layer.tensors.contains(sweep_.prefix + name); }
  const HostMatrix& Tensor(const std::string& name) const { return site_.Tensor(sweep_.prefix + name); }

  std::vector<float> Reordered(const std::string& name, std::span<const int> gate_order) const {
    const std::span<const float> stored = Tensor(name).values;
    const std::size_t size = stored.size() / gate_order.size();
    std::vector<float> values;
    for (const int gate : gate_order)
      std::ranges::copy(stored.subspan(gate * size, size), back_inserter(values));
    return values;
  }

  Values Native(const std::string& type, std::span<const int> gate_order,
                const std::vector<std::string>& functions, const Values& state) const {
    const int cells = Tensor("w_r").cols;
    const auto weights = [&](const std::string& name) {
      return graph_.Floats(Reordered(name, gate_order), {1, Tensor(name).rows, Tensor(name).cols});
    };
    std::vector<float> biases = Reordered("bias", gate_order);
    biases.resize(2 * biases.size());  // ONNX has a second one, for the recurrent product.
    Values inputs = {site_.x, weights("w_x"), weights("w_r"), graph_.Floats(biases, {1, std::ssize(biases)}),
                     /*lengths*/ ""};
    inputs.insert(inputs.end(), state.begin(), state.end());
    if (Has("peephole_i")) {
      std::vector<float> peepholes;
      for (const char* name : {"peephole_i", "peephole_o", "peephole_f"})
        std::ranges::copy(Tensor(name).values, back_inserter(peepholes));
      inputs.push_back(graph_.Floats(peepholes, {1, std::ssize(peepholes)}));
    }
    Values results = graph_.Node(type, inputs, 1 + state.size(),
                                 {{"hidden_size", cells},
                                  {"direction", sweep_.reversed ? "reverse" : "forward"},
                                  {"activations", functions}});
    results[0] = graph_.Op("Squeeze", {results[0], graph_.List({1})});  // The axis of directions.
    return results;
  }

  // Wx x + b is one product for all frames, outside the loop.
  Values Scanned(const Values& state) const {
    const Value from_input =
        graph_.Op("Add", {graph_.Product(Tensor("w_x"), site_.x), graph_.Vector(Tensor("bias"))});
    const Value first_axis = graph_.List({0});
    const Integers direction = {sweep_.reversed ? 1 : 0};
    const Values results = graph_.Node("Scan",
                                       {graph_.Op("Squeeze", {state[0], first_axis}),
                                        graph_.Op("Squeeze", {state[1], first_axis}), from_input},
                                       3,
                                       {{"num_scan_inputs", 1},
                                        {"scan_input_directions", direction},
                                        {"scan_output_directions", direction},
                                        {"body", [this](Graph& body) { LstmStep(body); }}});
    return {results[2], graph_.Op("Unsqueeze", {results[0], first_axis}),
            graph_.Op("Unsqueeze", {results[1], first_axis})};
  }

  // From y', c' and Wx x + b to y, c and y again, by the formulas of LstmCell.
  void LstmStep(Graph& body) const {
    const HostMatrix& w_r = Tensor("w_r");
    const int cells = w_r.rows / 4;
    const std::vector<std::string> functions = LstmOperators(site_.layer);
    const TensorType output_type{{kStreams, w_r.cols}}, cell_type{{kStreams, cells}};
    const Value y_past = body.Argument(output_type), c_past = body.Argument(cell_type),
                from_input = body.Argument({{kStreams, w_r.rows}});
    const Values a = body.Split(body.Op("Add", {body.Product(w_r, y_past), from_input}), Integers(4, cells));
    const auto gate = [&](Value sum, const std::string& peephole, const Value& cell) {
      if (Has(peephole)) sum = body.Op("Add", {sum, body.Op("Mul", {cell, body.Vector(Tensor(peephole))})});
      return body.Op(functions[0], {sum});
    };
    const Value g = body.Op(functions[1], {a[0]}), i = gate(a[1], "peephole_i", c_past),
                f = gate(a[2], "peephole_f", c_past);
    Value c = body.Op("Add", {body.Op("Mul", {g, i}), body.Op("Mul", {f, c_past})});
    if (const float limit = site_.layer.Setting("CellClip"); limit > 0)
      c = body.Op("Clip", {c, body.Float(-limit), body.Float(limit)});
    Value y = body.Op("Mul", {gate(a[3], "peephole_o", c), body.Op(functions[2], {c})});
    if (Has("w_m")) y = body.Product(Tensor("w_m"), y);
    body.Return(y, output_type);
    body.Return(c, cell_type);
    body.Return(y, output_type);
  }

  const Site& site_;
  Graph& graph_;
  const Sweep& sweep_;
};

}  // namespace

Values ExportSweep(const Site& site, const Sweep& sweep, const Values& state) {
  const SweepExporter exporter(site, sweep);
  return state.size() == 1 ? exporter.Simple(state) : exporter.Lstm(state);
}

}  // namespace senone::onnx_export
