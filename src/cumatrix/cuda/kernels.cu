#include <algorithm>
#include <bit>

#include "cumatrix/cuda/kernels.h"
#include "cumatrix/cuda/launch.cuh"

namespace senone {
namespace {

constexpr int kElementThreads = 256;
constexpr int kPack = 4;

// Threads go along a row as far as it reaches, then down.
LaunchShape ElementShape(int rows, int cols) {
  constexpr unsigned kMostBlocksAcross = 65535;
  const unsigned across = std::min<unsigned>(std::bit_ceil<unsigned>(cols), kElementThreads);
  const unsigned down = kElementThreads / across;
  return {{CeilDiv<unsigned>(rows, down), std::min(CeilDiv<unsigned>(cols, across), kMostBlocksAcross)}, {across, down}};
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

// Maps carry most of the element-wise traffic, so they move four elements at a time.
template <class In, class Epilogue>
__global__ void __launch_bounds__(kElementThreads) PackedMapKernel(int rows, int cols, Map<In, Epilogue> op) {
  AwaitEarlierKernels();
  Prepare(op);
  ForThisThreadsElements(rows, CeilDiv(cols, kPack), [&](int r, int pack) {
    const int c = pack * kPack;
    if (c + kPack > cols) {
#pragma unroll 1
      for (int rest = c; rest < cols; ++rest) op(r, rest);
      return;
    }
    const Pack<In, kPack> in = LoadPack<kPack>(&op.in(r, c));
    op.epilogue.Finish(r, c, Pack<float, kPack>{{in[0], in[1], in[2], in[3]}}, op.epilogue.template Fetch<kPack>(r, c));
  });
}

// The team of row_ops.h: a block of whole warps.
struct BlockTeam {
  template <class Body>
  __device__ __forceinline__ void ForEach(int n, Body body) const {
#pragma unroll 4
    for (int i = threadIdx.x; i < n; i += blockDim.x) body(i);
  }

  template <class Term>
  __device__ __forceinline__ float Reduce(Reducer reducer, int n, Term term) const {
    float result = Neutral(reducer);
    ForEach(n, [&](int i) { result = Combine(reducer, result, term(i)); });
    return AcrossBlock(reducer, result);
  }

  __device__ void Sync() const { __syncthreads(); }
  __device__ bool Leads() const { return threadIdx.x == 0; }

 private:
  __device__ __forceinline__ static float AcrossWarp(Reducer reducer, float value) {
    for (int distance = kWarp / 2; distance > 0; distance /= 2) {
      value = Combine(reducer, value, __shfl_xor_sync(kAllLanes, value, distance));
    }
    return value;
  }

  __device__ __forceinline__ static float AcrossBlock(Reducer reducer, float value) {
    __shared__ float of_warps[kWarp];
    value = AcrossWarp(reducer, value);
    __syncthreads();  // The reduction before this one has been read.
    if (threadIdx.x % kWarp == 0) of_warps[threadIdx.x / kWarp] = value;
    __syncthreads();
    const unsigned lane = threadIdx.x % kWarp;
    return AcrossWarp(reducer, lane < blockDim.x / kWarp ? of_warps[lane] : Neutral(reducer));
  }
};

template <class Op>
__global__ void __launch_bounds__(1024, 1) RowKernel(Op op) {
  AwaitEarlierKernels();
  Prepare(op);
  op(BlockTeam(), blockIdx.x);
}

// A block takes 32 columns of one part; its warps take turns with the rows.
constexpr int kColumnWarps = 16;

template <class Op>
__global__ void __launch_bounds__(kColumnWarps* kWarp) ColumnKernel(Op op) {
  __shared__ float of_warps[kColumnWarps][kWarp];
  AwaitEarlierKernels();
  Prepare(op);
  const int c = blockIdx.x * kWarp + threadIdx.x, part = blockIdx.y;
  const int first = part * op.rows_per_part;
  const bool inside = c < op.terms.values.cols;
  const int end = inside ? first + min(op.rows_per_part, op.terms.values.rows - first) : 0;
  float result = Neutral(op.reducer);
#pragma unroll 8
  for (int r = first + threadIdx.y; r < end; r += kColumnWarps) result = Combine(op.reducer, result, op.terms(r, c));
  of_warps[threadIdx.y][threadIdx.x] = result;
  __syncthreads();
  if (threadIdx.y != 0 || !inside) return;
  for (int warp = 1; warp < kColumnWarps; ++warp) result = Combine(op.reducer, result, of_warps[warp][threadIdx.x]);
  Deliver(op.epilogue, part, c, result);
}

}  // namespace

void LaunchElementOp(const Queue& queue, int rows, int cols, const ElementOp& op) {
  std::visit(
      [&]<class Op>(const Op& typed) {
        if constexpr (requires { typed.epilogue; }) {
          if (typed.in.IsAligned(kPack) && typed.epilogue.IsAligned(kPack)) {
            void (*kernel)(int, int, Op) = PackedMapKernel;
            return Launch(queue, ElementShape(rows, CeilDiv(cols, kPack)), kernel, rows, cols, typed);
          }
        }
        Launch(queue, ElementShape(rows, cols), ElementKernel<Op>, rows, cols, typed);
      },
      op);
}

void LaunchRowOp(const Queue& queue, int rows, int cols, const RowOp& op) {
  // Few rows need many threads each, to fill the GPU; many rows do better with fewer, which synchronise less.
  const int elements_per_thread = rows > 4 * queue.gpu.multiprocessors ? Tune("T_ROWE", 32) : Tune("T_ROWF", 8);
  const unsigned threads = Clamp<unsigned>(std::bit_ceil<unsigned>(cols / elements_per_thread), kWarp, 1024);
  std::visit([&]<class Op>(const Op& typed) { Launch(queue, {static_cast<unsigned>(rows), threads}, RowKernel<Op>, typed); }, op);
}

void LaunchColumnOp(const Queue& queue, const ColumnOp& op) {
  std::visit(
      [&]<class Op>(const Op& typed) {
        const dim3 grid(CeilDiv(typed.terms.values.cols, kWarp), CeilDiv(typed.terms.values.rows, typed.rows_per_part));
        Launch(queue, {grid, {kWarp, kColumnWarps}}, ColumnKernel<Op>, typed);
      },
      op);
}

}  // namespace senone
