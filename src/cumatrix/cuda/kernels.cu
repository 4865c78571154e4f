#include <algorithm>
#include <bit>

#include "cumatrix/cuda/block_team.cuh"
#include "cumatrix/cuda/kernels.h"
#include "cumatrix/cuda/launch.cuh"

namespace senone {
namespace {

constexpr int kElementThreads = 256;
constexpr int kPack = 4;

template <class Op>
constexpr int kPackOf = kPack;
template <class Op>
  requires requires { Op::kPack; }
constexpr int kPackOf<Op> = Op::kPack;

// Threads go along a row as far as it reaches, then down.
LaunchShape ElementShape(int rows, int cols) {
  constexpr unsigned kMostBlocksAcross = 65535;
  const unsigned across = std::min<unsigned>(std::bit_ceil<unsigned>(cols), kElementThreads);
  const unsigned down = kElementThreads / across;
  return {{CeilDiv<unsigned>(rows, down), std::min(CeilDiv<unsigned>(cols, across), kMostBlocksAcross)},
          {across, down}};
}

template <class Body>
__device__ __forceinline__ void ForThisThreadsElements(int rows, int cols, Body body) {
  const int r = blockIdx.x * blockDim.y + threadIdx.y;
  if (r >= rows) return;
#pragma unroll 1
  for (int c = blockIdx.y * blockDim.x + threadIdx.x; c < cols; c += gridDim.y * blockDim.x) body(r, c);
}

template <class Op>
__global__ void __launch_bounds__(kElementThreads) ElementKernel(int rows, int cols, Op op) {
  AwaitEarlierKernels();
  Prepare(op);
  ForThisThreadsElements(rows, cols, [&](int r, int c) { op(r, c); });
}

template <class Op>
__global__ void __launch_bounds__(kElementThreads) PackedKernel(int rows, int cols, Op op) {
  AwaitEarlierKernels();
  Prepare(op);
  constexpr int kWidth = kPackOf<Op>;
  ForThisThreadsElements(rows, CeilDiv(cols, kWidth), [&](int r, int pack) {
    if ((pack + 1) * kWidth <= cols) return op.template Run<kWidth>(r, pack * kWidth);
#pragma unroll 1
    for (int c = pack * kWidth; c < cols; ++c) op(r, c);
  });
}

template <class Op>
__global__ void __launch_bounds__(1024, 1) RowKernel(Op op) {
  AwaitEarlierKernels();
  Prepare(op);
  op(BlockTeam(), blockIdx.x);
}

// A block takes 32 columns of one part, N to a thread; the rest of its threads take turns with the rows.
constexpr int kColumnThreads = 256, kBlockColumns = 32;

template <class Op, int N>
__global__ void __launch_bounds__(kColumnThreads) ColumnKernel(Op op) {
  constexpr int kAcross = kBlockColumns / N, kDown = kColumnThreads / kAcross, kInFlight = 8;
  constexpr int kSums = decltype(op.terms)::kSums;
  __shared__ float of_threads[kSums][kDown][kBlockColumns];
  AwaitEarlierKernels();
  Prepare(op);
  const int across = threadIdx.x % kAcross * N, down = threadIdx.x / kAcross, part = blockIdx.y;
  const int c = blockIdx.x * kBlockColumns + across, first = part * op.rows_per_part;
  const int end = c < op.terms.values.cols ? first + min(op.rows_per_part, op.terms.values.rows - first) : 0;
  float results[kSums][N];
  for (int i = 0; i < kSums * N; ++i) results[i / N][i % N] = Neutral(op.reducer);
  for (int r = first + down; r < end; r += kInFlight * kDown) {
    decltype(op.terms.template Fetch<N>(r, c)) fetched[kInFlight];
#pragma unroll
    for (int j = 0; j < kInFlight; ++j)
      fetched[j] = op.terms.template Fetch<N>(min(r + j * kDown, end - 1), c);
#pragma unroll
    for (int j = 0; j < kInFlight; ++j) {
      for (int i = 0; i < N; ++i) {
        if (r + j * kDown >= end) continue;
        const Sums<kSums> terms = op.terms.Term(fetched[j], i);
        for (int k = 0; k < kSums; ++k) results[k][i] = Combine(op.reducer, results[k][i], terms[k]);
      }
    }
  }
  for (int i = 0; i < kSums * N; ++i) of_threads[i / N][down][across + i % N] = results[i / N][i % N];
  __syncthreads();
  const int k = threadIdx.x / kBlockColumns, lane = threadIdx.x % kBlockColumns;
  const int column = blockIdx.x * kBlockColumns + lane;
  if (k >= kSums || column >= op.terms.values.cols) return;
  float result = Neutral(op.reducer);
  for (int other = 0; other < kDown; ++other)
    result = Combine(op.reducer, result, of_threads[k][other][lane]);
  Deliver(op.epilogue, part * kSums + k, column, result);
}

// On capabilities 10 and 12, cuBLAS may read these factors before it waits for this kernel (NVIDIA's bug
// CUB-10409), so it must not start until they are written.
__global__ void SgdFactorsKernel(SgdStep step, float* factors) {
  AwaitEarlierKernels(/*next_starts_early=*/false);
  step.Prepare();
  factors[0] = -step.rate;
  factors[1] = step.decay;
  __threadfence();
}

}  // namespace

void LaunchElementOp(const Queue& queue, int rows, int cols, const ElementOp& op) {
  std::visit(
      [&]<class Op>(const Op& typed) {
        if constexpr (requires { typed.IsAligned(kPack); }) {
          if (typed.IsAligned(kPackOf<Op>))
            return Launch(queue, ElementShape(rows, CeilDiv(cols, kPackOf<Op>)), PackedKernel<Op>, rows, cols,
                          typed);
        }
        Launch(queue, ElementShape(rows, cols), ElementKernel<Op>, rows, cols, typed);
      },
      op);
}

void LaunchRowOp(const Queue& queue, int rows, int cols, const RowOp& op) {
  // Few rows need many threads each, to fill the GPU; many rows do better with fewer, which synchronise less.
  const int elements_per_thread = rows > 4 * queue.gpu.multiprocessors ? 96 : 24;
  const auto threads = Clamp<unsigned>(std::bit_ceil<unsigned>(cols / elements_per_thread), kWarp, 1024);
  // Blocks that start early crowd on the few multiprocessors that are free by then, which long rows pay for.
  const LaunchShape shape{
      .grid = dim3(rows), .block = threads, .starts_early = std::int64_t{rows} * cols < (1 << 20)};
  std::visit([&]<class Op>(const Op& typed) { Launch(queue, shape, RowKernel<Op>, typed); }, op);
}

void LaunchColumnOp(const Queue& queue, const ColumnOp& op) {
  std::visit(
      [&]<class Op>(const Op& typed) {
        const auto values = typed.terms.values;
        const dim3 grid(CeilDiv(values.cols, kBlockColumns), CeilDiv(values.rows, typed.rows_per_part));
        // An aligned pack that starts inside a row ends inside its stride; what it has past the edge is not
        // used.
        const bool packed = typed.terms.IsAligned(kPack);
        Launch(queue, {grid, kColumnThreads}, packed ? ColumnKernel<Op, kPack> : ColumnKernel<Op, 1>, typed);
      },
      op);
}

void LaunchSgdFactors(const Queue& queue, const SgdStep& step, float* factors) {
  Launch(queue, {1, 1}, SgdFactorsKernel, step, factors);
}

}  // namespace senone
