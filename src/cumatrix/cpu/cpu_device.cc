#include <oneapi/dnnl/dnnl.h>
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <tuple>
#include <type_traits>

#ifdef __x86_64__
#include <pmmintrin.h>
#endif

#include "base/host_memory.h"
#include "base/log.h"
#include "cumatrix/cpu/loops.h"
#include "cumatrix/cpu/packed_factor.h"
#include "cumatrix/cu_math.h"
#include "cumatrix/open_device.h"

namespace senone {
namespace {

// Decaying state and momentum reach denormal numbers, which many CPUs handle a hundred times slower.
void FlushDenormalsOnAllThreads() {
#ifdef __x86_64__
#pragma omp parallel
  _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
#endif
}

// c = alpha a b + beta c.
void Sgemm(float alpha, Operand<float> a, Operand<float> b, float beta, MatrixView<float> c) {
  const dnnl_status_t status =
      dnnl_sgemm(a.transposed ? 'T' : 'N', b.transposed ? 'T' : 'N', c.rows, c.cols, a.Cols(), alpha,
                 a.view.data, a.view.stride, b.view.data, b.view.stride, beta, c.data, c.stride);
  if (status != dnnl_success)
    Fail("oneDNN could not multiply matrices (status {})", static_cast<int>(status));
}

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(int num_threads) {
    if (num_threads > 0) omp_set_num_threads(num_threads);
    FlushDenormalsOnAllThreads();
  }

  std::string Name() const override {
    return fmt::format("the CPU, {} thread{}", omp_get_max_threads(), omp_get_max_threads() == 1 ? "" : "s");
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
    // Touching a large block for the first time costs several times more in small pages than in huge ones.
    constexpr std::size_t kHugePage = 1 << 21;
    const bool large = bytes >= 4 * kHugePage;
    const std::size_t alignment = large ? kHugePage : kAlignment;
    void* memory = std::aligned_alloc(alignment, RoundUp(bytes, alignment));
    if (memory == nullptr) Fail("out of memory: another {} MB were needed", bytes >> 20);
    if (large) madvise(memory, bytes, MADV_HUGEPAGE);
    return std::memset(memory, 0, bytes);
  }
  void Free(void* memory) noexcept override {
    pinned_.erase(memory);
    std::free(memory);
  }
  void Upload(void* to, const void* from, std::size_t bytes) override { std::memcpy(to, from, bytes); }
  void Download(void* to, const void* from, std::size_t bytes) override { std::memcpy(to, from, bytes); }
  MatrixView<float> Scratch(int rows, int cols) override { return scratch_.Resize(rows, cols); }

  void Apply(int rows, int cols, const ElementOp& op) override {
    RunElementOp(instructions_, rows, cols, op);
  }
  void ApplyToRows(int rows, int cols, const RowOp& op) override { RunRowOp(instructions_, rows, cols, op); }
  void ApplyToColumns(const ColumnOp& op) override { RunColumnOp(instructions_, op); }

  void Pin(const void* weights) override { ++pinned_[weights].times; }
  void Unpin(const void* weights) override {
    if (--pinned_.at(weights).times == 0) pinned_.erase(weights);
  }

  void Multiply(const ProductOp& op) override {
    if (std::visit([&](const auto& product) { return MultiplyIfPinned(product); }, op)) return;
    // Two cases need no pass through scratch memory.
    if (const auto* gradient = std::get_if<GradientProduct<float>>(&op)) {
      SgdStep step = gradient->epilogue;
      step.Prepare();
      if (step.IsScaledSum()) {
        return Sgemm(-step.rate, gradient->a, gradient->b, step.decay, step.weights.whole);
      }
    }
    if (const auto* stored = std::get_if<StoredProduct<float>>(&op)) {
      const Store<float>& store = stored->epilogue;
      if (store.bias != nullptr && !store.addend) {
        Sgemm(1, stored->a, stored->b, 0, store.out);
        return MapElements(*this, store.out, store);
      }
    }
    Device::Multiply(op);
  }

 private:
  static constexpr std::size_t kAlignment = 128;

  struct Pinned {
    int times = 0;
    std::map<std::tuple<bool, int, int>, PackedFactor> factors;  // By transposition and shape.
  };

  template <class T, class Out>
  void MultiplyBlock(PackedFactor& factor, MatrixView<const T> a, const Store<Out>& store) {
    MatrixView<float> as_they_are;
    if constexpr (std::is_same_v<Out, float>) {
      if (store.IsLinear() && !store.addend && store.scale == 1) as_they_are = store.out;
    }
    const MatrixView<const float> sums = factor.Multiply(a, as_they_are);
    if (sums.data != as_they_are.data) MapElements(*this, sums, store);
  }

  template <class T, class Epilogue>
  bool MultiplyIfPinned(const Product<T, Epilogue>& product) {
    if constexpr (requires { product.epilogue.addend; }) {
      const auto& [a, b, store] = product;
      const auto pinned = pinned_.find(b.view.data);
      if (pinned == pinned_.end() || a.transposed || (std::is_same_v<T, Bf16> && !has_bf16_)) return false;
      PackedFactor& factor =
          pinned->second.factors.try_emplace({b.transposed, b.Rows(), b.Cols()}, workshop_, b, int8_)
              .first->second;
      for (int first = 0; first < a.Rows(); first += PackedFactor::kBlockRows) {
        const int rows = std::min(PackedFactor::kBlockRows, a.Rows() - first);
        Epilogue block = store;
        block.out = store.out.Rows(first, rows);
        if (store.addend) block.addend = store.addend.Rows(first, rows);
        MultiplyBlock(factor, a.view.Rows(first, rows), block);
      }
      return true;
    }
    return false;
  }

  void LibraryProduct(const StoredProductOp& op) override {
    std::visit(
        [&]<class T, class Out>(const Product<T, Store<Out>>& product) {
          const Store<Out>& store = product.epilogue;
          if constexpr (std::is_same_v<T, float>) {
            if (store.addend && store.addend.data != store.out.data) Copy(*this, store.addend, store.out);
            Sgemm(store.scale, product.a, product.b, store.addend ? store.addend_scale : 0, store.out);
          } else {
            if constexpr (std::is_same_v<Out, float>) {
              if (!store.addend && store.scale == 1) return NarrowProduct(product.a, product.b, store.out);
            }
            const MatrixView<float> sums = Scratch(store.out.rows, store.out.cols);
            NarrowProduct(product.a, product.b, sums);
            MapElements(*this, sums, store);
          }
        },
        op);
  }

  void NarrowProduct(Operand<Bf16> a, Operand<Bf16> b, MatrixView<float> c) {
    if (!has_bf16_) return Sgemm(1, Widened(a, wide_a_), Widened(b, wide_b_), 0, c);
    Matmul& matmul = workshop_.matmul;
    const dnnl::memory first = matmul.Wrap(a.view, a.transposed), second = matmul.Wrap(b.view, b.transposed),
                       sums = matmul.Wrap(c);
    matmul.Run(matmul.PlanFor(first, second, sums), first, second, sums);
  }

  // Products of bfloat16 values are exact in float, so this gives what bfloat16 hardware does.
  Operand<float> Widened(Operand<Bf16> operand, CuMatrix<float>& room) {
    Copy(*this, operand.view, room.Resize(operand.view.rows, operand.view.cols));
    return {room.View(), operand.transposed};
  }

  InstructionSet instructions_ = ChosenInstructionSet();
  bool has_bf16_ = instructions_ == InstructionSet::kAvx512 && CpuHasBf16();
  bool int8_ = false;
  std::map<const void*, Pinned> pinned_;  // Before all memory, which looks here when it is freed.
  PackedFactor::Workshop workshop_{*this, instructions_};
  CuMatrix<float> scratch_{*this}, wide_a_{*this}, wide_b_{*this};
};

}  // namespace

std::unique_ptr<Device> OpenCpu(int num_threads) { return std::make_unique<CpuDevice>(num_threads); }

}  // namespace senone
