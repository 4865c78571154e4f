#include <cutlass/arch/reg_reconfig.h>

#include <span>
#include <stdexcept>
#include <utility>

#include "cumatrix/cuda/resident/backward.cuh"
#include "cumatrix/cuda/resident/forward.cuh"

namespace senone {
namespace {

template <class Pass>
__global__ void __launch_bounds__(Pass::kThreads, 1)
    ResidentKernel(const __grid_constant__ ResidentLayer<typename Pass::Cell> layer, int first_direction) {
  extern __shared__ uint4 memory[];
  auto& shared = *reinterpret_cast<typename Pass::Shared*>(memory);
  const auto& sweep = layer.sweeps[first_direction + blockIdx.z];
  const int advance = Pass::kWithTime ? -sweep.cell.past : sweep.cell.past;
  if (threadIdx.x == 0) shared.Initialize();
  __syncthreads();
  if (threadIdx.x < kMultipliers) {
    cutlass::arch::warpgroup_reg_alloc<Pass::kMultiplierRegisters>();
    Pass::Multiply(sweep, Units(layer.shape, layer.plan, advance), shared);
  } else {
    cutlass::arch::warpgroup_reg_dealloc<Pass::kCellRegisters>();
    Pass::RunCells(sweep, Units(layer.shape, layer.plan, advance), shared);
  }
}

// The sizes that there are kernels for, from the smallest up.
struct Size {
  int tiles, slabs;
};

template <int Gates>
constexpr auto kSizes =
    std::to_array<Size>({{1, 1}, {1, 2}, {1, 3}, {1, 4}, {1, 6}, {1, 8}, {2, 1}, {2, 2}, {2, 3}, {2, 4}});
template <>
constexpr auto kSizes<1> = std::to_array<Size>({{2, 2}, {2, 4}, {2, 8}});

template <template <class, int, int> class PassOf, class Cell, std::size_t Index = 0>
void LaunchResident(const Queue& queue, const ResidentLayer<Cell>& layer) {
  if constexpr (Index == kSizes<Cell::kGates>.size()) {
    throw std::logic_error("a recurrence was planned for a kernel that does not exist");
  } else {
    constexpr Size kSize = kSizes<Cell::kGates>[Index];
    const ResidentPlan& plan = layer.plan;
    if (plan.tiles != kSize.tiles || plan.slabs != kSize.slabs)
      return LaunchResident<PassOf, Cell, Index + 1>(queue, layer);
    using Pass = PassOf<Cell, kSize.tiles, kSize.slabs>;
    const LaunchShape shape{.grid = dim3(plan.blocks, plan.groups, plan.directions_at_once),
                            .block = Pass::kThreads,
                            .shared_bytes = sizeof(typename Pass::Shared),
                            .starts_early = false,
                            .cooperative = true};
    for (int d = 0; d < layer.directions; d += plan.directions_at_once)
      Launch(queue, shape, ResidentKernel<Pass>, layer, d);
  }
}

std::optional<ResidentPlan> PlanWith(const GpuTraits& gpu, Size size, int cells, int streams,
                                     int directions) {
  const int blocks = CeilDiv(cells, size.tiles * kTileCells), room = gpu.multiprocessors / blocks;
  if (cells > size.slabs * kSlab || room == 0) return std::nullopt;
  const int at_once = std::min(directions, room);
  constexpr int kFewestStreams = 6;  // Smaller groups are no faster, and leave less room for other work.
  const int group_streams = std::max(CeilDiv(streams, room / at_once), std::min(streams, kFewestStreams));
  const int groups = CeilDiv(streams, group_streams), tiles = CeilDiv(group_streams, kTileStreams);
  const std::size_t letters = std::size_t{2} * groups * tiles;
  return ResidentPlan{size.tiles,
                      size.slabs,
                      blocks,
                      groups,
                      at_once,
                      group_streams,
                      CeilDiv(group_streams, tiles),
                      letters * ForwardLetterBytes(size.slabs),
                      letters * BackwardLetterBytes(size.tiles, blocks)};
}

// The tiles that a block goes through in one step of the layer.
int Rounds(const ResidentPlan& plan, int directions) {
  return CeilDiv(plan.group_streams, plan.tile_streams) * directions / plan.directions_at_once;
}

}  // namespace

std::optional<ResidentPlan> PlanResident(const GpuTraits& gpu, int gates, int cells, int streams,
                                         int directions) {
  if (gpu.capability != 90) return std::nullopt;
  // Blocks of more cells are slower, but make room for more groups.
  std::optional<ResidentPlan> best;
  for (const Size size : gates == 1 ? std::span<const Size>(kSizes<1>) : kSizes<LstmCell<Bf16>::kGates>) {
    const auto plan = PlanWith(gpu, size, cells, streams, directions);
    if (plan && (!best || Rounds(*plan, directions) < Rounds(*best, directions))) best = plan;
  }
  // Each round costs about as much as a step with one, and more if weights come from shared memory.
  constexpr int kMostSlowRounds = 6;
  if (best &&
      Rounds(*best, directions) >
          (gates * best->tiles * best->slabs > kMostHeldFragments ? kMostSlowRounds : kMostStreamTiles))
    return std::nullopt;
  return best;
}

template <class Cell>
void LaunchResidentForward(const Queue& queue, const ResidentLayer<Cell>& layer) {
  LaunchResident<ResidentForward>(queue, layer);
}

template <class Cell>
void LaunchResidentBackward(const Queue& queue, const ResidentLayer<Cell>& layer) {
  LaunchResident<ResidentBackward>(queue, layer);
}

template void LaunchResidentForward(const Queue&, const ResidentLayer<LstmCell<Bf16>>&);
template void LaunchResidentForward(const Queue&, const ResidentLayer<SimpleCell<Bf16>>&);
template void LaunchResidentBackward(const Queue&, const ResidentLayer<LstmCell<Bf16>>&);
template void LaunchResidentBackward(const Queue&, const ResidentLayer<SimpleCell<Bf16>>&);

}  // namespace senone
