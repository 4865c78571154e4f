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

Matrix64 Columns(const Matrix64& x, int first, int count) {
  return Tabulate64(x.rows, count, [&](int t, int c) { return x(t, first + c); });
}

Matrix64 Beside(const Matrix64& a, const Matrix64& b) {
  return Tabulate64(a.rows, a.cols + b.cols,
                    [&](int t, int c) { return c < a.cols ? a(t, c) : b(t, c - a.cols); });
}

double ColumnSum(const Matrix64& x, int c) {
  double sum = 0;
  for (int t = 0; t < x.rows; ++t) sum += x(t, c);
  return sum;
}

// KL(row t of x || row s of the counts, as a distribution).
double Divergence(const Matrix64& x, int t, const Matrix64& counts, int s) {
  double total = 0, divergence = 0;
  for (int c = 0; c < x.cols; ++c) total += counts(s, c);
  for (int c = 0; c < x.cols; ++c)
    divergence += x(t, c) * std::log(x(t, c) / std::max(counts(s, c) / std::max(total, 1e-20), 1e-20));
  return divergence;
}

Matrix64 Spliced(const Layer& layer, const Matrix64& x) {
  const int stride = layer.Is("Splice") ? 1 : layer.Count("Stride");
  return Tabulate64((x.rows + stride - 1) / stride, layer.output_dim, [&](int t, int c) {
    return x(std::clamp(stride * t + layer.indices[c / x.cols], 0, x.rows - 1), c % x.cols);
  });
}

double Convolved(const Layer& layer, const Matrix64& filters, const Matrix64& bias, const Matrix64& x, int t,
                 int c) {
  const int dim = layer.Count("PatchDim"), stride = layer.Count("PatchStride");
  const int filter = c % filters.rows, start = c / filters.rows * layer.Count("PatchStep");
  double sum = bias(0, filter);
  for (int frame = 0; frame < x.cols / stride; ++frame) {
    for (int d = 0; d < dim; ++d) sum += filters(filter, frame * dim + d) * x(t, frame * stride + start + d);
  }
  return sum;
}

double Pooled(const Layer& layer, const Matrix64& x, int t, int c) {
  const int size = layer.Count("PoolSize"), stride = layer.Count("PoolStride");
  double max = -HUGE_VAL, sum = 0;
  for (int i = 0; i < size; ++i) {
    const double value = x(t, (c / stride * layer.Count("PoolStep") + i) * stride + c % stride);
    max = std::max(max, value);
    sum += value;
  }
  return layer.Is("MaxPoolingComponent") ? max : sum / size;
}

double FramesPooled(const Layer& layer, const Matrix64& weights, const Matrix64& x, int t, int c) {
  const int dim = layer.Count("FeatureDim"), at = 2 * (c / dim);
  int earlier = 0;
  for (int i = 1; i < at; i += 2) earlier += layer.indices[i];
  double sum = 0;
  for (int i = 0; i < layer.indices[at + 1]; ++i)
    sum += weights(0, earlier + i) * x(t, (layer.indices[at] + i) * dim + c % dim);
  return sum;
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

Matrix64 BlockSoftmax(const Matrix64& x, std::span<const int> sizes) {
  Matrix64 y(x.rows, 0);
  for (const int size : sizes) y = Beside(y, Softmax(Columns(x, y.cols, size)));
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

Network::Network(std::span<const Layer> all_layers) : layers(all_layers), all(AllLayers(layers)) {
  for (int i = 0; i < std::ssize(all); ++i) {
    for (const auto& [name, values] : all[i]->tensors) tensors[{i, name}] = values;
  }
}

Matrix64 Network::Forward(Matrix64 x) const { return Forward(layers, std::move(x)); }

Matrix64 Network::Forward(std::span<const Layer> chain, Matrix64 x) const {
  for (const Layer& layer : chain)
    x = Forward(static_cast<int>(std::ranges::find(all, &layer) - all.begin()), x);
  return x;
}

Matrix64 Network::Forward(int layer, const Matrix64& x) const {
  if (!all[layer]->nested.empty()) return WithNested(*all[layer], x);
  const std::string& type = all[layer]->type->name;
  const int outputs = all[layer]->output_dim;
  const auto tensor = [&](const char* name) -> const Matrix64& { return tensors.at({layer, name}); };
  const auto each = [&](const Formula& formula) { return Tabulate64(x.rows, outputs, formula); };

  if (type == "LinearTransform") return each([&](int t, int c) { return Dot(tensor("linearity"), c, x, t); });
  if (type == "AffineTransform" || type == "SparseLinearity")
    return each([&](int t, int c) { return Dot(tensor("linearity"), c, x, t) + tensor("bias")(0, c); });
  if (type == "Sigmoid") return each([&](int t, int c) { return Sigmoid(x(t, c)); });
  if (type == "Tanh") return each([&](int t, int c) { return std::tanh(x(t, c)); });
  if (type == "Relu") return each([&](int t, int c) { return std::max(x(t, c), 0.0); });
  if (type == "ParametricRelu")
    return each([&](int t, int c) { return x(t, c) * tensor(x(t, c) >= 0 ? "alpha" : "beta")(0, c); });
  if (type == "Dropout") return x;
  if (type == "AddShift") return each([&](int t, int c) { return x(t, c) + tensor("shift")(0, c); });
  if (type == "Rescale") return each([&](int t, int c) { return x(t, c) * tensor("scale")(0, c); });
  if (type == "LayerNorm")
    return each(
        [&](int t, int c) { return Standardized(x, t, c) * tensor("gain")(0, c) + tensor("bias")(0, c); });
  if (type == "Splice" || type == "StridedSplice") return Spliced(*all[layer], x);
  if (type == "CuRecurrent") return Recurrent(layer, Activation::kSigmoid, x);
  if (type == "RecurrentComponent") return Recurrent(layer, Activation::kTanh, x);
  if (type == "Lstm" || type == "LstmProjected" || type == "BlstmProjected") return WholeLstm(layer, x);
  return ByColumns(layer, x);
}

Matrix64 Network::ByColumns(int layer, const Matrix64& x) const {
  const Layer& own = *all[layer];
  const auto tensor = [&](const char* name) -> const Matrix64& { return tensors.at({layer, name}); };
  const auto each = [&](const Formula& formula) { return Tabulate64(x.rows, own.output_dim, formula); };

  if (own.Is("Copy")) return each([&](int t, int c) { return x(t, own.indices[c] - 1); });
  if (own.Is("Log")) return each([&](int t, int c) { return std::log(x(t, c)); });
  if (own.Is("LengthNormComponent"))
    return each([&](int t, int c) { return x(t, c) / std::sqrt(Dot(x, t, x, t)); });
  if (own.Is("BatchNorm")) {
    const Matrix64 &mean = tensor("mean"), &variance = tensor("variance");
    return each([&](int t, int c) {
      return (x(t, c) - mean(0, c % mean.cols)) / std::sqrt(variance(0, c % mean.cols) + 1e-3);
    });
  }
  if (own.Is("Softmax") || own.Is("HiddenSoftmax")) return Softmax(x);
  if (own.Is("BlockSoftmax")) return BlockSoftmax(x, own.indices);
  if (own.Is("Rbm") || own.Is("RbmSparse")) {
    const Activation f = own.Setting("HiddenType") == 0 ? Activation::kSigmoid : Activation::kIdentity;
    return each([&](int t, int c) {
      return reference::Activate(f, Dot(tensor("linearity"), c, x, t) + tensor("bias")(0, c));
    });
  }
  if (own.Is("KlHmm")) return each([&](int t, int s) { return -Divergence(x, t, tensor("counts"), s); });
  if (own.Is("ConvolutionalComponent"))
    return each([&](int t, int c) { return Convolved(own, tensor("linearity"), tensor("bias"), x, t, c); });
  if (own.Is("MaxPoolingComponent") || own.Is("AveragePoolingComponent"))
    return each([&](int t, int c) { return Pooled(own, x, t, c); });
  if (own.Is("FramePoolingComponent"))
    return each([&](int t, int c) { return FramesPooled(own, tensor("weights"), x, t, c); });
  if (own.Is("SimpleSentenceAveragingComponent")) {
    const double divisor = own.Setting("OnlySumming") != 0 ? 1.0 : x.rows + double{own.Setting("Shrinkage")};
    return each([&](int /*t*/, int c) { return ColumnSum(x, c) / divisor; });
  }
  throw std::logic_error("<" + own.type->name + "> has no reference");
}

Matrix64 Network::WithNested(const Layer& layer, const Matrix64& x) const {
  const auto run = [&](const Model& nested, int first) {
    return Forward(nested.layers, Columns(x, first, nested.InputDim()));
  };
  if (layer.Is("Bypass")) {
    const Matrix64 inner = run(layer.nested[0], 0);
    return Tabulate64(x.rows, x.cols,
                      [&](int t, int c) { return inner(t, c) + layer.Setting("Scale") * x(t, c); });
  }
  if (layer.Is("SentenceAveragingComponent")) {
    const Matrix64 inner = run(layer.nested[0], 0);
    return Beside(
        Tabulate64(x.rows, inner.cols, [&](int /*t*/, int c) { return ColumnSum(inner, c) / x.rows; }), x);
  }
  if (layer.Is("ParallelComponent")) {
    Matrix64 y(x.rows, 0);
    int first = 0;
    for (const Model& branch : layer.nested) {
      y = Beside(y, run(branch, first));
      first += branch.InputDim();
    }
    return y;
  }
  const Matrix64 weights = run(layer.nested[0], layer.nested[1].InputDim());
  Matrix64 y(x.rows, layer.output_dim);
  for (int k = 0; k < weights.cols; ++k) {
    if (ColumnSum(weights, k) <= 0.1) continue;
    const Matrix64 basis = run(layer.nested[k + 1], 0);
    y = Tabulate64(y.rows, y.cols, [&](int t, int c) { return y(t, c) + weights(t, k) * basis(t, c); });
  }
  return y;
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

Matrix64 Network::WholeLstm(int layer, const Matrix64& x) const {
  const auto is_set = [&](const char* name) {
    return all[layer]->Is("Lstm") && all[layer]->Setting(name) == 1;
  };
  Matrix64 y(x.rows, all[layer]->output_dim);
  int first = 0;
  for (const std::string prefix : {"", "backward_"}) {
    if (!tensors.contains({layer, prefix + "w_x"})) break;
    const bool reversed = !prefix.empty() || is_set("Direction");
    const Matrix64 r = Lstm(layer, prefix, reversed ? Reversed(x) : x).r;
    for (int t = is_set("LastOutputOnly") ? x.rows - 1 : 0; t < x.rows; ++t) {
      const int step = reversed && !is_set("LastOutputOnly") ? x.rows - 1 - t : t;
      for (int c = 0; c < r.cols; ++c) y(t, first + c) = r(step, c);
    }
    first += r.cols;
  }
  return y;
}

LstmTrace Network::Lstm(int layer, const std::string& prefix, const Matrix64& x, const Matrix64& first_output,
                        const Matrix64& first_cells) const {
  const auto has = [&](const char* name) { return tensors.contains({layer, prefix + name}); };
  const auto function = [&](const char* name, Activation usual) {
    const auto f = all[layer]->Is("Lstm") ? static_cast<Activation>(all[layer]->Count(name)) : usual;
    return [f](double value) { return Activate(f, value); };
  };
  const auto input = function("InputActivation", Activation::kTanh),
             output = function("OutputActivation", Activation::kTanh),
             squash = function("GateActivation", Activation::kSigmoid);
  const auto tensor = [&](const char* name) -> const Matrix64& { return tensors.at({layer, prefix + name}); };
  const Matrix64 &w_x = tensor("w_x"), &w_r = tensor("w_r"), &b = tensor("bias");
  const int cells = w_x.rows / 4;
  const auto peephole = [&](const char* name) { return has(name) ? tensor(name) : Matrix64(1, cells); };
  const Matrix64 p_i = peephole("peephole_i"), p_f = peephole("peephole_f"), p_o = peephole("peephole_o");
  const double cell_clip = all[layer]->Setting("CellClip");

  const Matrix64 zeros(x.rows, cells);
  LstmTrace s{zeros, zeros, zeros, zeros, zeros, zeros, Matrix64(x.rows, w_r.cols)};
  for (int t = 0; t < x.rows; ++t) {
    for (int c = 0; c < cells; ++c) {
      const auto a = [&](int gate) {
        const int k = gate * cells + c;
        return Dot(w_x, k, x, t) +
               (t > 0 ? Dot(w_r, k, s.r, t - 1) : Dot(w_r, k, first_output, first_output.rows - 1)) + b(0, k);
      };
      const double past = t > 0 ? s.c(t - 1, c) : first_cells.rows > 0 ? first_cells(0, c) : 0;
      s.g(t, c) = input(a(0));
      s.i(t, c) = squash(a(1) + p_i(0, c) * past);
      s.f(t, c) = squash(a(2) + p_f(0, c) * past);
      s.c(t, c) = Clip(s.g(t, c) * s.i(t, c) + s.f(t, c) * past, cell_clip);
      s.o(t, c) = squash(a(3) + p_o(0, c) * s.c(t, c));
      s.m(t, c) = s.o(t, c) * output(s.c(t, c));
    }
    for (int p = 0; p < s.r.cols; ++p) s.r(t, p) = has("w_m") ? Dot(tensor("w_m"), p, s.m, t) : s.m(t, p);
  }
  return s;
}

Tensors Network::Gradients(const std::function<double()>& loss) {
  Tensors gradients;
  for (auto& [key, values] : tensors) gradients[key] = FiniteDifferences(values, loss);
  return gradients;
}

}  // namespace senone::reference
