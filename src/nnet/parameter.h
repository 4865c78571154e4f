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
  bool is_statistic =
      false;  // Then its component keeps it up to date, and ranks average it. It has no gradient.
};

// A tensor on the device: float32, in two halves if bfloat16 products read it.
class Parameter {
 public:
  Parameter(Device& device, int layer, std::string name, UpdateRule rule, bool in_halves)
      : device_(device),
        layer_(layer),
        name_(std::move(name)),
        rule_(std::move(rule)),
        in_halves_(in_halves),
        memory_(device),
        lower_memory_(device) {}

  const UpdateRule& Rule() const { return rule_; }
  bool IsTrained() const { return rule_.coefficient != 0; }
  int LayerIndex() const { return layer_; }
  const std::string& Name() const { return name_; }

  int Rows() const { return view_.whole.rows; }
  int Cols() const { return view_.whole.cols; }
  const WeightView& Master() const { return view_; }
  const float* Values() const { return view_.whole.data; }  // Of a vector.

  template <class T>
  MatrixView<const T> As() const {
    if constexpr (std::is_same_v<T, float>) {
      return view_.whole;
    } else {
      return view_.upper;
    }
  }

  void Load(const HostMatrix& values) {
    const int rows = values.rows, cols = values.cols;
    view_ = in_halves_ ? WeightView{{nullptr, rows, cols},
                                    memory_.Matrix<Bf16>(rows, cols),
                                    lower_memory_.Matrix<std::int16_t>(rows, cols)}
                       : WeightView{memory_.Matrix<float>(rows, cols)};
    // A CPU reads them where they are, and CopyWeights writes only to its second.
    const MatrixView<float> from =
        device_.IsGpu() ? UploadToScratch(device_, values)
                        : MatrixView<float>{const_cast<float*>(values.values.data()), rows, cols, cols};
    device_.Apply(rows, cols, CopyWeights{{from}, view_});
  }

  HostMatrix ToHost() const {
    return DownloadResult(device_, Rows(), Cols(),
                          [&](MatrixView<float> dense) { return CopyWeights{view_, {dense}}; });
  }

 private:
  Device& device_;
  int layer_;
  std::string name_;
  UpdateRule rule_;
  bool in_halves_;
  DeviceMemory memory_, lower_memory_;
  WeightView view_;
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
