// The CPU's launcher for ops/graph_ops.h.
#include "base/host_memory.h"
#include "cumatrix/cpu/cpu_team.h"
#include "cumatrix/cpu/loops.h"
#include "cumatrix/ops/graph_ops.h"

namespace senone {
namespace {

struct CpuGraphTeam : CpuTeam {
  void* room;

  template <class Value>
  Value* Room() const {
    return static_cast<Value*>(room);
  }

  template <class Body>
  void ForEachRun(int n, Body body) const {
    constexpr int kLanes = 16;
    for (int i = 0; i < n; i += kLanes) body.template operator()<kLanes>(i);
  }

  static void Add(std::int32_t* address, std::int32_t value) { *address += value; }
  static void Prefetch(const void* /*values*/, int /*count*/) {}
};

}  // namespace

void RunGraphOp(const CpuThreads& threads, const GraphOp& op) {
  constexpr std::int64_t kElementsInTask = 1 << 10;  // Enough for each to be worth a thread.
  std::visit(
      [&](const auto& shared) {
        ParallelFor(threads, op.tasks, op.tasks * kElementsInTask, [&](int begin, int end) {
          const auto local = shared;
          const HostBlock room = AllocateHostBlock(sizeof(float) * (op.room_words + 1));
          for (int task = begin; task < end; ++task) local(CpuGraphTeam{{}, room.get()}, task);
        });
      },
      op.op);
}

}  // namespace senone
