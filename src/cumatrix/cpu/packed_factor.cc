#include "cumatrix/cpu/packed_factor.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <tuple>
#include <type_traits>
#include <vector>

#include "cumatrix/cpu/matmul.h"
#include "cumatrix/cpu/panels.h"

namespace senone {
namespace {

PackedFactor PackInInt8(const CpuThreads& threads, Operand<float> b) {
  const InstructionSet set = threads.Instructions();
  const int inner = b.Rows(), cols = b.Cols();
  PackedFactor packed{AllocateHostBlock(PanelElements<std::int8_t>(inner, cols))};
  ColumnScales& scales = packed.scales.emplace(std::vector<float>(cols), std::vector<float>(cols));
  const int largest = CpuHasInt8() ? 127 : 63;  // Without VNNI, pairs of products are added in 16 bits.
  threads.Share(CeilDiv(cols, kPanelCols), [&](int p, int /*thread*/) {
    const int first = p * kPanelCols, count = std::min(kPanelCols, cols - first);
    std::vector<std::int8_t> room(PanelElements<std::int8_t>(inner, kPanelCols));
    const MatrixView<std::int8_t> levels{room.data(), count, inner,
                                         static_cast<int>(room.size() / kPanelCols)};
    QuantizeWeights(set, ColsOf(b, first, count), largest, levels, scales, first);
    std::int8_t* const panel = static_cast<std::int8_t*>(packed.panels.get()) + p * room.size();
    if (HasPanelKernel<std::uint8_t>(set)) return PackPanels(set, Transposed(levels), panel);
    std::ranges::copy(room, panel);
  });
  return packed;
}

template <class T>
PackedFactor PackFactor(const CpuThreads& threads, Operand<T> b, bool in_int8) {
  if constexpr (std::is_same_v<T, float>) {
    // Beyond that many terms, a sum might not fit 32 bits.
    if (in_int8 && b.Rows() <= 1 << 16) return PackInInt8(threads, b);
  }
  PackedFactor packed{AllocateHostBlock(sizeof(T) * PanelElements<T>(b.Rows(), b.Cols()))};
  PackAllPanels(threads, b, static_cast<T*>(packed.panels.get()));
  return packed;
}

}  // namespace

template <class T>
std::shared_ptr<const PackedFactor> PackedFactor::Of(const CpuThreads& threads, Operand<T> b, bool in_int8) {
  static std::mutex mutex;
  static std::map<std::tuple<const void*, bool, int, int, bool, InstructionSet>,
                  std::weak_ptr<const PackedFactor>>
      in_use;
  const std::lock_guard lock(mutex);
  std::erase_if(in_use, [](const auto& entry) { return entry.second.expired(); });
  auto& known = in_use[{b.view.data, b.transposed, b.Rows(), b.Cols(), in_int8, threads.Instructions()}];
  std::shared_ptr<const PackedFactor> packed = known.lock();
  if (!packed) known = packed = std::make_shared<const PackedFactor>(PackFactor(threads, b, in_int8));
  return packed;
}

template <class T>
void PackAllPanels(const CpuThreads& threads, Operand<T> b, T* panels) {
  const int width = std::min(8 * kPanelCols, RoundUp(CeilDiv(b.Cols(), threads.Count()), kPanelCols));
  threads.Share(CeilDiv(b.Cols(), width), [&](int task, int /*thread*/) {
    const int first = task * width;
    PackPanels(threads.Instructions(), ColsOf(b, first, std::min(width, b.Cols() - first)),
               panels + PanelElements<T>(b.Rows(), first));
  });
}

template std::shared_ptr<const PackedFactor> PackedFactor::Of(const CpuThreads&, Operand<float>, bool);
template std::shared_ptr<const PackedFactor> PackedFactor::Of(const CpuThreads&, Operand<Bf16>, bool);
template void PackAllPanels(const CpuThreads&, Operand<float>, float*);
template void PackAllPanels(const CpuThreads&, Operand<Bf16>, Bf16*);

}  // namespace senone
