#include <oneapi/dnnl/dnnl.h>
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <type_traits>

#ifdef __x86_64__
#include <pmmintrin.h>
#endif

#include "base/host_memory.h"
#include "base/log.h"
#include "cumatrix/cpu/loops.h"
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
  void Free(void* memory) noexcept override { std::free(memory); }
  void Upload(void* to, const void* from, std::size_t bytes) override { std::memcpy(to, from, bytes); }
  void Download(void* to, const void* from, std::size_t bytes) override { std::memcpy(to, from, bytes); }
  MatrixView<float> Scratch(int rows, int cols) override { return scratch_.Resize(rows, cols); }

  void Apply(int rows, int cols, const ElementOp& op) override {
    RunElementOp(instructions_, rows, cols, op);
  }
  void ApplyToRows(int rows, int cols, const RowOp& op) override { RunRowOp(instructions_, rows, cols, op); }
  void ApplyToColumns(const ColumnOp& op) override { RunColumnOp(instructions_, op); }

  // Two cases need no pass through scratch memory.
  void Multiply(const ProductOp& op) override {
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

  void LibraryProduct(const StoredProductOp& op) override {
    std::visit(
        [&]<class T, class Out>(const Product<T, Store<Out>>& product) {
          const Operand<float> a = Widened(product.a, wide_a_), b = Widened(product.b, wide_b_);
          const Store<Out>& store = product.epilogue;
          if constexpr (std::is_same_v<Out, float>) {
            if (store.addend && store.addend.data != store.out.data) Copy(*this, store.addend, store.out);
            Sgemm(store.scale, a, b, store.addend ? store.addend_scale : 0, store.out);
          } else {
            const MatrixView<float> sums = Scratch(store.out.rows, store.out.cols);
            Sgemm(1, a, b, 0, sums);
            MapElements(*this, sums, store);
          }
        },
        op);
  }

  // Products of bfloat16 values are exact in float, so this gives what bfloat16 hardware does.
  template <class T>
  Operand<float> Widened(Operand<T> operand, CuMatrix<float>& room) {
    if constexpr (std::is_same_v<T, float>) {
      return operand;
    } else {
      Copy(*this, operand.view, room.Resize(operand.view.rows, operand.view.cols));
      return {room.View(), operand.transposed};
    }
  }

  InstructionSet instructions_ = ChosenInstructionSet();
  CuMatrix<float> scratch_{*this}, wide_a_{*this}, wide_b_{*this};
};

}  // namespace

std::unique_ptr<Device> OpenCpu(int num_threads) { return std::make_unique<CpuDevice>(num_threads); }

}  // namespace senone
