// The one LSTM. LstmProjected and BlstmProjected have peepholes and a projection; Lstm is the plain cell,
// unless its settings say otherwise.
#include "base/log.h"
#include "nnet/components/recurrent_layer.h"

namespace senone {
namespace {

constexpr int kGates = LstmCell<float>::kGates;
constexpr std::array<const char*, 3> kPeepholeNames = {"peephole_i", "peephole_f", "peephole_o"};

enum LstmDirection : std::uint8_t { kForward, kReverse, kBoth };

// What a layer is made of. For Kaldi's two types the name decides it.
struct LstmDesign {
  RecurrentLayout layout;
  bool peepholes = true, projected = true;
  LstmFunctions functions = {};
};

LstmDesign DesignOf(const Layer& layer) {
  if (!layer.Is("Lstm")) return {{.directions = layer.Is("BlstmProjected") ? 2 : 1}};
  const auto function = [&](const char* name) { return static_cast<Activation>(layer.Count(name)); };
  const int direction = layer.Count("Direction");
  return {{direction == kBoth ? 2 : 1, direction == kReverse, layer.Count("LastOutputOnly") != 0},
          layer.Count("Peepholes") != 0,
          layer.Count("CellDim") > 0,
          {function("InputActivation"), function("GateActivation"), function("OutputActivation")}};
}

template <class T>
class LstmUnit {
 public:
  using Cell = LstmCell<T>;

  static RecurrentLayout LayoutOf(const Layer& layer) { return DesignOf(layer).layout; }

  LstmUnit(const Blueprint<T>& plan, int direction, bool reversed, int num_cells)
      : state_(plan, "carried_state", num_cells, reversed),
        zeros_(plan.device, 1, num_cells),
        cell_clip_(plan.layer.Setting("CellClip")),
        diff_clip_(plan.layer.Setting("DiffClip")),
        cell_diff_clip_(plan.layer.Setting("CellDiffClip")),
        functions_(DesignOf(plan.layer).functions) {
    for (const char* name : kPeepholeNames) {
      if (!plan.layer.tensors.contains(name)) continue;
      peepholes_.push_back(&plan.Vector(DirectionPrefix(direction) + name, RecurrentBiasRule(plan.layer)));
    }
  }

  Cell MakeCell(const CellRows<T>& rows) const {
    const auto peephole = [&](int k) {
      return peepholes_.empty() ? zeros_.View().data : peepholes_[k]->Values();
    };
    return {rows,       state_.Rows(), peephole(0),     peephole(1), peephole(2),
            cell_clip_, diff_clip_,    cell_diff_clip_, functions_};
  }

  void Resize(BatchShape shape) { state_.Resize(shape); }
  void Start(const Pass& pass, MatrixView<const float> given) { state_.Start(pass, given); }
  void Finish(const Pass& pass) { state_.Finish(pass); }

  // The input and forget gates see the previous state, the output gate the new one.
  void Gradients(MatrixView<const T> d_gates, GradientSink<T>& sink) {
    const int cells = d_gates.cols / kGates;
    for (int k = 0; k < std::ssize(peepholes_); ++k) {
      sink.ColumnSums(*peepholes_[k], Terms<T, float>{d_gates.Cols((k + 1) * cells, cells),
                                                      k < 2 ? state_.PastRows() : state_.Rows()});
    }
  }

 private:
  History<float> state_;
  std::vector<const Parameter*> peepholes_;
  CuMatrix<float> zeros_;
  float cell_clip_, diff_clip_, cell_diff_clip_;
  LstmFunctions functions_;
};

template <class T>
using Lstm = RecurrentLayer<T, LstmUnit<T>>;

std::vector<TensorSpec> LstmTensors(const Layer& layer) {
  const LstmDesign design = DesignOf(layer);
  const int directions = design.layout.directions, outputs = layer.output_dim / directions;
  if (layer.output_dim % directions != 0)
    Fail("its two directions cannot share {} outputs", layer.output_dim);
  const int cells = design.projected ? layer.Count("CellDim") : outputs;
  const float forget_bias = layer.Is("BlstmProjected") ? 1 : 0;
  const Initializer initial = Uniform(0, 2 * layer.Setting("ParamRange"));
  const Initializer initial_bias = [=](std::span<float> values, Random& random) {
    initial(values, random);
    for (float& forget : values.subspan(2 * static_cast<std::size_t>(cells), cells)) forget += forget_bias;
  };
  std::vector<TensorSpec> specs;
  for (int d = 0; d < directions; ++d) {
    const std::string prefix = DirectionPrefix(d);
    specs.push_back({prefix + "w_x", kGates * cells, layer.input_dim, initial});
    specs.push_back({prefix + "w_r", kGates * cells, outputs, initial});
    specs.push_back({prefix + "bias", TensorSpec::kVector, kGates * cells, initial_bias});
    for (const char* name : kPeepholeNames) {
      if (design.peepholes) specs.push_back({prefix + name, TensorSpec::kVector, cells, initial});
    }
    if (design.projected) specs.push_back({prefix + "w_m", outputs, cells, initial});
  }
  return specs;
}

Timing LstmTiming(const Layer& layer) {
  const RecurrentLayout layout = DesignOf(layer).layout;
  return {.recurrent = true,
          .runs_backward = layout.reversed || layout.directions == 2,
          .one_output = layout.last_only};
}

// Those that only <Lstm> has. A plain cell's file has none of them.
std::vector<SettingSpec> DesignSettings() {
  const auto choice = [](std::string name, auto fallback, std::vector<std::string> words) {
    return SettingSpec{.name = std::move(name),
                       .fallback = static_cast<float>(fallback),
                       .use = SettingSpec::kStoredChoice,
                       .words = std::move(words)};
  };
  const std::vector<std::string> functions = {"linear", "sigmoid", "tanh", "relu"};  // As in Activation.
  const LstmFunctions usual;
  std::vector<SettingSpec> specs = {{"CellDim", 0, SettingSpec::kStoredCount, 0, kLargestDim},
                                    {"Peepholes", 0, SettingSpec::kStoredFlag},
                                    choice("Direction", kForward, {"forward", "reverse", "both"}),
                                    choice("InputActivation", usual.input, functions),
                                    choice("GateActivation", usual.gate, functions),
                                    choice("OutputActivation", usual.output, functions),
                                    {"LastOutputOnly", 0, SettingSpec::kStoredFlag}};
  for (SettingSpec& spec : specs) spec.written_at_fallback = false;
  return specs;
}

ComponentType LstmType(const std::string& name, bool in_kaldi) {
  const auto if_kaldi = [&](float limit) { return in_kaldi ? limit : 0; };
  ComponentType type{{.name = name,
                      .in_kaldi = in_kaldi,
                      .settings = in_kaldi ? std::vector{RequiredCount("CellDim")} : DesignSettings(),
                      .tensors = LstmTensors},
                     FactoriesOf<Lstm>()};
  type.settings.insert(type.settings.end(), {{"LearnRateCoef", 1},
                                             {"BiasLearnRateCoef", 1},
                                             {"CellClip", if_kaldi(50)},
                                             {"DiffClip", if_kaldi(1)},
                                             {"CellDiffClip", 0},
                                             {"GradClip", if_kaldi(250)},
                                             {"ParamRange", 0.1F, SettingSpec::kPrototypeOnly}});
  if (in_kaldi) type.aliases = {name + "Streams"};
  type.timing = LstmTiming;
  return type;
}

}  // namespace

std::vector<ComponentType> LstmTypes() {
  return {LstmType("LstmProjected", true), LstmType("BlstmProjected", true), LstmType("Lstm", false)};
}

}  // namespace senone
