#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <type_traits>

#include "cumatrix/cu_math.h"
#include "model/model.h"
#include "nnet/parameter.h"

namespace senone {

// What a recurrent layer's streams start from, in place of zeros or of what they carried. Each matrix has a
// row for each stream, and may be absent.
struct InitialState {
  MatrixView<const float> output, cells;
  MatrixView<float> d_output, d_cells;  // The backward pass writes their gradients here.
};

// What is the same for every component while one batch goes through the network.
struct Pass {
  BatchShape shape;
  const StepValues* step;  // On the device.
  bool training;
  bool schedules_dropout = false;  // Then a Dropout whose own rate is 0 may have work to do.
  // Set if the batch is one frame of a stream: how many steps back a recurrent layer unrolls its error.
  std::optional<int> online_bptt = {};
  std::map<int, InitialState> initial_states = {};  // By the index of a layer that runs forward in time.
  // So many last steps come again in the next batch, so state is carried from before them.
  int look_ahead = 0;
};

// What a Bypass adds to a result: scale * values. It may be absent.
template <class T>
struct Addend {
  MatrixView<const T> values = {};
  float scale = 1;
};

template <class T>
struct Backward {
  MatrixView<const T> x, y, dy;
  bool needs_dx;
  Addend<T> addend = {};  // For dx. Only a type that absorbs it is given one.
};

// A layer at work, storing its activations as T. It owns the matrices that it returns, which stay as they are
// until its next call; one with nothing to do returns its argument.
template <class T>
class Component {
 public:
  using View = MatrixView<const T>;

  virtual ~Component() = default;

  // Called for every component before any is propagated, to set aside work that does not depend on the input.
  virtual void Anticipate(const Pass& /*pass*/) {}

  virtual View Propagate(const Pass& pass, View x) = 0;
  virtual View Backpropagate(const Pass& pass, const Backward<T>& b, GradientSink<T>& sink) = 0;

  // Called in place of Propagate, and only if its type absorbs the addend.
  virtual View PropagateAndAdd(const Pass& /*pass*/, View /*x*/, Addend<T> /*addend*/) {
    throw std::logic_error("an addend was planned for a component that takes none");
  }
};

// A Dropout layer's work, wherever it is done. The default stands for none.
struct DropoutRule {
  std::optional<float> rate = {};
  std::uint32_t key = 0;

  static DropoutRule Of(const Layer& layer, int index) {
    return {layer.Setting("DropoutRate"), static_cast<std::uint32_t>(index)};
  }

  DropMask MaskFor(const Pass& pass) const {
    return rate && pass.training && (*rate > 0 || pass.schedules_dropout) ? DropMask{*rate, pass.step, key}
                                                                          : DropMask{};
  }
};

// The neighbours' work that a type of component can do in its own passes over memory.
struct Absorbs {
  bool activations = false;      // The one after it, and the slope of the one before it.
  bool relu_slope = false;       // Only the slope of a Relu before it.
  bool dropout = false;          // A Dropout after it.
  bool addend_forward = false;   // A Bypass's addition, if it is last in one.
  bool addend_backward = false;  // The same, if it is first in one.
};

// The network's plan for one component, so that none has to inspect its neighbours.
struct Fusion {
  // For a component that absorbs activations: it applies the one after it, and the slope of the one before
  // it.
  Activation before = Activation::kIdentity;
  Activation after = Activation::kIdentity;
  DropoutRule dropout = {};
  // For an activation or a Dropout: which of its two passes a neighbour does. It is not called for those.
  bool forward_absorbed = false;
  bool backward_absorbed = false;
};

using LayerSet = std::set<const Layer*>;

// The parameters of networks that only run forward, by layer and name. All networks that are built from the
// same layers with one of these read the same memory, which the first one's device holds.
struct SharedParameters : std::map<std::pair<const Layer*, std::string>, Parameter> {};

// What is the same for all components of a network, nested ones included.
struct NetworkPlan {
  std::map<const Layer*, int> indices;  // As AllLayers orders them.
  LayerSet left_out;                    // Each is the last of its own network.
  SharedParameters* shared = nullptr;   // If set, the network has no parameters of its own.
};

// All that a component is built from.
template <class T>
struct Blueprint {
  Device& device;
  const Layer& layer;
  int index;  // Of the layer among all of its model's.
  Fusion fusion;
  std::deque<Parameter>& parameters;
  NamedState& carried;  // A component lists here what it carries from one batch to the next.
  const NetworkPlan& network;

  // The layer's tensor of that name, as an operand of products.
  const Parameter& Weights(const std::string& name, const UpdateRule& rule) const {
    return Add(name, rule, std::is_same_v<T, Bf16>);
  }
  const Parameter& Vector(const std::string& name, const UpdateRule& rule) const {
    return Add(name, rule, false);
  }

 private:
  const Parameter& Add(const std::string& name, const UpdateRule& rule, bool narrow) const {
    if (network.shared != nullptr) {
      const auto [entry, is_new] =
          network.shared->try_emplace({&layer, name}, device, index, name, rule, narrow);
      if (is_new) entry->second.Load(layer.tensors.at(name));
      return entry->second;
    }
    parameters.emplace_back(device, index, name, rule, narrow).Load(layer.tensors.at(name));
    return parameters.back();
  }
};

template <class T>
using ComponentFactory = std::unique_ptr<Component<T>> (*)(const Blueprint<T>&);
using ComponentFactories = std::tuple<ComponentFactory<float>, ComponentFactory<Bf16>>;

template <template <class> class Class>
ComponentFactories FactoriesOf() {
  const auto make = []<class T>(const Blueprint<T>& blueprint) -> std::unique_ptr<Component<T>> {
    return std::make_unique<Class<T>>(blueprint);
  };
  return {make, make};
}

// A kind of component: how it is stored, how it is built, and what the planner may assume of it.
// Each is defined in one file under components/, and listed in registry.cc.
struct ComponentType : LayerType {
  ComponentFactories factories;
  Absorbs absorbs = {};
  Activation activation = Activation::kIdentity;           // Set if it is nothing but that function.
  Activation unrolled_activation = Activation::kIdentity;  // Set if it is the recurrence of an Unroller.
  void (*after_training)(Layer&) = nullptr;  // Is given the layer whenever trained values are saved into it.
};

inline const ComponentType& TypeOf(const Layer& layer) {
  return static_cast<const ComponentType&>(*layer.type);
}

// For LayerType::tensors: fails unless the layer has as many outputs as inputs. Such a layer has no tensors
// yet.
std::vector<TensorSpec> RequireEqualDims(const Layer& layer);

}  // namespace senone
