#pragma once

#include <functional>
#include <map>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>

#include "cumatrix/cu_math.h"
#include "model/model.h"

namespace senone {

class Parameter;

// What a model says about how one of its tensors is trained.
struct UpdateRule {
  float coefficient = 1;   // Multiplies the learning rate; 0 freezes the tensor.
  bool penalized = false;  // Whether L1 and L2 apply.
  float gradient_clip = 0;
  float max_norm = 0;
  std::function<void(const Parameter&)> constrain = {};  // If given, it follows every update, on the device.
  bool sparse = false;  // Whether the model keeps a mask of the values that stay 0.
};

// A tensor on the device: the float master, and a narrow copy if bfloat16 products read it.
class Parameter {
 public:
  Parameter(Device& device, int layer, std::string name, UpdateRule rule, bool with_narrow_copy)
      : device_(device),
        layer_(layer),
        name_(std::move(name)),
        rule_(std::move(rule)),
        with_narrow_copy_(with_narrow_copy),
        master_(device),
        narrow_(device) {}

  const UpdateRule& Rule() const { return rule_; }
  bool IsTrained() const { return rule_.coefficient != 0; }
  int LayerIndex() const { return layer_; }
  const std::string& Name() const { return name_; }

  MatrixView<float> Master() const { return master_.View(); }
  MatrixView<Bf16> Narrow() const { return narrow_.View(); }
  const float* Values() const { return Master().data; }  // Of a vector.

  template <class T>
  MatrixView<const T> As() const {
    if constexpr (std::is_same_v<T, float>) {
      return Master();
    } else {
      return Narrow();
    }
  }

  void Load(const HostMatrix& values) {
    master_.CopyFromHost(values);
    if (with_narrow_copy_) narrow_.Resize(Master().rows, Master().cols);
    RefreshNarrow();
  }
  void RefreshNarrow() const {
    if (with_narrow_copy_) Copy(device_, Master(), Narrow());
  }
  HostMatrix ToHost() const { return master_.ToHost(); }

 private:
  Device& device_;
  int layer_;
  std::string name_;
  UpdateRule rule_;
  bool with_narrow_copy_;
  CuMatrix<float> master_;
  CuMatrix<Bf16> narrow_;
};

// Matrices that training changes, other than parameters, by names that are the same in every run.
using NamedState = std::map<std::string, CuMatrix<float>*>;

inline std::string StateName(int layer, std::string_view name) {
  return std::to_string(layer + 1).append(".").append(name);
}

using AnyTerms = std::variant<Terms<float>, Terms<Bf16>, Terms<Bf16, float>>;

// Components say what a gradient is made of; whatever implements this decides where it lands. A call may
// change the parameter, so a component first passes its derivative down. Calls for frozen parameters are
// ignored.
template <class T>
class GradientSink {
 public:
  virtual ~GradientSink() = default;

  // The gradient is dy' x.
  virtual void Product(const Parameter& weights, MatrixView<const T> dy, MatrixView<const T> x) = 0;

  // The gradient is the sum of the terms in each column.
  virtual void ColumnSums(const Parameter& vector, const AnyTerms& terms) = 0;
};

}  // namespace senone
