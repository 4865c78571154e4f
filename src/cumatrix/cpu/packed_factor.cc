#include "cumatrix/cpu/packed_factor.h"

#include <array>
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
  Matmul& matmul = shop_.matmul;
  const auto pack_for = [&]<class In, class Sum>(In /*input*/, Sum /*sum*/, const dnnl::memory& weights) {
    weights_ = matmul.Packed(matmul.Wrap(MatrixView<In>{nullptr, kBlockRows, inner_, inner_}), weights,
                             matmul.Wrap(MatrixView<Sum>{nullptr, kBlockRows, cols_, cols_}));
  };
  if constexpr (std::is_same_v<T, float>) {
    // Beyond that many terms, a sum might not fit 32 bits.
    if (in_int8 && inner_ <= 1 << 16) {
      DeviceMemory memory(shop_.device);
      const MatrixView<std::int8_t> levels = Gapless<std::int8_t>(memory, cols_, inner_);
      // Without VNNI, pairs of products are added in 16 bits.
      scales_ = QuantizeWeights(shop_.instructions, b, CpuHasInt8() ? 127 : 63, levels);
      pack_for(std::uint8_t{}, std::int32_t{}, matmul.Wrap(levels, /*transposed=*/true));
      return;
    }
  }
  pack_for(T{}, float{}, matmul.Wrap(b.view, b.transposed));
}

template <class In, class Sum>
void PackedFactor::Run(MatrixView<In> a, MatrixView<Sum> c) {
  const dnnl::memory inputs = shop_.matmul.Wrap(a), sums = shop_.matmul.Wrap(c);
  dnnl::matmul& plan = plans_[a.rows];
  if (!plan) plan = shop_.matmul.Plan(inputs, weights_, sums);
  shop_.matmul.Run(plan, inputs, weights_, sums);
}

template <class T>
MatrixView<const float> PackedFactor::Multiply(MatrixView<const T> a) {
  // The extra rows hold whatever was there before, and their sums are not used.
  const int rows = a.rows <= 32 ? a.rows : RoundUp(a.rows, 16);
  const MatrixView<float> sums = Gapless<float>(shop_.sums, rows, cols_);
  if constexpr (std::is_same_v<T, float>) {
    if (scales_) {
      const auto levels = Gapless<std::uint8_t>(shop_.inputs, rows, inner_);
      const auto integers = Gapless<std::int32_t>(shop_.integer_sums, rows, cols_);
      std::array<RowScale, kBlockRows> row_scales;
      QuantizeRows(shop_.instructions, a, levels, row_scales);
      Run(levels, integers);
      Dequantize(shop_.instructions, integers, row_scales, *scales_, sums.Rows(0, a.rows));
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
template MatrixView<const float> PackedFactor::Multiply(MatrixView<const float>);
template MatrixView<const float> PackedFactor::Multiply(MatrixView<const Bf16>);

}  // namespace senone
