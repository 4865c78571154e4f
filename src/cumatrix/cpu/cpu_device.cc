#include <omp.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <tuple>
#include <type_traits>

#ifdef __x86_64__
#include <pmmintrin.h>
#endif

#include "base/control_groups.h"
#include "base/host_memory.h"
#include "base/log.h"
#include "cumatrix/cpu/loops.h"
#include "cumatrix/cpu/panels.h"
#include "cumatrix/cpu/tile_epilogues.h"
#include "cumatrix/cpu/tiled_product.h"
#include "cumatrix/cu_math.h"
#include "cumatrix/open_device.h"

namespace senone {
namespace {

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(int num_threads) : threads_(ChosenInstructionSet(), num_threads) {}

  std::string Name() const override {
    return fmt::format("the CPU, {} thread{}", threads_.Count(), threads_.Count() == 1 ? "" : "s");
  }
  bool IsGpu() const override { return false; }
  Precision FastestPrecision() const override { return Precision::kFp32; }
  void AllowInt8(bool allowed) override { int8_ = allowed; }
  bool HasInstructionsFor(Precision precision) const override {
    if (precision == Precision::kBf16) return CpuHasBf16();
    return precision == Precision::kInt8 ? CpuHasInt8() : precision == Precision::kFp32;
  }

  std::size_t MemoryBytes() const override { return HostMemoryBytes(); }
  void* Allocate(std::size_t bytes) override {
    return std::memset(AllocateHostBlock(bytes).release(), 0, bytes);
  }
  void Free(void* memory) noexcept override {
    pinned_.erase(memory);
    FreeHostBlock()(memory);
  }
  void Upload(void* to, const void* from, std::size_t bytes) override {
    std::copy_n(static_cast<const std::byte*>(from), bytes, static_cast<std::byte*>(to));
  }
  void Download(void* to, const void* from, std::size_t bytes) override { Upload(to, from, bytes); }
  MatrixView<float> Scratch(int rows, int cols) override { return scratch_.Resize(rows, cols); }

  void Apply(int rows, int cols, const ElementOp& op) override { RunElementOp(threads_, rows, cols, op); }
  void ApplyToRows(int rows, int cols, const RowOp& op) override { RunRowOp(threads_, rows, cols, op); }
  void ApplyToColumns(const ColumnOp& op) override { RunColumnOp(threads_, op); }
  void ApplyToGraphs(const GraphOp& op) override { RunGraphOp(threads_, op); }

  void Pin(const void* weights) override { ++pinned_[weights].times; }
  void Unpin(const void* weights) override {
    if (--pinned_.at(weights).times == 0) pinned_.erase(weights);
  }

  void Multiply(const ProductOp& op) override {
    if (const auto* update = std::get_if<GradientProduct<float>>(&op);
        update != nullptr && update->epilogue.IsScaledSum())
      return UpdateInPlace(*update);
    std::visit([&](const auto& product) { MultiplyInTiles(product); }, op);
  }

 private:
  struct Pinned {
    int times = 0;
    // By transposition and shape.
    std::map<std::tuple<bool, int, int>, std::shared_ptr<const PackedFactor>> factors;
  };

  void LibraryProduct(const StoredProductOp& op) override {
    std::visit([&](const auto& product) { MultiplyInTiles(product); }, op);
  }

  // The library's kernel then fetches the weights while it multiplies.
  void UpdateInPlace(GradientProduct<float> update) {
    SgdStep& step = update.epilogue;
    step.Prepare();
    const int rows = update.a.Rows(), strip = RoundUp(CeilDiv(rows, threads_.Count()), 16);
    threads_.Share(CeilDiv(rows, strip), [&](int task, int /*thread*/) {
      const int first = task * strip, count = std::min(strip, rows - first);
      Sgemm(RowsOf(update.a, first, count), update.b, step.weights.whole.Rows(first, count), -step.rate,
            step.decay);
    });
  }

  template <class T, class Epilogue>
  void MultiplyInTiles(const Product<T, Epilogue>& product) {
    const Epilogue& epilogue = product.epilogue;
    if constexpr (std::is_same_v<T, Bf16>) {
      if (!HasPanelKernel<Bf16>(threads_.Instructions()))
        return MultiplyReals(Widened(product.a, wide_a_), Widened(product.b, wide_b_), nullptr, epilogue);
    }
    constexpr bool kStores = requires { epilogue.addend; };
    const PackedFactor* const packed = kStores && !product.a.transposed ? PackedIfPinned(product.b) : nullptr;
    if constexpr (kStores && std::is_same_v<T, float>) {
      if (packed != nullptr && packed->scales) return MultiplyInInt8(product, *packed);
    }
    MultiplyReals(product.a, product.b, packed, epilogue);
  }

  template <class T, class Epilogue>
  void MultiplyReals(Operand<T> a, Operand<T> b, const PackedFactor* packed, const Epilogue& epilogue) {
    MatrixView<float> as_they_are;
    if constexpr (std::is_same_v<Epilogue, Store<float>>) {
      if (epilogue.IsLinear() && !epilogue.addend && epilogue.scale == 1) as_they_are = epilogue.out;
    }
    multiplier_.Multiply(a, b, packed, as_they_are, [&](int r, int c, MatrixView<const float> sums) {
      RunElementOp(one_thread_, sums.rows, sums.cols, Map<float, Epilogue>{sums, From(r, c, epilogue)});
    });
  }

  void MultiplyInInt8(const StoredProduct<float>& product, const PackedFactor& packed) {
    auto* const scales = row_scales_.Array<RowScale>(product.a.Rows());
    const auto finish = [&](int r, int c, MatrixView<const std::int32_t> sums) {
      Dequantize(threads_.Instructions(), sums, scales + r, *packed.scales, c, From(r, c, product.epilogue));
    };
    multiplier_.MultiplyInInt8(product.a.view, product.b, packed, scales, std::cref(finish));
  }

  template <class T>
  const PackedFactor* PackedIfPinned(Operand<T> b) {
    const auto pinned = pinned_.find(b.view.data);
    if (pinned == pinned_.end()) return nullptr;
    std::shared_ptr<const PackedFactor>& factor = pinned->second.factors[{b.transposed, b.Rows(), b.Cols()}];
    if (!factor) factor = packer_.Pack(b, int8_);
    return factor.get();
  }

  // Products of bfloat16 values are exact in float, so this gives what bfloat16 hardware does.
  Operand<float> Widened(Operand<Bf16> operand, CuMatrix<float>& room) {
    Copy(*this, operand.view, room.Resize(operand.view.rows, operand.view.cols));
    return {room.View(), operand.transposed};
  }

  CpuThreads threads_, one_thread_{threads_.Instructions(), 1};  // The second is for use inside a task.
  bool int8_ = false;
  std::map<const void*, Pinned> pinned_;  // Before all memory, which looks here when it is freed.
  FactorPacker packer_{threads_};
  TiledMultiplier multiplier_{*this, threads_};
  DeviceMemory row_scales_{*this};
  CuMatrix<float> scratch_{*this}, wide_a_{*this}, wide_b_{*this};
};

}  // namespace

void FlushDenormals() {
#ifdef __x86_64__
  _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
#endif
}

std::unique_ptr<Device> OpenCpu(int num_threads) {
  FlushDenormals();
  if (num_threads <= 0) {
    // Under OMP_PROC_BIND this thread is bound to one core, and only OpenMP knows how many there were.
    num_threads = omp_get_max_threads();
    if (std::getenv("OMP_NUM_THREADS") == nullptr) num_threads = std::min(num_threads, CpuQuota());
  }
  return std::make_unique<CpuDevice>(num_threads);
}

}  // namespace senone
