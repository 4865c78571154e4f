#pragma once

#include "cumatrix/device.h"

namespace senone {

// A device that does nothing but count the memory that it is asked for. Its addresses must not be followed.
class MeasuringDevice final : public Device {
 public:
  std::size_t BytesInUse() const { return in_use_; }

  std::string Name() const override { return "no device"; }
  bool IsGpu() const override { return false; }
  Precision FastestPrecision() const override { return Precision::kFp32; }
  std::size_t MemoryBytes() const override { return SIZE_MAX; }

  void* Allocate(std::size_t bytes) override {
    auto block = std::make_unique<Block>(bytes);
    in_use_ += bytes;
    return block.release();
  }
  void Free(void* memory) noexcept override {
    in_use_ -= std::unique_ptr<Block>(static_cast<Block*>(memory))->bytes;
  }

  void Upload(void* /*to*/, const void* /*from*/, std::size_t /*bytes*/) override {}
  void Download(void* /*to*/, const void* /*from*/, std::size_t /*bytes*/) override {}
  MatrixView<float> Scratch(int rows, int cols) override { return {&scratch_, rows, cols, cols}; }
  void Apply(int /*rows*/, int /*cols*/, const ElementOp& /*op*/) override {}
  void ApplyToRows(int /*rows*/, int /*cols*/, const RowOp& /*op*/) override {}
  void ApplyToColumns(const ColumnOp& /*op*/) override {}
  void ApplyToGraphs(const GraphOp& /*op*/) override {}

 private:
  struct alignas(128) Block {
    explicit Block(std::size_t size) : bytes(size) {}

    std::size_t bytes;
  };

  void LibraryProduct(const StoredProductOp& /*op*/) override {}

  std::size_t in_use_ = 0;
  float scratch_ = 0;
};

}  // namespace senone
