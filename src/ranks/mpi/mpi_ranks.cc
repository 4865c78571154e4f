// Ranks over MPI. It is built as a module of its own, which Launch::Join loads. A call that fails ends the
// whole job with MPI's own message, so none is checked here.
#include <mpi.h>

#include "ranks/ranks.h"

namespace senone {
namespace {

// MPI counts in int. Calls body(first, count) for pieces that it can count.
template <class Body>
void InPieces(std::size_t size, Body body) {
  constexpr std::size_t kMost = 1 << 28;
  for (std::size_t first = 0; first < size; first += kMost)
    body(first, static_cast<int>(std::min(kMost, size - first)));
}

class MpiRanks final : public Ranks {
 public:
  MpiRanks() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &count_);
    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &machine);
    int here = 0;
    MPI_Comm_size(machine, &here);
    neighbours_.resize(here);
    MPI_Allgather(&rank_, 1, MPI_INT, neighbours_.data(), 1, MPI_INT, machine);
    MPI_Comm_free(&machine);
  }

  void StartSums(std::span<const float> own, std::span<float> sums) override {
    InPieces(own.size(), [&](std::size_t first, int count) {
      MPI_Iallreduce(&own[first], &sums[first], count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD,
                     &pending_.emplace_back());
    });
  }

  void AdvanceSums() override {
    int done = 0;
    MPI_Testall(static_cast<int>(pending_.size()), pending_.data(), &done, MPI_STATUSES_IGNORE);
  }

  void AwaitSums() override {
    MPI_Waitall(static_cast<int>(pending_.size()), pending_.data(), MPI_STATUSES_IGNORE);
    pending_.clear();
  }

  void Leave(int status) override { status == 0 ? MPI_Finalize() : MPI_Abort(MPI_COMM_WORLD, status); }

 private:
  void Gather(std::span<const std::byte> own, std::span<std::byte> all) override {
    const auto bytes = static_cast<int>(own.size());
    MPI_Allgather(own.data(), bytes, MPI_BYTE, all.data(), bytes, MPI_BYTE, MPI_COMM_WORLD);
  }

  void Broadcast(std::span<std::byte> bytes) override {
    InPieces(bytes.size(), [&](std::size_t first, int count) {
      MPI_Bcast(&bytes[first], count, MPI_BYTE, 0, MPI_COMM_WORLD);
    });
  }

  std::vector<MPI_Request> pending_;
};

}  // namespace
}  // namespace senone

extern "C" [[gnu::visibility("default")]] senone::Ranks* SenoneOpenMpi() { return new senone::MpiRanks(); }
