#include "cumatrix/cpu/packed_factor.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <tuple>
#include <type_traits>
#include <vector>

#include "base/host_memory.h"
#include "cumatrix/cpu/matmul.h"
#include "cumatrix/cpu/panels.h"

namespace senone {

std::shared_ptr<void> FactorPacker::UnusedBlock(std::size_t bytes) {
  const auto unused = std::find_if(blocks_.lower_bound(bytes), blocks_.upper_bound(2 * bytes),
                                   [](const auto& block) { return block.second.use_count() == 1; });
  if (unused != blocks_.upper_bound(2 * bytes)) return unused->second;
  return blocks_.emplace(bytes, AllocateHostBlock(bytes))->second;
}

PackedFactor FactorPacker::PackInInt8(Operand<float> b) {
  const InstructionSet set = threads_.Instructions();
  const int inner = b.Rows(), cols = b.Cols();
  PackedFactor packed{UnusedBlock(PanelElements<std::int8_t>(inner, cols))};
  ColumnScales& scales = packed.scales.emplace(std::vector<float>(cols), std::vector<float>(cols));
  const int largest = CpuHasInt8() ? 127 : 63;  // Without VNNI, pairs of products are added in 16 bits.
  threads_.Share(CeilDiv(cols, kPanelCols), [&](int p, int /*thread*/) {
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
PackedFactor FactorPacker::PackAnew(Operand<T> b, bool in_int8) {
  if constexpr (std::is_same_v<T, float>) {
    // Beyond that many terms, a sum might not fit 32 bits.
    if (in_int8 && b.Rows() <= 1 << 16) return PackInInt8(b);
  }
  PackedFactor packed{UnusedBlock(sizeof(T) * PanelElements<T>(b.Rows(), b.Cols()))};
  PackAllPanels(threads_, b, static_cast<T*>(packed.panels.get()));
  return packed;
}

template <class T>
std::shared_ptr<const PackedFactor> FactorPacker::Pack(Operand<T> b, bool in_int8) {
  static std::mutex mutex;
  static std::map<std::tuple<const void*, bool, int, int, bool, InstructionSet>,
                  std::weak_ptr<const PackedFactor>>
      in_use;
  const std::lock_guard lock(mutex);
  std::erase_if(in_use, [](const auto& entry) { return entry.second.expired(); });
  auto& known = in_use[{b.view.data, b.transposed, b.Rows(), b.Cols(), in_int8, threads_.Instructions()}];
  std::shared_ptr<const PackedFactor> packed = known.lock();
  if (!packed) known = packed = std::make_shared<const PackedFactor>(PackAnew(b, in_int8));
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

template std::shared_ptr<const PackedFactor> FactorPacker::Pack(Operand<float>, bool);
template std::shared_ptr<const PackedFactor> FactorPacker::Pack(Operand<Bf16>, bool);
template void PackAllPanels(const CpuThreads&, Operand<float>, float*);
template void PackAllPanels(const CpuThreads&, Operand<Bf16>, Bf16*);

}  // namespace senone
