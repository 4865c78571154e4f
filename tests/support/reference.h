// What the engine should compute, as plain float64 loops that share no arithmetic with it.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "cumatrix/batch.h"
#include "model/model.h"
#include "support/matrices.h"

namespace senone::reference {

double Clip(double x, double limit);
double Activate(Activation f, double x);
double Slope(Activation f, double y);  // From the output.
Matrix64 Softmax(const Matrix64& x);
Matrix64 BlockSoftmax(const Matrix64& x, std::span<const int> sizes);

// Kaldi's update of one weight. `rate` includes the tensor's coefficient.
struct SgdRule {
  double rate, frames, momentum = 0, clip = 0, l1 = 0, l2 = 0;

  void Update(double gradient, double& weight, double& velocity) const;
};

// Of one frame of weight 1: row `r` of the outputs y.
double CrossEntropy(const Matrix64& y, int r, std::span<const Target> targets);
double SquaredError(const Matrix64& y, int r, std::span<const Target> targets);

// The derivative of `loss` with respect to each element of x, which it reads, by central differences.
Matrix64 FiniteDifferences(Matrix64& x, const std::function<double()>& loss);

// Tensors, or their gradients, by the layer's index and the name.
using Tensors = std::map<std::pair<int, std::string>, Matrix64>;

// Every value of one direction of an LSTM, with a row for each frame.
struct LstmTrace {
  Matrix64 g, i, f, o, c, m, r;
};

// Takes one utterance at a time, from zero state, with dropout off and a BatchNorm's stored statistics.
struct Network {
  explicit Network(std::span<const Layer> all_layers);

  Matrix64 Forward(Matrix64 x) const;
  Matrix64 Forward(int layer, const Matrix64& x) const;
  Matrix64 Forward(std::span<const Layer> chain, Matrix64 x) const;
  Matrix64 ByColumns(int layer, const Matrix64& x) const;
  Matrix64 WithNested(const Layer& layer, const Matrix64& x) const;
  Matrix64 Recurrent(int layer, Activation f, const Matrix64& x) const;
  Matrix64 WholeLstm(int layer, const Matrix64& x) const;
  LstmTrace Lstm(int layer, const std::string& prefix, const Matrix64& x, const Matrix64& first_output = {},
                 const Matrix64& first_cells = {}) const;

  // For each tensor. `loss` calls Forward.
  Tensors Gradients(const std::function<double()>& loss);

  std::span<const Layer> layers;
  std::vector<const Layer*> all;  // A layer's index is its place here.
  Tensors tensors;
};

}  // namespace senone::reference
