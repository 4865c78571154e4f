// Float linear algebra, element-wise operations and reductions.
#include "cumatrix/cu_math.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "support/device_fixture.h"
#include "support/guarded_matrix.h"
#include "support/matrices.h"
#include "support/reference.h"

namespace senone {
namespace {

using Guarded = GuardedMatrix<float>;

constexpr std::array kLayouts = {Layout::kAligned, Layout::kOffset, Layout::kOddStride};
constexpr Tolerance kExact{};
constexpr Tolerance kRounding{1e-6, 1e-6};

struct Size {
  int rows, cols;
};

class CuMath : public DeviceTest {
 protected:
  // Calls check(x, layout) with random matrices, from one element to enough for several threads or blocks.
  void ForEachMatrix(float limit, const std::function<void(const HostMatrix&, Layout)>& check) {
    for (const auto [rows, cols] : {Size{1, 1}, {1, 67}, {67, 1}, {7, 13}, {33, 64}, {70, 257}, {2, 1943}}) {
      for (const Layout layout : kLayouts) {
        SCOPED_TRACE(fmt::format("{} x {}, layout {}", rows, cols, static_cast<int>(layout)));
        check(RandomNarrowMatrix(random_, rows, cols, limit), layout);
      }
    }
  }

  template <class T>
  GuardedMatrix<T> Unset(int rows, int cols, Layout layout) {
    return GuardedMatrix<T>::Output(device(), Filled(rows, cols, NAN), layout);
  }

  template <class T>
  void CheckActivations() {
    ForEachMatrix(6, [&](const HostMatrix& x, Layout layout) {
      const auto in = GuardedMatrix<T>::Input(device(), x, layout), out = Unset<T>(x.rows, x.cols, layout);
      const auto holds = [&](Activation f) {
        return IsNear(
            out.Read(), [&](int r, int c) { return reference::Activate(f, x(r, c)); }, StoredAs<T>(1e-6));
      };
      Sigmoid<T>(device(), in.View(), out.View());
      EXPECT_TRUE(holds(Activation::kSigmoid));
      Tanh<T>(device(), in.View(), out.View());
      EXPECT_TRUE(holds(Activation::kTanh));
      Copy(device(), in.View(), out.View());
      Activate<T>(device(), Activation::kRelu, out.View(), out.View());
      EXPECT_TRUE(holds(Activation::kRelu));
    });
  }

  template <class T>
  void CheckDerivatives() {
    ForEachMatrix(1, [&](const HostMatrix& y, Layout layout) {
      const HostMatrix dy = RandomNarrowMatrix(random_, y.rows, y.cols);
      const auto outputs = GuardedMatrix<T>::Input(device(), y, layout);
      const auto above = GuardedMatrix<T>::Input(device(), dy, layout),
                 below = Unset<T>(y.rows, y.cols, layout);
      const auto holds = [&](Activation f) {
        return IsNear(
            below.Read(), [&](int r, int c) { return dy(r, c) * reference::Slope(f, y(r, c)); },
            StoredAs<T>(1e-6));
      };
      DiffSigmoid<T>(device(), outputs.View(), above.View(), below.View());
      EXPECT_TRUE(holds(Activation::kSigmoid));
      DiffTanh<T>(device(), outputs.View(), above.View(), below.View());
      EXPECT_TRUE(holds(Activation::kTanh));
      DiffActivation<T>(device(), Activation::kRelu, outputs.View(), above.View(), below.View());
      EXPECT_TRUE(holds(Activation::kRelu));
    });
  }

  struct GemmCase {
    int rows, cols, inner;
    float alpha, beta;
  };

  void CheckGemm(const GemmCase& test, Layout layout, bool flip_a, bool flip_b) {
    const HostMatrix a =
        RandomMatrix(random_, flip_a ? test.inner : test.rows, flip_a ? test.rows : test.inner);
    const HostMatrix b =
        RandomMatrix(random_, flip_b ? test.cols : test.inner, flip_b ? test.inner : test.cols);
    // With beta = 0, what the output held must not matter.
    const HostMatrix old =
        test.beta == 0 ? Filled(test.rows, test.cols, NAN) : RandomMatrix(random_, test.rows, test.cols);
    const Guarded left = Guarded::Input(device(), a, layout), right = Guarded::Input(device(), b, layout);
    const Guarded out = Guarded::Output(device(), old, layout);
    Gemm(device(), test.alpha, {left.View(), flip_a}, {right.View(), flip_b}, test.beta, out.View());
    const auto expected = [&](int r, int c) {
      double sum = 0;
      for (int k = 0; k < test.inner; ++k)
        sum += double{flip_a ? a(k, r) : a(r, k)} * (flip_b ? b(c, k) : b(k, c));
      return test.alpha * sum + (test.beta == 0 ? 0 : test.beta * old(r, c));
    };
    EXPECT_TRUE(IsNear(out.Read(), expected, {2e-5}));
  }

  template <class T>
  void CheckSoftmax(float limit) {
    ForEachMatrix(limit, [&](const HostMatrix& x, Layout layout) {
      const auto in = GuardedMatrix<T>::Input(device(), x, layout), out = Unset<T>(x.rows, x.cols, layout);
      Softmax<T>(device(), in.View(), out.View());
      EXPECT_TRUE(IsNear(out.Read(), reference::Softmax(x), {1e-30, StoredAs<T>(2e-5).relative}));
    });
  }
};

TEST_P(CuMath, MatricesStartAsZerosAndKeepWhatTheyAreGiven) {
  EXPECT_EQ(CuMatrix<float>(device(), 3, 5).ToHost(), HostMatrix::Zeros(3, 5));
  EXPECT_EQ(CuMatrix<float>(device()).ToHost(), HostMatrix{});
  CuMatrix<float> wide(device());
  CuMatrix<Bf16> narrow(device());
  for (const auto [rows, cols] : {Size{3, 5}, {40, 129}, {1, 1}, {0, 4}}) {
    const HostMatrix x = RandomMatrix(random_, rows, cols);
    wide.CopyFromHost(x);
    narrow.CopyFromHost(x);
    EXPECT_EQ(wide.ToHost(), x);
    EXPECT_EQ(narrow.ToHost(), Tabulate(rows, cols, [&](int r, int c) { return float{Bf16(x(r, c))}; }));
  }
}

TEST_P(CuMath, Gemm) {
  for (const GemmCase& test : {GemmCase{1, 1, 1, 1, 0},
                               {7, 13, 5, -0.5F, 2},
                               {1, 33, 70, 2, 0},
                               {33, 1, 70, 1, 1},
                               {9, 11, 1, 1, -1},
                               {65, 129, 63, 0.25F, 0},
                               {64, 32, 128, 1, 0.5F}}) {
    for (const Layout layout : kLayouts) {
      for (const int transposes : {0, 1, 2, 3}) {
        SCOPED_TRACE(fmt::format("{} x {} x {}, layout {}, transposes {}", test.rows, test.cols, test.inner,
                                 static_cast<int>(layout), transposes));
        CheckGemm(test, layout, (transposes & 1) != 0, (transposes & 2) != 0);
      }
    }
  }
}

TEST_P(CuMath, GemvWorksOnSlicesOfItsVectors) {
  constexpr int kRows = 11, kCols = 6, kFirstIn = 3, kFirstOut = 5;
  const HostMatrix a = RandomMatrix(random_, kRows, kCols), x = RandomMatrix(random_, 1, 20),
                   y = RandomMatrix(random_, 1, 20);
  for (const bool transposed : {false, true}) {
    const int inputs = transposed ? kRows : kCols, outputs = transposed ? kCols : kRows;
    const CuMatrix<float> matrix(device(), a), in(device(), x), out(device(), y);
    Gemv(device(), 2, {matrix.View(), transposed}, in.View().Cols(kFirstIn, inputs), -1,
         out.View().Cols(kFirstOut, outputs));
    const auto expected = [&](int /*r*/, int c) -> double {
      const int i = c - kFirstOut;
      if (i < 0 || i >= outputs) return y(0, c);
      double sum = 0;
      for (int k = 0; k < inputs; ++k) sum += double{transposed ? a(k, i) : a(i, k)} * x(0, kFirstIn + k);
      return 2 * sum - y(0, c);
    };
    EXPECT_TRUE(IsNear(out.ToHost(), expected, {1e-5})) << "transposed: " << transposed;
  }
}

TEST_P(CuMath, Ger) {
  ForEachMatrix(1, [&](const HostMatrix& a, Layout layout) {
    const HostMatrix x = RandomMatrix(random_, 1, a.rows), y = RandomMatrix(random_, 1, a.cols);
    const Guarded left = Guarded::Input(device(), x, layout), right = Guarded::Input(device(), y, layout);
    const Guarded out = Guarded::Output(device(), a, layout);
    Ger(device(), -0.5F, left.View(), right.View(), out.View());
    EXPECT_TRUE(
        IsNear(out.Read(), [&](int r, int c) { return a(r, c) - 0.5 * x(0, r) * y(0, c); }, kRounding));
  });
}

TEST_P(CuMath, Activations) {
  CheckActivations<float>();
  CheckActivations<Bf16>();
}

TEST_P(CuMath, ActivationsSaturateButDoNotHideNan) {
  const CuMatrix<float> x(device(), {1, 7, {-INFINITY, -1e30F, -100, 100, 1e30F, INFINITY, NAN}}),
      y(device(), 1, 7);
  for (const Activation f : {Activation::kSigmoid, Activation::kTanh}) {
    Activate<float>(device(), f, x.View(), y.View());
    const HostMatrix result = y.ToHost();
    const double lowest = f == Activation::kTanh ? -1 : 0;
    EXPECT_TRUE(
        IsNear(result.Block(0, 1, 0, 6), [&](int /*r*/, int c) { return c < 3 ? lowest : 1; }, kRounding));
    EXPECT_TRUE(std::isnan(result(0, 6)));
  }
  Activate<float>(device(), Activation::kRelu, x.View(), y.View());
  EXPECT_TRUE(std::isnan(y.ToHost()(0, 6)));
}

TEST_P(CuMath, DerivativesOfActivations) {
  CheckDerivatives<float>();
  CheckDerivatives<Bf16>();
}

TEST_P(CuMath, SetAll) {
  ForEachMatrix(1, [&](const HostMatrix& x, Layout layout) {
    const auto out = Unset<Bf16>(x.rows, x.cols, layout);
    SetAll(device(), out.View(), -2);
    EXPECT_EQ(out.Read(), Filled(x.rows, x.cols, -2));
  });
}

TEST_P(CuMath, CopyRows) {
  ForEachMatrix(1, [&](const HostMatrix& x, Layout layout) {
    std::vector<int> indices(x.rows + 3);
    for (int& index : indices) index = RandomInt(random_, 0, x.rows - 1);
    DeviceMemory memory(device());
    const Guarded in = Guarded::Input(device(), x, layout), out = Unset<float>(x.rows + 3, x.cols, layout);
    CopyRows(device(), in.View(), memory.Upload(indices), out.View());
    EXPECT_TRUE(IsNear(out.Read(), [&](int r, int c) { return x(indices[r], c); }, kExact));
  });
}

TEST_P(CuMath, AddToRowsAndColumns) {
  ForEachMatrix(1, [&](const HostMatrix& x, Layout layout) {
    const HostMatrix row = RandomMatrix(random_, 1, x.cols), column = RandomMatrix(random_, x.rows, 1);
    const Guarded across = Guarded::Input(device(), row, layout),
                  down = Guarded::Input(device(), column, layout);
    const Guarded out = Guarded::Output(device(), x, layout);
    AddToRows(device(), across.View(), out.View());
    EXPECT_TRUE(IsNear(out.Read(), [&](int r, int c) { return x(r, c) + row(0, c); }, kRounding));
    AddToColumns(device(), down.View(), out.View());
    EXPECT_TRUE(
        IsNear(out.Read(), [&](int r, int c) { return x(r, c) + row(0, c) + column(r, 0); }, kRounding));
  });
}

TEST_P(CuMath, Softmax) {
  CheckSoftmax<float>(5);
  CheckSoftmax<float>(1000);  // Where exp alone would overflow.
  CheckSoftmax<Bf16>(5);
}

// Each element of the result covers a block of x: a row, a column or all of it.
Matrix64 Reduced(Statistic statistic, const HostMatrix& x, Size result) {
  const int rows = x.rows / result.rows, cols = x.cols / result.cols;
  return Tabulate64(result.rows, result.cols, [&](int i, int j) {
    double sum = 0, min = INFINITY, max = -INFINITY;
    for (const double value : x.Block(i * rows, rows, j * cols, cols).values) {
      sum += value;
      min = std::min(min, value);
      max = std::max(max, value);
    }
    if (statistic == Statistic::kMin) return min;
    if (statistic == Statistic::kMax) return max;
    return statistic == Statistic::kSum ? sum : sum / (rows * cols);
  });
}

TEST_P(CuMath, Reduce) {
  for (const auto [rows, cols] :
       {Size{1, 1}, {1, 77}, {77, 1}, {7, 13}, {512, 33}, {513, 257}, {70001, 3}, {3, 70001}}) {
    // Data of one sign, so that 0 is no neutral element for min or max.
    for (const float middle : {-2.0F, 2.0F}) {
      HostMatrix x = RandomMatrix(random_, rows, cols);
      for (float& value : x.values) value += middle;
      const Layout layout = middle < 0 ? Layout::kOddStride : Layout::kAligned;
      const Guarded in = Guarded::Input(device(), x, layout);
      for (const Statistic statistic :
           {Statistic::kSum, Statistic::kMin, Statistic::kMax, Statistic::kMean}) {
        for (const Size result : {Size{rows, 1}, {1, cols}, {1, 1}}) {
          const Guarded out = Unset<float>(result.rows, result.cols, Layout::kOddStride);
          Reduce(device(), statistic, in.View(), out.View());
          const bool picks = statistic == Statistic::kMin || statistic == Statistic::kMax;
          EXPECT_TRUE(IsNear(out.Read(), Reduced(statistic, x, result), picks ? kExact : Tolerance{0, 3e-6}))
              << fmt::format("statistic {} of {} x {} around {} into {} x {}", static_cast<int>(statistic),
                             rows, cols, middle, result.rows, result.cols);
        }
      }
    }
  }
}

TEST_P(CuMath, ShapesThatDisagreeAreRefused) {
  const CuMatrix<float> a(device(), 3, 4), b(device(), 5, 2);
  EXPECT_THROW(Gemm(device(), 1, AsIs(a.View()), AsIs(b.View()), 0, a.View()), std::logic_error);
  EXPECT_THROW(Copy(device(), a.View(), b.View()), std::logic_error);
  EXPECT_THROW(AddToRows(device(), b.View().Row(0), a.View()), std::logic_error);
  EXPECT_THROW(Reduce(device(), Statistic::kSum, a.View(), b.View()), std::logic_error);
}

INSTANTIATE_ON_EACH_BACKEND(CuMath);

}  // namespace
}  // namespace senone
