#include "cumatrix/cuda/persistent_recurrence.h"

#include <type_traits>

#include "cumatrix/cu_math.h"
#include "cumatrix/cuda/recurrence_kernel.h"

namespace senone {
namespace {

// Lays each direction's matrices out in the layer's workspace. Both passes get the same layout.
template <class Cell>
struct Workspace {
  struct Direction {
    MatrixView<Bf16> folded, d_hidden;
    MatrixView<float> first_step, carried;
  };

  explicit Workspace(const Recurrence<Cell>& layer) {
    Lay(layer);  // Measures.
    base_ = layer.workspace->template Array<std::byte>(std::exchange(bytes_, 0));
    Lay(layer);
  }

  ResidentSweep<Cell> ForKernel(const Recurrence<Cell>& layer, int d) const {
    const Sweep<Cell>& sweep = layer.sweeps[d];
    const Direction& own = directions[d];
    return {sweep.cell,
            sweep.projection ? own.folded : sweep.recurrent,
            sweep.hidden,
            layer.shape.continues && !sweep.IsReversed() ? own.first_step : MatrixView<float>{},
            sweep.projection ? own.d_hidden : sweep.d_above,
            own.carried};
  }

  std::array<Direction, 2> directions;

 private:
  void Lay(const Recurrence<Cell>& layer) {
    const int cells = layer.sweeps[0].cell.num_cells, gates = Cell::kGates * cells;
    const bool projected = static_cast<bool>(layer.sweeps[0].projection);
    for (int d = 0; d < layer.directions; ++d) {
      directions[d] = {Take<Bf16>(projected ? gates : 0, cells), Take<Bf16>(projected ? layer.shape.Rows() : 0, cells),
                       Take<float>(layer.shape.streams, gates), Take<float>(layer.shape.streams, cells)};
    }
  }

  template <class T>
  MatrixView<T> Take(int rows, int cols) {
    const std::ptrdiff_t stride = DeviceMemory::Stride<T>(cols);
    const std::size_t offset = std::exchange(bytes_, bytes_ + rows * stride * sizeof(T));
    return {base_ == nullptr ? nullptr : reinterpret_cast<T*>(base_ + offset), rows, cols, stride};
  }

  std::byte* base_ = nullptr;
  std::size_t bytes_ = 0;
};

// Calls run(layer, workspace, kernel's arguments) if the kernels can take the layer.
template <class Run>
bool IfResident(const GpuTraits& gpu, const RecurrenceOp& op, Run run) {
  return std::visit(
      [&]<class Cell>(const Recurrence<Cell>& layer) {
        if constexpr (std::is_same_v<typename Cell::Storage, Bf16>) {
          if (!FitsOnChip(gpu, layer.sweeps[0].cell.num_cells) || Tune("T_STEPWISE", 0)) return false;
          const Workspace<Cell> workspace(layer);
          ResidentLayer<Cell> resident{layer.shape, layer.directions, {}};
          for (int d = 0; d < layer.directions; ++d) resident.sweeps[d] = workspace.ForKernel(layer, d);
          run(layer, workspace, resident);
          return true;
        }
        return false;
      },
      op);
}

}  // namespace

bool PersistentRecurrence::Forward(const RecurrenceOp& op) const {
  return IfResident(here_().gpu, op, [&](const auto& layer, const auto& workspace, const auto& resident) {
    device_.SideBySide(3 * layer.directions, [&](int task) {
      const int d = task / 3;
      const auto& sweep = layer.sweeps[d];
      if (task % 3 == 0 && sweep.projection) {
        Gemm(device_, AsIs(sweep.recurrent), AsIs(sweep.projection), Store<Bf16>{workspace.directions[d].folded});
      }
      if (task % 3 == 1) MarkUnwritten(here_(), sweep.hidden);
      if (task % 3 == 2 && resident.sweeps[d].first_step) {
        Gemm(device_, AsIs(sweep.output.Rows(sweep.cell.past, layer.shape.streams)), Transposed(sweep.recurrent),
             Store<float>{workspace.directions[d].first_step});
      }
    });
    LaunchResidentForward(here_(), resident);
    if (!layer.sweeps[0].projection) return;
    device_.SideBySide(layer.directions, [&](int d) {
      const auto& sweep = layer.sweeps[d];
      Gemm(device_, AsIs(sweep.hidden), Transposed(sweep.projection), Store<Bf16>{sweep.output});
    });
  });
}

bool PersistentRecurrence::Backward(const RecurrenceOp& op) const {
  return IfResident(here_().gpu, op, [&](const auto& layer, const auto& workspace, const auto& resident) {
    device_.SideBySide(2 * layer.directions, [&](int task) {
      const auto& sweep = layer.sweeps[task / 2];
      if (task % 2 == 0 && sweep.projection) {
        Gemm(device_, AsIs(sweep.d_above), AsIs(sweep.projection), Store<Bf16>{workspace.directions[task / 2].d_hidden});
      }
      if (task % 2 == 1) MarkUnwritten(here_(), sweep.cell.d_gates);
    });
    LaunchResidentBackward(here_(), resident);
    if (!layer.sweeps[0].projection) return;
    // d_output = d_above + d_gates(next step) Wr, where the sweep's last step has no next one.
    const int streams = layer.shape.streams, earlier_rows = layer.shape.Rows() - streams;
    device_.SideBySide(2 * layer.directions, [&](int task) {
      const auto& sweep = layer.sweeps[task / 2];
      const int earlier = sweep.IsReversed() ? streams : 0, last = sweep.IsReversed() ? 0 : earlier_rows;
      if (task % 2 == 1) return Copy(device_, sweep.d_above.Rows(last, streams), sweep.d_output.Rows(last, streams));
      Gemm(device_, AsIs(sweep.cell.d_gates.Rows(earlier - sweep.cell.past, earlier_rows)), AsIs(sweep.recurrent),
           Store<Bf16>{.out = sweep.d_output.Rows(earlier, earlier_rows), .addend = sweep.d_above.Rows(earlier, earlier_rows)});
    });
  });
}

}  // namespace senone
