// The GPU as a Device. It is built as a module of its own, which OpenGpu loads.
#include <cublas_v2.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <expected>
#include <optional>
#include <string_view>
#include <type_traits>
#include <vector>

#include "cumatrix/cu_math.h"
#include "cumatrix/cuda/fused/product.h"
#include "cumatrix/cuda/gpu_choice.h"
#include "cumatrix/cuda/graph_cache.h"
#include "cumatrix/cuda/graph_kernels.h"
#include "cumatrix/cuda/kernels.h"
#include "cumatrix/cuda/lanes.h"
#include "cumatrix/cuda/online_kernel.h"
#include "cumatrix/cuda/persistent_recurrence.h"
#include "cumatrix/cuda/pinned_transfer.h"
#include "cumatrix/cuda/postponed_updates.h"
#include "cumatrix/cuda/staging_ring.h"

namespace senone {
namespace {

void Check(cublasStatus_t status, const char* doing) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw Error(fmt::format("cuBLAS failed while {}: {}", doing, cublasGetStatusString(status)));
}
using senone::Check;

cudaDeviceProp PropertiesOf(int index) {
  cudaDeviceProp properties{};
  Check(cudaGetDeviceProperties(&properties, index), "asking about the GPU");
  return properties;
}

int CapabilityOf(const cudaDeviceProp& properties) { return 10 * properties.major + properties.minor; }

std::vector<GpuCard> ListCards() {
  int count = 0;
  Check(cudaGetDeviceCount(&count), "looking for GPUs");
  std::vector<GpuCard> cards;
  for (int index = 0; index < count; ++index) {
    const cudaDeviceProp properties = PropertiesOf(index);
    int mode = cudaComputeModeDefault;
    Check(cudaDeviceGetAttribute(&mode, cudaDevAttrComputeMode, index), "asking about the GPU");
    cards.push_back({index, properties.name, CapabilityOf(properties), properties.totalGlobalMem,
                     mode == cudaComputeModeExclusiveProcess});
  }
  return cards;
}

std::expected<std::size_t, std::string> OpenCard(int index) {
  std::size_t free = 0, total = 0;
  cudaError_t status = cudaSetDevice(index);
  if (status == cudaSuccess) status = cudaMemGetInfo(&free, &total);
  if (status == cudaSuccess) return free;
  cudaGetLastError();
  return std::unexpected(cudaGetErrorString(status));
}

// Gives up this process's context only.
void CloseCard(int index) {
  if (cudaSetDevice(index) == cudaSuccess) cudaDeviceReset();
}

// Makes a GPU the current one; see OpenGpu.
cudaDeviceProp SelectGpu(std::optional<int> turn) {
  const int index = ChooseGpu(ListCards(), turn, {OpenCard, CloseCard});
  Check(cudaSetDevice(index), "opening the GPU");
  return PropertiesOf(index);
}

// That of the library which was loaded, not of the headers.
int CublasVersion() {
  int version = 0;
  for (const libraryPropertyType part : {MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL}) {
    int number = 0;
    Check(cublasGetProperty(part, &number), "telling its version");
    version = 100 * version + number;
  }
  return version;
}

// SENONE_GPU_KERNELS=portable makes a Hopper run what other GPUs do.
int UsedCapability(const cudaDeviceProp& properties) {
  const char* setting = std::getenv("SENONE_GPU_KERNELS");
  const std::string_view kernels = setting == nullptr ? "" : setting;
  if (!kernels.empty() && kernels != "portable")
    throw Error(fmt::format("SENONE_GPU_KERNELS is '{}'; it may be portable", kernels));
  const int capability = CapabilityOf(properties);
  return kernels.empty() ? capability : std::min(capability, kAmpere);
}

template <class T>
constexpr cudaDataType kLibraryType = std::is_same_v<T, float> ? CUDA_R_32F : CUDA_R_16BF;

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(const cudaDeviceProp& properties)
      : name_(properties.name),
        serial_(std::begin(properties.uuid.bytes), std::end(properties.uuid.bytes)),
        traits_{UsedCapability(properties), properties.multiProcessorCount,
                static_cast<int>(properties.sharedMemPerBlockOptin)},
        lanes_(*this, ProductsMayOverlap(CapabilityOf(properties), CublasVersion())) {}
  ~CudaDevice() override { cudaDeviceSynchronize(); }

  std::string Name() const override { return name_; }
  bool IsGpu() const override { return true; }
  std::string Serial() const override { return serial_; }
  Precision FastestPrecision() const override {
    return traits_.capability >= kAmpere ? Precision::kBf16 : Precision::kFp32;
  }
  void AllowTf32(bool allowed) override { tf32_ = allowed && traits_.capability >= kAmpere; }

  std::size_t MemoryBytes() const override {
    std::size_t free = 0, total = 0;
    Check(cudaMemGetInfo(&free, &total), "asking for free memory");
    return free;
  }

  void* Allocate(std::size_t bytes) override {
    void* memory = nullptr;
    const cudaError_t status = cudaMalloc(&memory, bytes);
    if (std::size_t free = 0, total = 0;
        status == cudaErrorMemoryAllocation && cudaMemGetInfo(&free, &total) == cudaSuccess) {
      throw Error(fmt::format("the GPU is out of memory: another {} MB were needed, and {} of {} MB are free",
                              bytes >> 20, free >> 20, total >> 20));
    }
    Check(status, "allocating memory");
    Check(cudaMemsetAsync(memory, 0, bytes, Stream()), "clearing memory");
    return memory;
  }

  void Free(void* memory) noexcept override {
    cudaDeviceSynchronize();
    graphs_.Clear();
    cudaFree(memory);
  }

  void Upload(void* to, const void* from, std::size_t bytes) override {
    staging_.Upload(Stream(), static_cast<std::byte*>(to), static_cast<const std::byte*>(from), bytes);
  }

  std::unique_ptr<Transfer> NewTransfer() override { return std::make_unique<PinnedTransfer>(*this, lanes_); }

  void Download(void* to, const void* from, std::size_t bytes) override {
    download_.Start(from, bytes);
    std::memcpy(to, download_.Await(), bytes);
  }

  MatrixView<float> Scratch(int rows, int cols) override {
    return lanes_.Current().scratch.Matrix<float>(rows, cols);
  }

  void Apply(int rows, int cols, const ElementOp& op) override { LaunchElementOp(Here(), rows, cols, op); }
  void ApplyToRows(int rows, int cols, const RowOp& op) override { LaunchRowOp(Here(), rows, cols, op); }
  void ApplyToColumns(const ColumnOp& op) override { LaunchColumnOp(Here(), op); }
  void ApplyToGraphs(const GraphOp& op) override {
    LaunchGraphOp(Here(), op, std::bind_front(&CudaDevice::Scratch, this));
  }

  void Multiply(const ProductOp& op) override {
    if (const auto* update = std::get_if<GradientProduct<float>>(&op);
        update != nullptr && update->epilogue.IsScaledSum()) {
      float* const factors = Scratch(1, 2).data;
      LaunchSgdFactors(Here(), update->epilogue, factors);
      return CallLibrary(update->a, update->b, update->epilogue.weights.whole, CUBLAS_POINTER_MODE_DEVICE,
                         factors, factors + 1);
    }
    if (!LaunchFusedProduct(Here(), op)) Device::Multiply(op);
  }

  void Recur(RecurrencePhase phase, const RecurrenceOp& op) override {
    if (phase == RecurrencePhase::kBackward && !FillsGpu(traits_, op)) postponed_.Start();
    if (!RecurPersistently(*this, Here(), phase, op)) RecurStepwise(*this, phase, op);
  }

  bool TrainOnline(const OnlineStack& stack) override { return LaunchOnlineStack(Here(), stack); }

  void Aside(const Work& work) override { lanes_.Aside(work); }
  void Join() override {
    postponed_.Start();
    lanes_.Join();
  }
  bool Postpone(const GradientProduct<Bf16>& update) override { return postponed_.Add(update); }
  bool Postpone(const BiasUpdate& update) override { return postponed_.Attach(update); }
  void SideBySide(int count, const std::function<void(int)>& work) override {
    lanes_.SideBySide(count, work);
  }

  void Replay(const void* owner, std::uint64_t key, const Work& work) override {
    Join();
    graphs_.Run(Stream(), {owner, key}, [&] {
      work();
      Join();
    });
  }

  void Mark(int number) override { lanes_.Mark(number); }
  void AfterMark(int number, const std::function<void(void*)>& launch) override {
    launch(lanes_.AfterMark(number));
  }

 private:
  cudaStream_t Stream() const { return lanes_.Current().stream.get(); }
  Queue Here() const { return {Stream(), traits_}; }

  // Set up for the current lane. A workspace for each lane keeps results the same from run to run.
  cublasHandle_t Library() {
    constexpr std::size_t kWorkspaceBytes = std::size_t{32} << 20;
    if (!library_) {
      cublasHandle_t handle = nullptr;
      Check(cublasCreate(&handle), "starting");
      library_.reset(handle);
      Check(cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION), "starting");
    }
    Check(cublasSetStream(library_.get(), Stream()), "choosing a stream");
    Check(cublasSetWorkspace(library_.get(),
                             lanes_.Current().library_workspace.Array<std::byte>(kWorkspaceBytes),
                             kWorkspaceBytes),
          "taking its workspace");
    return library_.get();
  }

  void LibraryProduct(const StoredProductOp& op) override {
    std::visit(
        [&]<class T, class Out>(const Product<T, Store<Out>>& product) {
          const auto& [a, b, store] = product;
          if (!std::is_same_v<Out, Bf16> || !store.addend) return CallLibrary(a, b, store);
          // cuBLAS would round the product before adding.
          const MatrixView<float> sums = Scratch(store.out.rows, store.out.cols);
          CallLibrary(a, b, Store<float>{sums});
          MapElements(*this, sums, store);
        },
        op);
  }

  template <class T, class Out>
  void CallLibrary(Operand<T> a, Operand<T> b, const Store<Out>& store) {
    if (store.addend && store.addend.data != store.out.data) Copy(*this, store.addend, store.out);
    const float beta = store.addend ? store.addend_scale : 0;
    CallLibrary(a, b, store.out, CUBLAS_POINTER_MODE_HOST, &store.scale, &beta);
  }

  // out = alpha a b + beta out. cuBLAS is column-major, so it is asked for out' = b' a'.
  template <class T, class Out>
  void CallLibrary(Operand<T> a, Operand<T> b, MatrixView<Out> out, cublasPointerMode_t factors_on,
                   const float* alpha, const float* beta) {
    cublasHandle_t library = Library();
    Check(cublasSetPointerMode(library, factors_on), "taking its factors");
    const auto operation = [](Operand<T> operand) { return operand.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
    Check(cublasGemmEx(library, operation(b), operation(a), out.cols, out.rows, a.Cols(), alpha, b.view.data,
                       kLibraryType<T>, b.view.stride, a.view.data, kLibraryType<T>, a.view.stride, beta,
                       out.data, kLibraryType<Out>, out.stride,
                       tf32_ && std::is_same_v<T, float> ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F,
                       CUBLAS_GEMM_DEFAULT),
          "multiplying");
  }

  std::string name_, serial_;
  GpuTraits traits_;
  bool tf32_ = false;
  GraphCache graphs_;  // Before the lanes, whose memory clears it when it is freed.
  Lanes lanes_;
  PostponedUpdates postponed_{lanes_, traits_};
  StagingRing staging_;
  PinnedTransfer download_{*this, lanes_};
  Owned<cublasHandle_t, cublasDestroy> library_;
};

}  // namespace
}  // namespace senone

extern "C" [[gnu::visibility("default")]] senone::Device* SenoneOpenCudaDevice(std::optional<int> turn) {
  return new senone::CudaDevice(senone::SelectGpu(turn));
}
