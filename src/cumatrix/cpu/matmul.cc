#include "cumatrix/cpu/matmul.h"

#include <omp.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <map>
#include <oneapi/dnnl/dnnl.hpp>
#include <string_view>

#include "base/host_memory.h"
#include "base/log.h"
#include "cumatrix/cpu/panels.h"

namespace senone {
namespace {

// While it exists, oneDNN starts no threads.
class LibraryOnOneThread {
 public:
  LibraryOnOneThread() { omp_set_num_threads(1); }
  LibraryOnOneThread(const LibraryOnOneThread&) = delete;
  LibraryOnOneThread& operator=(const LibraryOnOneThread&) = delete;
  ~LibraryOnOneThread() { omp_set_num_threads(before_); }

 private:
  int before_ = omp_get_max_threads();
};

// While it exists, this thread runs no signal handler. oneDNN's sgemm points the stack at its workspace on
// the heap, so a handler's frame would overwrite whatever lies below that.
class SignalsHeld {
 public:
  SignalsHeld() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  SignalsHeld(const SignalsHeld&) = delete;
  SignalsHeld& operator=(const SignalsHeld&) = delete;
  ~SignalsHeld() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

void CheckProduct(dnnl_status_t status) {
  if (status != dnnl_success)
    Fail("oneDNN could not multiply matrices (status {})", static_cast<int>(status));
}

// Each of oneDNN's instruction sets has the bits of those that it includes. ONEDNN_MAX_CPU_ISA can lower it.
bool LibraryUses(dnnl::cpu_isa wanted) {
  const auto bits = static_cast<unsigned>(wanted);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & bits) == bits;
}

const dnnl::engine& CpuEngine() {
  static const dnnl::engine kEngine(dnnl::engine::kind::cpu, 0);
  return kEngine;
}

template <class In>
dnnl::matmul::primitive_desc DescribeProduct(int rows, int inner, int cols) {
  using Type = dnnl::memory::data_type;
  using Tag = dnnl::memory::format_tag;
  constexpr bool kBytes = sizeof(In) == 1, kHalves = sizeof(In) == 2;
  constexpr Type kReal = kHalves ? Type::bf16 : Type::f32;
  const dnnl::memory::desc a({rows, inner}, kBytes ? Type::u8 : kReal, Tag::ab),
      b({inner, cols}, kBytes ? Type::s8 : kReal,
        kBytes ? Tag::BA16a64b4a : (kHalves ? Tag::BA16a64b2a : Tag::BA16a64b)),
      c({rows, cols}, kBytes ? Type::s32 : Type::f32, Tag::ab);
  // oneDNN's own scratch memory would tie a primitive to the thread that made it.
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
#if DNNL_VERSION_MAJOR >= 3
  return {CpuEngine(), a, b, c, attributes, /*allow_empty=*/true};
#else
  return {dnnl::matmul::desc(a, b, c), attributes, CpuEngine(), /*allow_empty=*/true};
#endif
}

void MultiplyAsPlain(MatrixView<const float> a, const float* panels, MatrixView<float> c) {
  for (int first = 0; first < c.cols; first += kPanelCols) {
    const int cols = std::min(kPanelCols, c.cols - first);
    Sgemm(AsIs(a), {{panels + PanelElements<float>(a.cols, first), a.cols, cols, kPanelCols}},
          c.Cols(first, cols));
  }
}

void MultiplyAsPlain(MatrixView<const std::uint8_t> a, const std::int8_t* levels,
                     MatrixView<std::int32_t> c) {
  const std::int32_t no_offset = 0;
  const auto stride = static_cast<int>(PanelElements<std::int8_t>(a.cols, kPanelCols) / kPanelCols);
  CheckProduct(dnnl_gemm_u8s8s32('N', 'T', 'F', c.rows, c.cols, a.cols, 1, a.data, a.stride, 0, levels,
                                 stride, 0, 0, c.data, c.stride, &no_offset));
}

}  // namespace

bool CpuHasBf16() { return LibraryUses(dnnl::cpu_isa::avx512_core_bf16); }
bool CpuHasInt8() {
  return LibraryUses(dnnl::cpu_isa::avx512_core_vnni) || LibraryUses(dnnl::cpu_isa::avx2_vnni);
}

template <class In>
bool HasPanelKernel(InstructionSet set) {
  // Any layout is taken by a slow reference loop. The names of the fast kernels begin alike.
  static const bool kFound = [] {
    const dnnl::matmul::primitive_desc product = DescribeProduct<In>(kPanelCols, kPanelCols, kPanelCols);
    return product && std::string_view(product.impl_info_str()).starts_with("brg");
  }();
  return kFound && set == InstructionSet::kAvx512;
}

void Sgemm(Operand<float> a, Operand<float> b, MatrixView<float> c, float alpha, float beta) {
  const LibraryOnOneThread alone;
  const SignalsHeld held;
  CheckProduct(dnnl_sgemm(a.transposed ? 'T' : 'N', b.transposed ? 'T' : 'N', c.rows, c.cols, a.Cols(), alpha,
                          a.view.data, a.view.stride, b.view.data, b.view.stride, beta, c.data, c.stride));
}

class Matmul::Kernels {
 public:
  template <class In>
  void Run(MatrixView<const In> a, const WeightFor<In>* panels, MatrixView<SumFor<In>> c) {
    const Kernel& kernel = KernelFor<In>(a.rows, a.cols, c.cols);
    kernel.a.set_data_handle(const_cast<In*>(a.data));
    kernel.b.set_data_handle(const_cast<WeightFor<In>*>(panels));
    kernel.c.set_data_handle(c.data);
    kernel.scratch.set_data_handle(scratch_.get());
    // The C++ interface would build a hash table for each call.
    const std::array<dnnl_exec_arg_t, 4> arguments{{{DNNL_ARG_SRC, kernel.a.get()},
                                                    {DNNL_ARG_WEIGHTS, kernel.b.get()},
                                                    {DNNL_ARG_DST, kernel.c.get()},
                                                    {DNNL_ARG_SCRATCHPAD, kernel.scratch.get()}}};
    CheckProduct(
        dnnl_primitive_execute(kernel.primitive.get(), stream_.get(), arguments.size(), arguments.data()));
    stream_.wait();
  }

 private:
  struct Kernel {
    dnnl::matmul primitive;
    dnnl::memory a, b, c, scratch;
  };

  template <class In>
  const Kernel& KernelFor(int rows, int inner, int cols) {
    constexpr std::size_t kMostKernels = 1024;  // Batches of whole utterances keep bringing new shapes.
    const std::array<int, 4> key{sizeof(In), rows, inner, cols};
    if (const auto known = kernels_.find(key); known != kernels_.end()) return known->second;
    if (kernels_.size() == kMostKernels) kernels_.clear();
    const dnnl::matmul::primitive_desc product = DescribeProduct<In>(rows, inner, cols);
    if (!product) CheckProduct(dnnl_unimplemented);
    if (const std::size_t bytes = product.scratchpad_desc().get_size(); bytes > scratch_bytes_) {
      scratch_ = AllocateHostBlock(bytes);
      scratch_bytes_ = bytes;
    }
    const auto unset = [](const dnnl::memory::desc& layout) {
      return dnnl::memory(layout, CpuEngine(), nullptr);
    };
    return kernels_[key] = {dnnl::matmul(product), unset(product.src_desc()), unset(product.weights_desc()),
                            unset(product.dst_desc()), unset(product.scratchpad_desc())};
  }

  dnnl::stream stream_{CpuEngine()};
  std::map<std::array<int, 4>, Kernel> kernels_;
  HostBlock scratch_;
  std::size_t scratch_bytes_ = 0;
};

Matmul::Matmul(InstructionSet set) : instructions_(set), kernels_(std::make_unique<Kernels>()) {}
Matmul::Matmul(Matmul&& other) noexcept = default;
Matmul::~Matmul() = default;

template <class In>
void Matmul::Multiply(MatrixView<const In> a, const WeightFor<In>* panels, MatrixView<SumFor<In>> c) {
  const LibraryOnOneThread alone;
  if constexpr (!std::is_same_v<In, Bf16>) {
    if (!HasPanelKernel<In>(instructions_)) return MultiplyAsPlain(a, panels, c);
  }
  kernels_->Run(a, panels, c);
}

template bool HasPanelKernel<Bf16>(InstructionSet);
template bool HasPanelKernel<std::uint8_t>(InstructionSet);
template void Matmul::Multiply(MatrixView<const float>, const float*, MatrixView<float>);
template void Matmul::Multiply(MatrixView<const Bf16>, const Bf16*, MatrixView<float>);
template void Matmul::Multiply(MatrixView<const std::uint8_t>, const std::int8_t*, MatrixView<std::int32_t>);

}  // namespace senone
