#include "cumatrix/cpu/packed_factor.h"

#include <array>
#include <mutex>
#include <tuple>
#include <type_traits>

#include "cumatrix/cu_math.h"

namespace senone {
namespace {

// oneDNN's fastest kernels take only rows with no gaps between them.
template <class T>
MatrixView<T> Gapless(DeviceMemory& memory, int rows, int cols) {
  return {memory.Array<T>(static_cast<std::size_t>(rows) * cols), rows, cols, cols};
}

}  // namespace

template <class T>
PackedFactor::PackedFactor(Workshop& workshop, Operand<T> b, bool in_int8)
    : shop_(workshop), inner_(b.Rows()), cols_(b.Cols()) {
  static std::mutex mutex;
  static std::map<std::tuple<const void*, bool, int, int, bool>, std::weak_ptr<const Packed>> in_use;
  const std::lock_guard lock(mutex);
  std::erase_if(in_use, [](const auto& entry) { return entry.second.expired(); });
  auto& known = in_use[{b.view.data, b.transposed, inner_, cols_, in_int8}];
  packed_ = known.lock();
  if (!packed_) known = packed_ = std::make_shared<const Packed>(PackWeights(b, in_int8));
}

template <class T>
PackedFactor::Packed PackedFactor::PackWeights(Operand<T> b, bool in_int8) const {
  Matmul& matmul = shop_.matmul;
  const auto pack_for = [&]<class In, class Sum>(In /*input*/, Sum /*sum*/, const dnnl::memory& weights) {
    return matmul.Packed(matmul.Wrap(MatrixView<In>{nullptr, kBlockRows, inner_, inner_}), weights,
                         matmul.Wrap(MatrixView<Sum>{nullptr, kBlockRows, cols_, cols_}));
  };
  if constexpr (std::is_same_v<T, float>) {
    // Beyond that many terms, a sum might not fit 32 bits.
    if (in_int8 && inner_ <= 1 << 16) {
      DeviceMemory memory(shop_.device);
      const MatrixView<std::int8_t> levels = Gapless<std::int8_t>(memory, cols_, inner_);
      // Without VNNI, pairs of products are added in 16 bits.
      ColumnScales scales = QuantizeWeights(shop_.instructions, b, CpuHasInt8() ? 127 : 63, levels);
      return {pack_for(std::uint8_t{}, std::int32_t{}, matmul.Wrap(levels, /*transposed=*/true)),
              std::move(scales)};
    }
  }
  return {pack_for(T{}, float{}, matmul.Wrap(b.view, b.transposed)), std::nullopt};
}

template <class In, class Sum>
void PackedFactor::Run(MatrixView<In> a, MatrixView<Sum> c) {
  const dnnl::memory inputs = shop_.matmul.Wrap(a), sums = shop_.matmul.Wrap(c);
  Matmul::Plan& plan = plans_[a.rows];
  if (!plan.primitive) plan = shop_.matmul.PlanFor(inputs, packed_->weights, sums);
  shop_.matmul.Run(plan, inputs, packed_->weights, sums);
}

template <class T>
MatrixView<const float> PackedFactor::Multiply(MatrixView<const T> a, MatrixView<float> wanted) {
  // The extra rows hold whatever was there before, and their sums are not used.
  const int rows = a.rows <= 32 ? a.rows : RoundUp(a.rows, 16);
  const bool direct = wanted && (packed_->scales || (wanted.stride == cols_ && rows == a.rows));
  const MatrixView<float> sums = direct ? wanted : Gapless<float>(shop_.sums, rows, cols_);
  if constexpr (std::is_same_v<T, float>) {
    if (const std::optional<ColumnScales>& scales = packed_->scales) {
      const auto levels = Gapless<std::uint8_t>(shop_.inputs, rows, inner_);
      const auto integers = Gapless<std::int32_t>(shop_.integer_sums, rows, cols_);
      std::array<RowScale, kBlockRows> row_scales;
      QuantizeRows(shop_.instructions, a, levels, row_scales);
      Run(levels, integers);
      Dequantize(shop_.instructions, integers, row_scales, *scales, sums.Rows(0, a.rows));
      return sums.Rows(0, a.rows);
    }
  }
  if (a.stride == a.cols && rows == a.rows) {
    Run(a, sums);
  } else {
    const MatrixView<T> inputs = Gapless<T>(shop_.inputs, rows, inner_);
    Copy(shop_.device, a, inputs.Rows(0, a.rows));
    Run(inputs, sums);
  }
  return sums.Rows(0, a.rows);
}

template PackedFactor::PackedFactor(Workshop&, Operand<float>, bool);
template PackedFactor::PackedFactor(Workshop&, Operand<Bf16>, bool);
template MatrixView<const float> PackedFactor::Multiply(MatrixView<const float>, MatrixView<float>);
template MatrixView<const float> PackedFactor::Multiply(MatrixView<const Bf16>, MatrixView<float>);

}  // namespace senone
