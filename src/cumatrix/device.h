#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <string>

#include "cumatrix/online_stack.h"
#include "cumatrix/operations.h"
#include "cumatrix/recurrence.h"

namespace senone {

struct GraphOp;

// How products are computed. Sums, master weights, cell state and files are float32 in all.
enum class Precision : std::uint8_t {
  kFp32,
  kTf32,  // Operands rounded to 10 bits of mantissa on tensor cores; fp32 elsewhere.
  kBf16,  // Operands and stored activations are bfloat16.
  kInt8   // On a CPU, products with packed weights are in 8 bits; fp32 elsewhere.
};

// A copy to the host, which may go on beside later work that leaves its source alone.
class Transfer {
 public:
  virtual ~Transfer() = default;

  virtual void Start(const void* from, std::size_t /*bytes*/) { bytes_ = from; }  // After all earlier work.
  virtual const void* Await() { return bytes_; }  // Shows the bytes in host memory, until the next Start.

 private:
  const void* bytes_ = nullptr;
};

// A CPU or a GPU: memory, and operations on it. Operations take effect in the order of the calls, but a GPU
// runs them later. One thread uses a device at a time.
class Device {
 public:
  using Work = std::function<void()>;

  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  virtual std::string Name() const = 0;
  virtual bool IsGpu() const = 0;
  virtual std::string Serial() const { return {}; }  // Tells one GPU from every other.
  virtual Precision FastestPrecision() const = 0;    // Of those that train as well as fp32.
  virtual void AllowTf32(bool /*allowed*/) {}
  virtual void AllowInt8(bool /*allowed*/) {}
  virtual bool HasInstructionsFor(Precision /*precision*/) const { return true; }

  virtual std::size_t MemoryBytes() const = 0;    // How much could be allocated, at most.
  virtual void* Allocate(std::size_t bytes) = 0;  // Zeroed.
  virtual void Free(void* memory) noexcept = 0;
  virtual void Upload(void* to, const void* from, std::size_t bytes) = 0;  // `from` may be reused at once.

  virtual std::unique_ptr<Transfer> NewTransfer() { return std::make_unique<Transfer>(); }
  virtual void Download(void* to, const void* from, std::size_t bytes) = 0;  // Waits for all earlier work.

  // Room for a temporary result, valid until the next call from the same line of work (see Aside).
  virtual MatrixView<float> Scratch(int rows, int cols) = 0;

  virtual void Apply(int rows, int cols, const ElementOp& op) = 0;
  virtual void ApplyToRows(int rows, int cols, const RowOp& op) = 0;
  virtual void ApplyToColumns(const ColumnOp& op) = 0;
  virtual void ApplyToGraphs(const GraphOp& op) = 0;  // See ops/graph_ops.h.

  // By default: a library product, then the epilogue as an element-wise pass if the library lacks it.
  virtual void Multiply(const ProductOp& op);

  // Says that the matrix which starts there is the second factor of many products, and stays as it is until
  // it has been unpinned as often, on every device. A device may then keep it in a layout of its own.
  virtual void Pin(const void* /*weights*/) {}
  virtual void Unpin(const void* /*weights*/) {}

  virtual void Recur(RecurrencePhase phase, const RecurrenceOp& op) { RecurStepwise(*this, phase, op); }

  // Returns false, having done nothing, if the frames should go through the other operations one by one.
  virtual bool TrainOnline(const OnlineStack& /*stack*/) { return false; }

  // Starts a new line of work, which follows everything before it but may overlap what comes after, up to
  // Join.
  virtual void Aside(const Work& work) { work(); }
  virtual void Join() {}

  // As an Aside with nothing but this update, which lets the device run several as one. Returns false, having
  // done nothing, if that would not pay.
  virtual bool Postpone(const GradientProduct<Bf16>& /*update*/) { return false; }
  virtual bool Postpone(const BiasUpdate& /*update*/) { return false; }

  // Runs work(0) .. work(count - 1), which may overlap each other. What comes after waits for all of them.
  virtual void SideBySide(int count, const std::function<void(int)>& work) {
    for (int i = 0; i < count; ++i) work(i);
  }

  // Runs `work`, or replays a recording of it. All calls with the same owner and key must ask for the same
  // operations on the same memory; only the memory's contents may differ.
  virtual void Replay(const void* /*owner*/, std::uint64_t /*key*/, const Work& work) { work(); }

  // For a GPU library whose work must not be recorded, yet should overlap a recording. A mark, which may be
  // recorded, is passed once all work so far is done, asides included. AfterMark gives `launch` a CUDA stream
  // that waits for the mark as it was last set or replayed; it is an aside, and these follow one another.
  virtual void Mark(int /*number*/) {}
  virtual void AfterMark(int /*number*/, const std::function<void(void* stream)>& /*launch*/) {}

 protected:
  // out = scale * a * b + addend_scale * addend, with no bias or activation.
  virtual void LibraryProduct(const StoredProductOp& op) = 0;
};

}  // namespace senone
