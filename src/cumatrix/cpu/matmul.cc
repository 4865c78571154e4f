#include "cumatrix/cpu/matmul.h"

namespace senone {
namespace {

// Each of oneDNN's instruction sets has the bits of those that it includes. ONEDNN_MAX_CPU_ISA can lower it.
bool LibraryUses(dnnl::cpu_isa wanted) {
  const auto bits = static_cast<unsigned>(wanted);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & bits) == bits;
}

}  // namespace

bool CpuHasBf16() { return LibraryUses(dnnl::cpu_isa::avx512_core_bf16); }
bool CpuHasInt8() {
  return LibraryUses(dnnl::cpu_isa::avx512_core_vnni) || LibraryUses(dnnl::cpu_isa::avx2_vnni);
}

dnnl::engine Matmul::SharedEngine() {
  static const dnnl::engine kEngine(dnnl::engine::kind::cpu, 0);
  return kEngine;
}

dnnl::matmul::primitive_desc Matmul::Describe(const dnnl::memory::desc& a, const dnnl::memory::desc& b,
                                              const dnnl::memory::desc& c) const {
  // oneDNN's own scratch memory would tie a primitive to the thread that made it.
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
#if DNNL_VERSION_MAJOR >= 3
  return {engine_, a, b, c, attributes};
#else
  return {dnnl::matmul::desc(a, b, c), attributes, engine_};
#endif
}

dnnl::memory Matmul::Packed(const dnnl::memory& a, dnnl::memory b, const dnnl::memory& c) {
#if DNNL_VERSION_MAJOR >= 3
  const dnnl::memory::desc any(b.get_desc().get_dims(), b.get_desc().get_data_type(),
                               dnnl::memory::format_tag::any);
#else
  const dnnl::memory::desc any(b.get_desc().dims(), b.get_desc().data_type(), dnnl::memory::format_tag::any);
#endif
  dnnl::memory packed(Describe(a.get_desc(), any, c.get_desc()).weights_desc(), engine_);
  dnnl::reorder(b, packed).execute(stream_, b, packed);
  stream_.wait();
  return packed;
}

Matmul::Plan Matmul::PlanFor(const dnnl::memory& a, const dnnl::memory& b, const dnnl::memory& c) const {
  const dnnl::matmul::primitive_desc product = Describe(a.get_desc(), b.get_desc(), c.get_desc());
  return {dnnl::matmul(product), product.scratchpad_desc()};
}

void Matmul::Run(const Plan& plan, const dnnl::memory& a, const dnnl::memory& b, const dnnl::memory& c) {
  const dnnl::memory scratch(plan.scratch, engine_, scratch_.Array<std::byte>(plan.scratch.get_size()));
  plan.primitive.execute(
      stream_, {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, c}, {DNNL_ARG_SCRATCHPAD, scratch}});
  stream_.wait();
}

}  // namespace senone
