#pragma once

#include "cumatrix/cuda/launch.cuh"
#include "cumatrix/ops/reductions.h"

namespace senone {

__device__ __forceinline__ float AcrossWarp(Reducer reducer, float value) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    value = Combine(reducer, value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  return value;
}

// The team of row_ops.h: a block of whole warps.
struct BlockTeam {
  template <class Body>
  __device__ __forceinline__ void ForEach(int n, Body body) const {
#pragma unroll 4
    for (int i = threadIdx.x; i < n; i += blockDim.x) body(i);
  }

  template <class Body>
  __device__ __forceinline__ void ForEachWide(int n, bool aligned, Body body) const {
    constexpr int kWidth = 8;
    const int packs = aligned ? n / kWidth : 0;
    for (int i = threadIdx.x; i < packs; i += blockDim.x) body.template operator()<kWidth>(i * kWidth);
    for (int i = packs * kWidth + threadIdx.x; i < n; i += blockDim.x) body.template operator()<1>(i);
  }

  template <class Term>
  __device__ __forceinline__ float Reduce(Reducer reducer, int n, Term term) const {
    float result = Neutral(reducer);
    ForEach(n, [&](int i) { result = Combine(reducer, result, term(i)); });
    return AcrossBlock(reducer, result);
  }

  template <class T, class Term>
  __device__ __forceinline__ float ReduceValues(Reducer reducer, const T* x, int n, Term term) const {
    float result = Neutral(reducer);
    ForEachPack(x, n, IsPacked(x), [&]<int N>(int /*i*/, const Pack<T, N>& pack) {
      for (int j = 0; j < N; ++j) result = Combine(reducer, result, term(pack[j]));
    });
    return AcrossBlock(reducer, result);
  }

  template <class T, class Body>
  __device__ __forceinline__ void MapValues(const T* x, int n, T* out, Body body) const {
    ForEachPack(x, n, IsPacked(x) && IsPacked(out), [&]<int N>(int i, const Pack<T, N>& pack) {
      Pack<float, N> results;
      for (int j = 0; j < N; ++j) results[j] = body(pack[j]);
      StorePack(out + i, results);
    });
  }

  __device__ void Sync() const { __syncthreads(); }
  __device__ bool Leads() const { return threadIdx.x == 0; }

 private:
  static constexpr int kPackBytes = 16;

  __device__ static bool IsPacked(const void* row) {
    return reinterpret_cast<std::uintptr_t>(row) % kPackBytes == 0;
  }

  // Calls body(i, the values from i on) with packs of 16 bytes, several loads at a time, and single values
  // for the rest.
  template <class T, class Body>
  __device__ __forceinline__ static void ForEachPack(const T* x, int n, bool packed, Body body) {
    constexpr int kValues = kPackBytes / sizeof(T), kInFlight = 4;
    const int end = packed ? n / kValues * kValues : 0, stride = blockDim.x * kValues;
    for (int first = threadIdx.x * kValues; first < end; first += kInFlight * stride) {
      Pack<T, kValues> packs[kInFlight];
#pragma unroll
      for (int j = 0; j < kInFlight; ++j)
        packs[j] = LoadPack<kValues>(x + min(first + j * stride, end - kValues));
#pragma unroll
      for (int j = 0; j < kInFlight; ++j) {
        if (first + j * stride < end) body(first + j * stride, packs[j]);
      }
    }
#pragma unroll 1
    for (int i = end + threadIdx.x; i < n; i += blockDim.x) body(i, LoadPack<1>(x + i));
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

}  // namespace senone
