#include "cumatrix/cuda/persistent_recurrence.h"

#include <type_traits>
#include <utility>

#include "cumatrix/cu_math.h"
#include "cumatrix/cuda/resident/kernels.h"

namespace senone {
namespace {

// Hands out one matrix after another from a block of memory. With no block, it only measures.
struct Carver {
  std::byte* base = nullptr;
  std::size_t used = 0;

  template <class T>
  MatrixView<T> Take(bool wanted, int rows, int cols) {
    if (!wanted) return {};
    const int stride = DeviceMemory::Stride<T>(cols);
    const std::size_t offset = std::exchange(used, used + sizeof(T) * rows * stride);
    return {base == nullptr ? nullptr : reinterpret_cast<T*>(base + offset), rows, cols, stride};
  }

  MatrixView<float> TakeMailbox(bool wanted, std::size_t bytes) {
    constexpr std::size_t kCols = 256;
    return Take<float>(wanted, static_cast<int>(CeilDiv(bytes, kCols * sizeof(float))), kCols);
  }
};

template <class Cell>
class PersistentLayer {
 public:
  PersistentLayer(Device& device, const Recurrence<Cell>& layer, const ResidentPlan& plan)
      : device_(device), layer_(layer), resident_{layer.shape, plan, layer.directions, {}} {
    Lay({layer.workspace->template Array<std::byte>(Lay({}))});
  }

  void Run(const Queue& queue, RecurrencePhase phase) const {
    if (phase == RecurrencePhase::kPrepare) return Prepare();
    if (phase == RecurrencePhase::kForward) {
      LaunchResidentForward(queue, resident_);
      return ForEachProjection([&](const Sweep<Cell>& sweep, int /*d*/) {
        Gemm(device_, AsIs(sweep.hidden), Transposed(sweep.projection), Store<Bf16>{sweep.output});
      });
    }
    if (phase == RecurrencePhase::kBackward) {
      ForEachProjection([&](const Sweep<Cell>& sweep, int d) {
        Gemm(device_, AsIs(sweep.d_above), AsIs(sweep.projection), Store<Bf16>{own_[d].d_hidden});
      });
      return LaunchResidentBackward(queue, resident_);
    }
    for (int d = 0; d < layer_.directions && IsProjected(); ++d) SumOutputDerivative(layer_.sweeps[d]);
  }

 private:
  // What the kernels only read, and this class writes.
  struct Own {
    MatrixView<Bf16> folded, d_hidden;
    MatrixView<float> first_step;
  };

  bool IsProjected() const { return static_cast<bool>(layer_.sweeps[0].projection); }

  // Every phase gets the same layout. Returns its size.
  std::size_t Lay(Carver carver) {
    const BatchShape shape = layer_.shape;
    for (int d = 0; d < layer_.directions; ++d) {
      const Sweep<Cell>& sweep = layer_.sweeps[d];
      const int cells = sweep.cell.num_cells, gates = Cell::kGates * cells;
      own_[d] = {carver.Take<Bf16>(IsProjected(), gates, cells),
                 carver.Take<Bf16>(IsProjected() && layer_.training, shape.Rows(), cells),
                 carver.Take<float>(shape.continues && !sweep.IsReversed(), shape.streams, gates)};
      resident_.sweeps[d] = {sweep.cell,
                             IsProjected() ? own_[d].folded : sweep.recurrent,
                             sweep.hidden,
                             own_[d].first_step,
                             IsProjected() ? own_[d].d_hidden : sweep.d_above,
                             carver.TakeMailbox(true, resident_.plan.forward_mailbox_bytes),
                             carver.TakeMailbox(layer_.training, resident_.plan.backward_mailbox_bytes)};
    }
    return carver.used;
  }

  template <class Body>
  void ForEachProjection(Body body) const {
    if (IsProjected()) device_.SideBySide(layer_.directions, [&](int d) { body(layer_.sweeps[d], d); });
  }

  void Prepare() const {
    for (int d = 0; d < layer_.directions; ++d) {
      const Sweep<Cell>& sweep = layer_.sweeps[d];
      if (own_[d].first_step) {
        device_.Aside([&] {
          Gemm(device_, AsIs(sweep.output.Rows(sweep.cell.past, layer_.shape.streams)),
               Transposed(sweep.recurrent), Store<float>{own_[d].first_step});
        });
      }
      if (IsProjected())
        device_.Aside([&] {
          Gemm(device_, AsIs(sweep.recurrent), AsIs(sweep.projection), Store<Bf16>{own_[d].folded});
        });
      SetAll(device_, resident_.sweeps[d].forward_mailbox, 0);
    }
  }

  // d_output = d_above + d_gates(next step) Wr, where the sweep's last step has no next one.
  void SumOutputDerivative(const Sweep<Cell>& sweep) const {
    const int streams = layer_.shape.streams, rows = layer_.shape.Rows() - streams;
    const int first = sweep.IsReversed() ? streams : 0, last = sweep.IsReversed() ? 0 : rows;
    Copy(device_, sweep.d_above.Rows(last, streams), sweep.d_output.Rows(last, streams));
    Gemm(device_, AsIs(sweep.cell.d_gates.Rows(first - sweep.cell.past, rows)), AsIs(sweep.recurrent),
         Store<Bf16>{.out = sweep.d_output.Rows(first, rows), .addend = sweep.d_above.Rows(first, rows)});
  }

  Device& device_;
  const Recurrence<Cell>& layer_;
  ResidentLayer<Cell> resident_;
  std::array<Own, 2> own_;
};

std::optional<ResidentPlan> PlanFor(const GpuTraits& gpu, const RecurrenceOp& op) {
  return std::visit(
      [&]<class Cell>(const Recurrence<Cell>& layer) {
        return std::is_same_v<typename Cell::Storage, Bf16>
                   ? PlanResident(gpu, Cell::kGates, layer.sweeps[0].cell.num_cells, layer.shape.streams,
                                  layer.directions)
                   : std::nullopt;
      },
      op);
}

}  // namespace

bool RecurPersistently(Device& device, const Queue& queue, RecurrencePhase phase, const RecurrenceOp& op) {
  const std::optional<ResidentPlan> plan = PlanFor(queue.gpu, op);
  if (!plan) return false;
  std::visit(
      [&]<class Cell>(const Recurrence<Cell>& layer) {
        if constexpr (std::is_same_v<typename Cell::Storage, Bf16>)
          PersistentLayer<Cell>(device, layer, *plan).Run(queue, phase);
      },
      op);
  return true;
}

bool FillsGpu(const GpuTraits& gpu, const RecurrenceOp& op) {
  const std::optional<ResidentPlan> plan = PlanFor(gpu, op);
  return plan && plan->blocks * plan->groups * plan->directions_at_once > gpu.multiprocessors * 7 / 8;
}

}  // namespace senone
