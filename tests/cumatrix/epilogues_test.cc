// The products of training, each with the epilogues that it may have, up to the sizes of real networks.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <numeric>
#include <string>
#include <vector>

#include "cumatrix/cu_math.h"
#include "support/device_fixture.h"
#include "support/guarded_matrix.h"
#include "support/matrices.h"
#include "support/reference.h"

namespace senone {
namespace {

// Of sums near 1. One missing term of 10,000 is 30 times as much.
constexpr double kSumError = 3e-4;

struct Shape {
  int rows, cols, inner;
  Layout layout = Layout::kAligned;

  bool IsLarge() const { return double{1} * rows * cols * inner > 3e7; }
  std::string Name() const {
    return fmt::format("{} x {} x {}, layout {}", rows, cols, inner, static_cast<int>(layout));
  }
};

const std::vector<Shape> kSmallShapes = {{1, 1, 1},
                                         {7, 13, 5},
                                         {65, 129, 63},
                                         {1, 70, 200},
                                         {70, 1, 200},
                                         {64, 64, 64},
                                         {128, 128, 128},
                                         {127, 255, 65},
                                         {130, 66, 1},
                                         {200, 40, 520},
                                         {33, 50, 4099},
                                         {7, 13, 5, Layout::kOddStride},
                                         {65, 129, 63, Layout::kOffset},
                                         {64, 64, 64, Layout::kOffset},
                                         {64, 72, 136, Layout::kOddStride}};

// Frames x outputs x inputs, or for the backward pass frames x inputs x outputs.
const std::vector<Shape> kLayerShapes = {
    {256, 1024, 440},  {256, 1943, 1024}, {256, 1024, 1943},  {200, 2560, 400},  {200, 400, 2560},
    {256, 1024, 8876}, {251, 8876, 1021}, {1024, 2048, 2048}, {5000, 1280, 400}, {250, 8451, 130}};

// Outputs x inputs x frames.
const std::vector<Shape> kWeightShapes = {{1024, 440, 256},   {1943, 1024, 256}, {2560, 400, 200},
                                          {2048, 2048, 1024}, {8876, 300, 251},  {1280, 400, 5000},
                                          {200, 320, 5000},   {1280, 43, 5000}};

// Random vectors, each one of a few dozen. So a few thousand float64 sums give every element of a large
// product.
struct RepeatedVectors {
  RepeatedVectors(Random& random, int count, int length, float limit)
      : distinct(RandomNarrowMatrix(random, std::min(count, 47), length, limit)), choices(count) {
    for (int i = 0; i < count; ++i)
      choices[i] = i < distinct.rows ? i : RandomInt(random, 0, distinct.rows - 1);
  }

  HostMatrix Stored(bool as_rows) const {
    const int count = static_cast<int>(choices.size());
    if (as_rows) return Tabulate(count, distinct.cols, [&](int i, int k) { return distinct(choices[i], k); });
    return Tabulate(distinct.cols, count, [&](int k, int i) { return distinct(choices[i], k); });
  }

  HostMatrix distinct;
  std::vector<int> choices;
};

enum class Role : std::uint8_t {
  kForward,   // x W'
  kBackward,  // dy W
  kGradient   // dy' x
};

// The two factors of a product on a device, and its sums, which are near 1.
template <class T>
class Factors {
 public:
  Factors(Device& device, Random& random, Shape shape, Role role)
      : device_(device),
        role_(role),
        rows_(random, shape.rows, shape.inner, 1),
        cols_(random, shape.cols, shape.inner, 3 / std::sqrt(static_cast<float>(shape.inner))),
        a_(GuardedMatrix<T>::Input(device, rows_.Stored(role != Role::kGradient), shape.layout)),
        b_(GuardedMatrix<T>::Input(device, cols_.Stored(role == Role::kForward), shape.layout)),
        sums_(Tabulate64(rows_.distinct.rows, cols_.distinct.rows, [&](int i, int j) {
          double sum = 0;
          for (int k = 0; k < shape.inner; ++k) sum += double{rows_.distinct(i, k)} * cols_.distinct(j, k);
          return sum;
        })) {}

  template <class Epilogue>
  void MultiplyInto(const Epilogue& epilogue) const {
    Gemm<T>(device_, {a_.View(), role_ == Role::kGradient}, {b_.View(), role_ == Role::kForward}, epilogue);
  }

  void PinWeights(bool pinned) const { pinned ? device_.Pin(b_.View().data) : device_.Unpin(b_.View().data); }

  // As the optimiser does it.
  void Update(const SgdStep& step) const {
    if constexpr (std::is_same_v<T, Bf16>) {
      if (device_.Postpone({Transposed(a_.View()), AsIs(b_.View()), step})) return;
    }
    MultiplyInto(step);
  }

  // Likewise for a bias, after Update.
  void UpdateBias(const SgdStep& step) const {
    if (!device_.Postpone(BiasUpdate{Reducer::kSum, {a_.View()}, a_.View().rows, step}))
      ReduceEachColumn(device_, Reducer::kSum, Terms<T>{a_.View()}, step);
  }

  double SumOfRow(int r) const {
    const std::span<const float> row = rows_.distinct.Row(rows_.choices[r]);
    return std::accumulate(row.begin(), row.end(), 0.0);
  }

  double Sum(int r, int c) const { return sums_(rows_.choices[r], cols_.choices[c]); }

 private:
  Device& device_;
  Role role_;
  RepeatedVectors rows_, cols_;
  GuardedMatrix<T> a_, b_;
  Matrix64 sums_;
};

// Random weights and velocities, and what an update should make of them.
class PendingUpdate {
 public:
  PendingUpdate(Device& device, Random& random, Shape shape, bool in_halves, const reference::SgdRule& rule)
      : device_(device),
        rule_(rule),
        old_w_(RandomMatrix(random, shape.rows, shape.cols)),
        old_v_(RandomMatrix(random, shape.rows, shape.cols)),
        whole_(GuardedMatrix<float>::Output(device, old_w_, shape.layout)),
        velocity_(GuardedMatrix<float>::Output(device, old_v_, shape.layout)),
        upper_(GuardedMatrix<Bf16>::Output(device, old_w_, shape.layout)),
        lower_(GuardedMatrix<Bf16>::Output(device, old_w_, shape.layout)),
        step_(device) {
    old_w_(shape.rows / 2, 0) = 0;  // L1 leaves zeros alone.
    const MatrixView<Bf16> lower = lower_.View();
    weights_ =
        in_halves
            ? WeightView{{nullptr, shape.rows, shape.cols},
                         upper_.View(),
                         {reinterpret_cast<std::int16_t*>(lower.data), lower.rows, lower.cols, lower.stride}}
            : WeightView{whole_.View()};
    device.Apply(shape.rows, shape.cols, CopyWeights{{UploadToScratch(device, old_w_)}, weights_});
    values_ = step_.Upload(std::vector{StepValues{.learn_rate = static_cast<float>(rule.rate) / kCoefficient,
                                                  .num_frames = static_cast<int>(rule.frames)}});
  }

  SgdStep Step() const {
    return {.weights = weights_,
            .velocity = rule_.momentum > 0 ? velocity_.View() : MatrixView<float>{},
            .step = values_,
            .coefficient = kCoefficient,
            .momentum = static_cast<float>(rule_.momentum),
            .clip = static_cast<float>(rule_.clip),
            .l1 = static_cast<float>(rule_.l1),
            .l2 = static_cast<float>(rule_.l2)};
  }

  template <class Gradient>
  void Check(Gradient gradient) const {
    device_.Apply(old_w_.rows, old_w_.cols, CopyWeights{weights_, {whole_.View()}});
    const HostMatrix w = whole_.Read(), v = velocity_.Read();
    Matrix64 expected_w = old_w_, expected_v = old_v_;
    for (int r = 0; r < w.rows; ++r) {
      for (int c = 0; c < w.cols; ++c) {
        rule_.Update(gradient(r, c), expected_w(r, c), expected_v(r, c));
        // Where L1 all but takes a weight to zero, rounding decides whether the velocity is cleared.
        const bool on_the_edge = (w(r, c) == 0) != (expected_w(r, c) == 0);
        if (on_the_edge) expected_v(r, c) = v(r, c);
      }
    }
    EXPECT_TRUE(IsNear(w, std::cref(expected_w), StoredAs<float>(kSumError * rule_.rate))) << "weights";
    if (rule_.momentum > 0) {
      EXPECT_TRUE(IsNear(v, std::cref(expected_v), StoredAs<float>(kSumError))) << "velocity";
    }
    if (weights_.upper) {
      EXPECT_TRUE(IsNear(upper_.Read(), std::cref(w), StoredAs<Bf16>(0))) << "upper halves";
      lower_.Read();  // For its guards.
    }
  }

 private:
  static constexpr float kCoefficient = 0.5F;

  Device& device_;
  reference::SgdRule rule_;
  HostMatrix old_w_, old_v_;
  GuardedMatrix<float> whole_, velocity_;
  GuardedMatrix<Bf16> upper_, lower_;
  WeightView weights_;
  DeviceMemory step_;
  const StepValues* values_;
};

class Epilogues : public DeviceTest {
 protected:
  // The large shapes are there for the GPU's tilings of bfloat16 products.
  template <class T>
  std::vector<Shape> Shapes(const std::vector<Shape>& large) const {
    std::vector<Shape> shapes = kSmallShapes;
    if (device().IsGpu() && std::is_same_v<T, Bf16>) shapes.insert(shapes.end(), large.begin(), large.end());
    return shapes;
  }

  // All of them for a small shape; large shapes take turns.
  std::vector<Activation> Activations(Shape shape) {
    const std::vector all = {Activation::kSigmoid, Activation::kTanh, Activation::kRelu,
                             Activation::kIdentity};
    return shape.IsLarge() ? std::vector{all[turn_++ % all.size()]} : all;
  }

  template <class T>
  GuardedMatrix<T> Unset(Shape shape) {
    return GuardedMatrix<T>::Output(device(), Filled(shape.rows, shape.cols, NAN), shape.layout);
  }

  template <class T>
  void CheckForward() {
    for (const Shape shape : Shapes<T>(kLayerShapes)) {
      SCOPED_TRACE(shape.Name());
      const Factors<T> factors(device(), random_, shape, Role::kForward);
      const HostMatrix bias = RandomMatrix(random_, 1, shape.cols);
      const auto biases = GuardedMatrix<float>::Input(device(), bias, shape.layout);
      for (const Activation f : Activations(shape)) {
        const auto out = Unset<T>(shape);
        factors.MultiplyInto(Store<T>{.out = out.View(), .bias = biases.View().data, .activation = f});
        const auto expected = [&](int r, int c) {
          return reference::Activate(f, factors.Sum(r, c) + bias(0, c));
        };
        EXPECT_TRUE(IsNear(out.Read(), expected, StoredAs<T>(kSumError)))
            << "activation " << static_cast<int>(f);
      }
      const auto sums = Unset<float>(shape);
      factors.MultiplyInto(Store<float>{sums.View()});
      EXPECT_TRUE(
          IsNear(sums.Read(), [&](int r, int c) { return factors.Sum(r, c); }, StoredAs<float>(kSumError)));
    }
  }

  template <class T>
  void CheckBackward() {
    for (const Shape shape : Shapes<T>(kLayerShapes)) {
      SCOPED_TRACE(shape.Name());
      const Factors<T> factors(device(), random_, shape, Role::kBackward);
      const HostMatrix y = RandomNarrowMatrix(random_, shape.rows, shape.cols);
      const auto outputs = GuardedMatrix<T>::Input(device(), y, shape.layout);
      for (const Activation f : Activations(shape)) {
        const auto out = Unset<T>(shape);
        factors.MultiplyInto(StoreThroughSlope<T>{out.View(), outputs.View(), f});
        const auto expected = [&](int r, int c) { return factors.Sum(r, c) * reference::Slope(f, y(r, c)); };
        EXPECT_TRUE(IsNear(out.Read(), expected, StoredAs<T>(kSumError))) << "slope " << static_cast<int>(f);
      }
      const auto plain = Unset<T>(shape), added = GuardedMatrix<T>::Output(device(), y, shape.layout);
      factors.MultiplyInto(Store<T>{plain.View()});
      EXPECT_TRUE(
          IsNear(plain.Read(), [&](int r, int c) { return factors.Sum(r, c); }, StoredAs<T>(kSumError)));
      factors.MultiplyInto(Store<T>{.out = added.View(), .addend = added.View()});
      EXPECT_TRUE(IsNear(
          added.Read(), [&](int r, int c) { return factors.Sum(r, c) + y(r, c); }, StoredAs<T>(kSumError)));
    }
  }

  template <class T, class Out>
  void CheckEveryOptionOfStore(Role role) {
    for (const Shape shape : kSmallShapes) {
      SCOPED_TRACE(fmt::format("{}, role {}", shape.Name(), static_cast<int>(role)));
      const Factors<T> factors(device(), random_, shape, role);
      const HostMatrix addend = RandomNarrowMatrix(random_, shape.rows, shape.cols),
                       bias = RandomMatrix(random_, 1, shape.cols);
      const auto addends = GuardedMatrix<Out>::Input(device(), addend, shape.layout), out = Unset<Out>(shape);
      const auto biases = GuardedMatrix<float>::Input(device(), bias, shape.layout);
      const auto linear = [&](int r, int c) { return 0.5 * factors.Sum(r, c) - 2 * addend(r, c); };
      factors.MultiplyInto(Store<Out>{out.View(), 0.5F, addends.View(), -2});
      EXPECT_TRUE(IsNear(out.Read(), linear, StoredAs<Out>(kSumError)));
      factors.MultiplyInto(
          Store<Out>{out.View(), 0.5F, addends.View(), -2, biases.View().data, Activation::kTanh});
      EXPECT_TRUE(IsNear(
          out.Read(), [&](int r, int c) { return std::tanh(linear(r, c) + bias(0, c)); },
          StoredAs<Out>(kSumError)));
    }
  }

  template <class T>
  void CheckPinned(double error) {
    std::vector<Shape> shapes = kSmallShapes;
    shapes.insert(shapes.end(), {{600, 70, 33}, {213, 650, 1030}, {700, 600, 47}});
    for (const Shape shape : shapes) {
      for (const Role role : {Role::kForward, Role::kBackward}) {
        SCOPED_TRACE(fmt::format("{}, role {}", shape.Name(), static_cast<int>(role)));
        const Factors<T> factors(device(), random_, shape, role);
        factors.PinWeights(true);
        const HostMatrix addend = RandomNarrowMatrix(random_, shape.rows, shape.cols);
        const auto out = GuardedMatrix<float>::Output(device(), addend, shape.layout);
        for (const int times : {1, 2}) {
          factors.MultiplyInto(Store<float>{.out = out.View(), .addend = out.View()});
          EXPECT_TRUE(IsNear(
              out.Read(), [&](int r, int c) { return times * factors.Sum(r, c) + addend(r, c); },
              StoredAs<float>(times * error)));
        }
        factors.MultiplyInto(Store<float>{out.View()});
        EXPECT_TRUE(
            IsNear(out.Read(), [&](int r, int c) { return factors.Sum(r, c); }, StoredAs<float>(error)));
        factors.PinWeights(false);
      }
    }
  }

  template <class T>
  void CheckUpdates() {
    constexpr double kRate = 0.25, kFrames = 100;
    const std::vector<reference::SgdRule> rules = {
        {kRate, kFrames},
        {kRate, kFrames, /*momentum=*/0.5, /*clip=*/1.5, /*l1=*/2e-3, /*l2=*/1e-3},
        {.rate = kRate, .frames = kFrames, .momentum = 0.9},
        {.rate = kRate, .frames = kFrames, .clip = 0.5},
        {.rate = kRate, .frames = kFrames, .l1 = 2e-3},
        {.rate = kRate, .frames = kFrames, .l2 = 1e-3}};
    for (const Shape shape : Shapes<T>(kWeightShapes)) {
      const Factors<T> factors(device(), random_, shape, Role::kGradient);
      for (int i = 0; i < (shape.IsLarge() ? 2 : std::ssize(rules)); ++i) {
        SCOPED_TRACE(fmt::format("{}, rule {}", shape.Name(), i));
        const PendingUpdate update(device(), random_, shape, std::is_same_v<T, Bf16>, rules[i]);
        factors.MultiplyInto(update.Step());
        update.Check([&](int r, int c) { return factors.Sum(r, c); });
      }
    }
  }

 private:
  int turn_ = 0;
};

TEST_P(Epilogues, ForwardInFloat) { CheckForward<float>(); }
TEST_P(Epilogues, ForwardInBf16) { CheckForward<Bf16>(); }
TEST_P(Epilogues, BackwardInFloat) { CheckBackward<float>(); }
TEST_P(Epilogues, BackwardInBf16) { CheckBackward<Bf16>(); }
TEST_P(Epilogues, UpdateInFloat) { CheckUpdates<float>(); }
TEST_P(Epilogues, UpdateInBf16) { CheckUpdates<Bf16>(); }

// More than one launch takes, of mixed shapes and rules, and every other one from a line of its own.
TEST_P(Epilogues, PostponedUpdatesAreDoneByTheJoin) {
  std::deque<Factors<Bf16>> factors;
  std::deque<PendingUpdate> updates, biases;
  for (int i = 0; i < 15; ++i) {
    const Shape shape =
        i == 0 && device().IsGpu() ? Shape{2100, 1101, 530} : Shape{1 + 23 * i, 300 - 19 * i, 520 + 9 * i};
    factors.emplace_back(device(), random_, shape, Role::kGradient);
    updates.emplace_back(device(), random_, shape, true, reference::SgdRule{0.25, 100, i % 3 == 1 ? 0.5 : 0});
    biases.emplace_back(device(), random_, Shape{1, shape.rows}, false, reference::SgdRule{0.5, 100, 0.25});
  }
  for (std::size_t i = 0; i < updates.size(); ++i) {
    const auto update = [&] {
      factors[i].Update(updates[i].Step());
      if (i % 4 < 3) factors[i].UpdateBias(biases[i].Step());
    };
    i % 2 == 0 ? update() : device().Aside(update);
  }
  device().Join();
  for (std::size_t i = 0; i < updates.size(); ++i) {
    updates[i].Check([&](int r, int c) { return factors[i].Sum(r, c); });
    if (i % 4 < 3) biases[i].Check([&](int /*r*/, int c) { return factors[i].SumOfRow(c); });
  }
}

TEST_P(Epilogues, PinnedWeightsGiveTheSameSums) {
  CheckPinned<float>(kSumError);
  CheckPinned<Bf16>(kSumError);
}

// Each factor is within 1/250 of its range, or the weights within 1/126, and the errors add up at random.
TEST_P(Epilogues, PinnedWeightsInInt8GiveNearlyTheSameSums) {
  device().AllowInt8(true);
  CheckPinned<float>(0.05);
}

TEST_P(Epilogues, Int8KeepsNaNToItsOwnRow) {
  device().AllowInt8(true);
  HostMatrix x = RandomMatrix(random_, 4, 50);
  x(0, 7) = NAN, x(1, 49) = -NAN, x(2, 0) = INFINITY;
  const CuMatrix<float> in(device(), x), weights(device(), RandomMatrix(random_, 3, 50)), out(device(), 4, 3);
  device().Pin(weights.View().data);
  Gemm(device(), AsIs(in.View()), Transposed(weights.View()), Store<float>{out.View()});
  device().Unpin(weights.View().data);
  const HostMatrix sums = out.ToHost();
  for (int r = 0; r < 4; ++r) EXPECT_EQ(AllFinite(sums.Row(r)), r == 3) << "row " << r;
}

TEST_P(Epilogues, WeightsInHalvesKeepEveryBit) {
  HostMatrix values = RandomMatrix(random_, 3, 50);
  using Limits = std::numeric_limits<float>;
  std::ranges::copy(
      std::array{0.0F, -0.0F, 1 + 0x1p-8F, -1 - 0x3p-8F, Limits::max(), Limits::min(), -INFINITY},
      values.values.begin());
  DeviceMemory upper(device()), lower(device());
  const WeightView halves{{nullptr, 3, 50}, upper.Matrix<Bf16>(3, 50), lower.Matrix<std::int16_t>(3, 50)};
  const auto round_trip = [&] {
    device().Apply(3, 50, CopyWeights{{UploadToScratch(device(), values)}, halves});
    return DownloadResult(device(), 3, 50,
                          [&](MatrixView<float> dense) { return CopyWeights{halves, {dense}}; });
  };
  EXPECT_TRUE(SameBytes(round_trip(), values));
  values(0, 0) = FloatOfBits(0x7fffffff);
  EXPECT_TRUE(std::isnan(round_trip()(0, 0)));
  EXPECT_TRUE(std::isnan(ToHost(device(), halves.upper)(0, 0)));
}

TEST_P(Epilogues, EveryOptionOfStore) {
  for (const Role role : {Role::kForward, Role::kBackward, Role::kGradient}) {
    CheckEveryOptionOfStore<float, float>(role);
    CheckEveryOptionOfStore<Bf16, float>(role);
    CheckEveryOptionOfStore<Bf16, Bf16>(role);
  }
}

// A long inner dimension may be split, but the parts must be added in a fixed order.
TEST_P(Epilogues, LongSumsGiveTheSameBytesEachTime) {
  for (const Role role : {Role::kForward, Role::kBackward, Role::kGradient}) {
    const Shape shape{130, 200, 5000};
    const Factors<Bf16> factors(device(), random_, shape, role);
    const auto first = Unset<float>(shape), second = Unset<float>(shape);
    factors.MultiplyInto(Store<float>{first.View()});
    factors.MultiplyInto(Store<float>{second.View()});
    EXPECT_TRUE(SameBytes(first.Read(), second.Read())) << "role " << static_cast<int>(role);
  }
}

INSTANTIATE_ON_EACH_DEVICE(Epilogues);

}  // namespace
}  // namespace senone
