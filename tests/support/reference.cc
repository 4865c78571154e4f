#include "support/reference.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace senone::reference {
namespace {

double Standardized(const Matrix64& x, int r, int c) {
  double mean = 0, variance = 0;
  for (int i = 0; i < x.cols; ++i) mean += x(r, i) / x.cols;
  for (int i = 0; i < x.cols; ++i) variance += std::pow(x(r, i) - mean, 2) / x.cols;
  return (x(r, c) - mean) / std::sqrt(variance + 1e-5);
}

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// Row i of a times row j of b. A row before the first is zero.
double Dot(const Matrix64& a, int i, const Matrix64& b, int j) {
  double sum = 0;
  for (int k = 0; j >= 0 && k < a.cols; ++k) sum += a(i, k) * b(j, k);
  return sum;
}

Matrix64 Reversed(const Matrix64& x) {
  return Tabulate64(x.rows, x.cols, [&](int t, int c) { return x(x.rows - 1 - t, c); });
}

}  // namespace

double Clip(double x, double limit) { return limit > 0 ? std::clamp(x, -limit, limit) : x; }

double Activate(Activation f, double x) {
  if (f == Activation::kSigmoid) return Sigmoid(x);
  if (f == Activation::kTanh) return std::tanh(x);
  return f == Activation::kRelu ? std::max(x, 0.0) : x;
}

double Slope(Activation f, double y) {
  if (f == Activation::kSigmoid) return y * (1 - y);
  if (f == Activation::kTanh) return 1 - y * y;
  return f == Activation::kRelu && y <= 0 ? 0 : 1;
}

Matrix64 Softmax(const Matrix64& x) {
  Matrix64 y(x.rows, x.cols);
  for (int r = 0; r < x.rows; ++r) {
    double largest = x(r, 0), sum = 0;
    for (int c = 0; c < x.cols; ++c) largest = std::max(largest, x(r, c));
    for (int c = 0; c < x.cols; ++c) sum += y(r, c) = std::exp(x(r, c) - largest);
    for (int c = 0; c < x.cols; ++c) y(r, c) /= sum;
  }
  return y;
}

void SgdRule::Update(double gradient, double& weight, double& velocity) const {
  velocity = Clip(momentum * velocity + gradient, clip);
  weight *= 1 - rate * l2 * frames;
  if (l1 > 0 && weight != 0) {
    const double shrink = std::copysign(rate * l1 * frames, weight);
    if ((weight - rate * velocity - shrink > 0) != (weight > 0)) {
      weight = velocity = 0;
    } else {
      weight -= shrink;
    }
  }
  weight -= rate * velocity;
}

double CrossEntropy(const Matrix64& y, int r, std::span<const Target> targets) {
  double loss = 0;
  for (const Target& target : targets) loss -= target.mass * std::log(y(r, target.id) + 1e-20);
  return loss;
}

double SquaredError(const Matrix64& y, int r, std::span<const Target> targets) {
  std::vector<double> wanted(y.cols);
  for (const Target& target : targets) wanted[target.id] = target.mass;
  double loss = 0;
  for (int c = 0; c < y.cols; ++c) loss += (y(r, c) - wanted[c]) * (y(r, c) - wanted[c]) / 2;
  return loss;
}

Matrix64 FiniteDifferences(Matrix64& x, const std::function<double()>& loss) {
  constexpr double kStep = 1e-6;
  return Tabulate64(x.rows, x.cols, [&](int r, int c) {
    const double middle = x(r, c);
    x(r, c) = middle + kStep;
    const double above = loss();
    x(r, c) = middle - kStep;
    const double below = loss();
    x(r, c) = middle;
    return (above - below) / (2 * kStep);
  });
}

Network::Network(std::span<const Layer> all_layers) : layers(all_layers) {
  for (int i = 0; i < std::ssize(layers); ++i) {
    for (const auto& [name, values] : layers[i].tensors) tensors[{i, name}] = values;
  }
}

Matrix64 Network::Forward(Matrix64 x) const {
  for (int i = 0; i < std::ssize(layers); ++i) x = Forward(i, x);
  return x;
}

Matrix64 Network::Forward(int layer, const Matrix64& x) const {
  const std::string& type = layers[layer].type->name;
  const int outputs = layers[layer].output_dim;
  const auto tensor = [&](const char* name) -> const Matrix64& { return tensors.at({layer, name}); };
  const auto each = [&](const Formula& formula) { return Tabulate64(x.rows, outputs, formula); };

  if (type == "LinearTransform") return each([&](int t, int c) { return Dot(tensor("linearity"), c, x, t); });
  if (type == "AffineTransform")
    return each([&](int t, int c) { return Dot(tensor("linearity"), c, x, t) + tensor("bias")(0, c); });
  if (type == "Sigmoid") return each([&](int t, int c) { return Sigmoid(x(t, c)); });
  if (type == "Tanh") return each([&](int t, int c) { return std::tanh(x(t, c)); });
  if (type == "Relu") return each([&](int t, int c) { return std::max(x(t, c), 0.0); });
  if (type == "ParametricRelu")
    return each([&](int t, int c) { return x(t, c) * tensor(x(t, c) >= 0 ? "alpha" : "beta")(0, c); });
  if (type == "Softmax" || type == "HiddenSoftmax") return Softmax(x);
  if (type == "Dropout") return x;
  if (type == "AddShift") return each([&](int t, int c) { return x(t, c) + tensor("shift")(0, c); });
  if (type == "Rescale") return each([&](int t, int c) { return x(t, c) * tensor("scale")(0, c); });
  if (type == "LayerNorm")
    return each(
        [&](int t, int c) { return Standardized(x, t, c) * tensor("gain")(0, c) + tensor("bias")(0, c); });
  if (type == "Splice") {
    const std::vector<int>& offsets = layers[layer].indices;
    return each(
        [&](int t, int c) { return x(std::clamp(t + offsets[c / x.cols], 0, x.rows - 1), c % x.cols); });
  }
  if (type == "CuRecurrent") return Recurrent(layer, Activation::kSigmoid, x);
  if (type == "RecurrentComponent") return Recurrent(layer, Activation::kTanh, x);
  if (type == "Lstm" || type == "LstmProjected") return Lstm(layer, "", x).r;
  if (type == "BlstmProjected") {
    const Matrix64 forward = Lstm(layer, "", x).r,
                   backward = Reversed(Lstm(layer, "backward_", Reversed(x)).r);
    return each([&](int t, int c) { return (c < forward.cols ? forward : backward)(t, c % forward.cols); });
  }
  throw std::logic_error("<" + type + "> has no reference");
}

Matrix64 Network::Recurrent(int layer, Activation f, const Matrix64& x) const {
  const Matrix64 &w_x = tensors.at({layer, "w_x"}), &w_r = tensors.at({layer, "w_r"}),
                 &b = tensors.at({layer, "bias"});
  Matrix64 y(x.rows, w_x.rows);
  for (int t = 0; t < y.rows; ++t) {
    for (int c = 0; c < y.cols; ++c)
      y(t, c) = reference::Activate(f, Dot(w_x, c, x, t) + Dot(w_r, c, y, t - 1) + b(0, c));
  }
  return y;
}

LstmTrace Network::Lstm(int layer, const std::string& prefix, const Matrix64& x) const {
  const bool plain = layers[layer].Is("Lstm");
  const auto tensor = [&](const char* name) -> const Matrix64& { return tensors.at({layer, prefix + name}); };
  const Matrix64 &w_x = tensor("w_x"), &w_r = tensor("w_r"), &b = tensor("bias");
  const int cells = w_x.rows / 4;
  const auto peephole = [&](const char* name) { return plain ? Matrix64(1, cells) : tensor(name); };
  const Matrix64 p_i = peephole("peephole_i"), p_f = peephole("peephole_f"), p_o = peephole("peephole_o");
  const double cell_clip = layers[layer].Setting("CellClip");

  const Matrix64 zeros(x.rows, cells);
  LstmTrace s{zeros, zeros, zeros, zeros, zeros, zeros, Matrix64(x.rows, w_r.cols)};
  for (int t = 0; t < x.rows; ++t) {
    for (int c = 0; c < cells; ++c) {
      const auto a = [&](int gate) {
        const int k = gate * cells + c;
        return Dot(w_x, k, x, t) + Dot(w_r, k, s.r, t - 1) + b(0, k);
      };
      const double past = t > 0 ? s.c(t - 1, c) : 0;
      s.g(t, c) = std::tanh(a(0));
      s.i(t, c) = Sigmoid(a(1) + p_i(0, c) * past);
      s.f(t, c) = Sigmoid(a(2) + p_f(0, c) * past);
      s.c(t, c) = Clip(s.g(t, c) * s.i(t, c) + s.f(t, c) * past, cell_clip);
      s.o(t, c) = Sigmoid(a(3) + p_o(0, c) * s.c(t, c));
      s.m(t, c) = s.o(t, c) * std::tanh(s.c(t, c));
    }
    for (int p = 0; p < s.r.cols; ++p) s.r(t, p) = plain ? s.m(t, p) : Dot(tensor("w_m"), p, s.m, t);
  }
  return s;
}

Tensors Network::Gradients(const std::function<double()>& loss) {
  Tensors gradients;
  for (auto& [key, values] : tensors) gradients[key] = FiniteDifferences(values, loss);
  return gradients;
}

}  // namespace senone::reference
