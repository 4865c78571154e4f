// A Network between matrices on the host, which keeps its gradients in place of applying them.
#pragma once

#include <map>
#include <span>
#include <utility>
#include <variant>

#include "nnet/network.h"
#include "support/guarded_matrix.h"
#include "support/reference.h"

namespace senone {

template <class T>
class NetworkRunner final : private GradientSink<T> {
 public:
  NetworkRunner(Device& device, std::span<const Layer> layers) : device_(device), network_(device, layers) {}

  HostMatrix Propagate(const Pass& pass, const HostMatrix& x) {
    x_.CopyFromHost(x);
    const MatrixView<const T> y = network_.Propagate(pass, x_.View()).values;
    device_.Join();
    return ToHost(device_, y);
  }

  // Those of the trained tensors, after a Propagate.
  reference::Tensors Gradients(const Pass& pass, const HostMatrix& dy) {
    dy_.CopyFromHost(dy);
    gradients_.clear();
    network_.Backpropagate(pass, dy_.View(), *this);
    device_.Join();
    reference::Tensors tensors;
    for (const auto& [parameter, gradient] : gradients_) {
      if (parameter->IsTrained()) tensors[{parameter->LayerIndex(), parameter->Name()}] = gradient.ToHost();
    }
    return tensors;
  }

  void Save(Model& model) const { network_.Save(model.layers); }

 private:
  void Product(const Parameter& weights, MatrixView<const T> dy, MatrixView<const T> x) override {
    Gemm(device_, Transposed(dy), AsIs(x), StoreFor(weights));
  }

  void ColumnSums(const Parameter& vector, const AnyTerms& terms) override {
    std::visit([&](const auto& typed) { ReduceEachColumn(device_, Reducer::kSum, typed, StoreFor(vector)); },
               terms);
  }

  Store<float> StoreFor(const Parameter& parameter) {
    const auto [place, is_new] =
        gradients_.try_emplace(&parameter, device_, parameter.Rows(), parameter.Cols());
    EXPECT_TRUE(is_new) << parameter.Name() << " would be updated twice";
    return {place->second.View()};
  }

  Device& device_;
  Network<T> network_;
  CuMatrix<T> x_{device_}, dy_{device_};
  std::map<const Parameter*, CuMatrix<float>> gradients_;
};

}  // namespace senone
