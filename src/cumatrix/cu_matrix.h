// Owners of device memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "base/host_matrix.h"
#include "cumatrix/device.h"

namespace senone {

// Bytes on a device. They start as zeros, only ever grow, and are lost when they do.
class DeviceMemory {
 public:
  explicit DeviceMemory(Device& device) : device_(&device) {}
  DeviceMemory(DeviceMemory&& other) noexcept
      : device_(other.device_),
        data_(std::exchange(other.data_, nullptr)),
        size_(std::exchange(other.size_, 0)) {}
  DeviceMemory& operator=(DeviceMemory&&) = delete;
  ~DeviceMemory() { Release(); }

  Device& GetDevice() const { return *device_; }

  template <class T>
  T* Array(std::size_t count) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the elements may be pointers.
    if (const std::size_t bytes = count * sizeof(T); bytes > size_) {
      // What grows once tends to grow again, and each time a GPU has to record its graphs anew.
      const std::size_t grown = size_ == 0 ? bytes : bytes + bytes / 4;
      Release();
      data_ = device_->Allocate(grown);
      size_ = grown;
    }
    return static_cast<T*>(data_);
  }

  // Rows start on cache lines, as tensor cores want and real dimensions rarely give.
  template <class T>
  static int Stride(int cols) {
    return RoundUp<int>(cols, 128 / sizeof(T));
  }

  template <class T>
  MatrixView<T> Matrix(int rows, int cols) {
    return {Array<T>(static_cast<std::size_t>(rows) * Stride<T>(cols)), rows, cols, Stride<T>(cols)};
  }

  template <class Range, class T = std::ranges::range_value_t<Range>>
  T* Upload(const Range& values) {
    T* array = Array<T>(values.size());
    const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
    if (!bytes.empty()) device_->Upload(data_, bytes.data(), bytes.size());
    return array;
  }

 private:
  void Release() {
    if (data_ != nullptr) device_->Free(std::exchange(data_, nullptr));
    size_ = 0;
  }

  Device* device_;
  void* data_ = nullptr;
  std::size_t size_ = 0;
};

// Scratch in the host's layout: floats, with no gaps between rows.
inline MatrixView<float> DenseScratch(Device& device, int rows, int cols) {
  return {device.Scratch(rows, cols).data, rows, cols, cols};
}

inline MatrixView<float> UploadToScratch(Device& device, const HostMatrix& values) {
  const MatrixView<float> dense = DenseScratch(device, values.rows, values.cols);
  device.Upload(dense.data, values.values.data(), values.values.size() * sizeof(float));
  return dense;
}

// The matrix that `operation(dense)`, an element-wise one, writes.
template <class MakeOp>
HostMatrix DownloadResult(Device& device, int rows, int cols, MakeOp operation) {
  HostMatrix values = HostMatrix::Zeros(rows, cols);
  if (values.values.empty()) return values;
  const MatrixView<float> dense = DenseScratch(device, rows, cols);
  device.Apply(rows, cols, operation(dense));
  device.Download(values.values.data(), dense.data, values.values.size() * sizeof(float));
  return values;
}

// A matrix on a device, of float or Bf16.
template <class T>
class CuMatrix {
 public:
  explicit CuMatrix(Device& device, int rows = 0, int cols = 0) : memory_(device) { Resize(rows, cols); }
  CuMatrix(Device& device, const HostMatrix& values) : memory_(device) { CopyFromHost(values); }

  MatrixView<T> View() const { return view_; }

  // The values are kept only if the shape is.
  MatrixView<T> Resize(int rows, int cols) { return view_ = memory_.Matrix<T>(rows, cols); }

  void CopyFromHost(const HostMatrix& values) {
    if (!Resize(values.rows, values.cols)) return;
    const MatrixView<float> dense = UploadToScratch(memory_.GetDevice(), values);
    memory_.GetDevice().Apply(dense.rows, dense.cols, Map<float, Store<T>>{dense, {view_}});
  }

  HostMatrix ToHost() const {
    return DownloadResult(memory_.GetDevice(), view_.rows, view_.cols,
                          [&](MatrixView<float> dense) { return Map<T, Store<float>>{view_, {dense}}; });
  }

 private:
  DeviceMemory memory_;
  MatrixView<T> view_;
};

}  // namespace senone
