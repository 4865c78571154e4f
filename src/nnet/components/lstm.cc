// The one LSTM. LstmProjected and BlstmProjected have peepholes and a projection; Lstm is the plain cell.
#include "base/log.h"
#include "nnet/components/recurrent_layer.h"

namespace senone {
namespace {

constexpr int kGates = LstmCell<float>::kGates;
constexpr std::array<const char*, 3> kPeepholeNames = {"peephole_i", "peephole_f", "peephole_o"};

template <class T>
class LstmUnit {
 public:
  using Cell = LstmCell<T>;

  LstmUnit(const Blueprint<T>& plan, int direction, int num_cells)
      : state_(plan, "carried_state", num_cells, direction == 1),
        zeros_(plan.device, 1, num_cells),
        cell_clip_(plan.layer.Setting("CellClip")),
        diff_clip_(plan.layer.Setting("DiffClip")),
        cell_diff_clip_(plan.layer.Setting("CellDiffClip")) {
    for (const char* name : kPeepholeNames) {
      if (!plan.layer.tensors.contains(name)) continue;
      peepholes_.push_back(&plan.Vector(DirectionPrefix(direction) + name, RecurrentBiasRule(plan.layer)));
    }
  }

  Cell MakeCell(const CellRows<T>& rows) const {
    const auto peephole = [&](int k) {
      return peepholes_.empty() ? zeros_.View().data : peepholes_[k]->Values();
    };
    return {rows,        state_.Rows(), peephole(0), peephole(1),
            peephole(2), cell_clip_,    diff_clip_,  cell_diff_clip_};
  }

  void Resize(BatchShape shape) { state_.Resize(shape); }
  void Start(const Pass& pass) { state_.Start(pass); }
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
};

template <class T>
using Lstm = RecurrentLayer<T, LstmUnit<T>>;

struct Preset {
  int directions;
  bool projected;  // And with peepholes.
  float forget_bias;
};

std::vector<TensorSpec> Tensors(const Layer& layer, Preset preset) {
  if (layer.output_dim % preset.directions != 0)
    Fail("its two directions cannot share {} outputs", layer.output_dim);
  const int outputs = layer.output_dim / preset.directions;
  const int cells = preset.projected ? static_cast<int>(layer.Setting("CellDim")) : outputs;
  const Initializer initial = Uniform(0, 2 * layer.Setting("ParamRange"));
  const Initializer initial_bias = [=](std::span<float> values, Random& random) {
    initial(values, random);
    for (float& forget : values.subspan(2 * static_cast<std::size_t>(cells), cells))
      forget += preset.forget_bias;
  };
  std::vector<TensorSpec> specs;
  for (int d = 0; d < preset.directions; ++d) {
    const std::string prefix = DirectionPrefix(d);
    specs.push_back({prefix + "w_x", kGates * cells, layer.input_dim, initial});
    specs.push_back({prefix + "w_r", kGates * cells, outputs, initial});
    specs.push_back({prefix + "bias", TensorSpec::kVector, kGates * cells, initial_bias});
    if (!preset.projected) continue;
    for (const char* name : kPeepholeNames)
      specs.push_back({prefix + name, TensorSpec::kVector, cells, initial});
    specs.push_back({prefix + "w_m", outputs, cells, initial});
  }
  return specs;
}

ComponentType TypeFor(const std::string& name, Preset preset) {
  const auto if_projected = [&](float limit) { return preset.projected ? limit : 0; };
  LayerType type{.name = name,
                 .in_kaldi = preset.projected,
                 .settings = {{"LearnRateCoef", 1},
                              {"BiasLearnRateCoef", 1},
                              {"CellClip", if_projected(50)},
                              {"DiffClip", if_projected(1)},
                              {"CellDiffClip", 0},
                              {"GradClip", if_projected(250)},
                              {"ParamRange", 0.1F, SettingSpec::kPrototypeOnly}},
                 .tensors = [=](const Layer& layer) { return Tensors(layer, preset); }};
  if (preset.projected) {
    type.aliases = {name + "Streams"};
    type.settings.insert(type.settings.begin(), {"CellDim", 0, SettingSpec::kStoredCount, 1, kLargestDim});
  }
  return {type, FactoriesOf<Lstm>(), preset.directions == 1 ? Context::kPast : Context::kFuture};
}

}  // namespace

std::vector<ComponentType> LstmTypes() {
  return {TypeFor("LstmProjected", {.directions = 1, .projected = true, .forget_bias = 0}),
          TypeFor("BlstmProjected", {.directions = 2, .projected = true, .forget_bias = 1}),
          TypeFor("Lstm", {.directions = 1, .projected = false, .forget_bias = 0})};
}

}  // namespace senone
