// The processes of one job, and what they can do together on the host. Each such call must be made by all of
// them, in the same order, and from the main thread.
#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <ranges>
#include <span>
#include <type_traits>
#include <vector>

namespace senone {

// As it stands, a job of one process.
class Ranks {
 public:
  Ranks() = default;
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;
  virtual ~Ranks() = default;

  int Rank() const { return rank_; }
  int Count() const { return count_; }
  bool Leads() const { return rank_ == 0; }

  // The numbers of the ranks on this machine, in order.
  const std::vector<int>& Neighbours() const { return neighbours_; }
  int LocalRank() const {
    return static_cast<int>(std::ranges::find(neighbours_, rank_) - neighbours_.begin());
  }

  // The value of each rank.
  template <class T>
    requires std::is_trivially_copyable_v<T>
  std::vector<T> Each(const T& own) {
    std::vector<T> all(count_);
    Gather(std::as_bytes(std::span(&own, 1)), std::as_writable_bytes(std::span(all)));
    return all;
  }

  // The vector or string of each rank.
  template <class List>
  std::vector<List> EachList(List own) {
    const std::vector<std::size_t> sizes = Each(own.size());
    own.resize(std::ranges::max(sizes));
    List joined(own.size() * count_, {});
    Gather(std::as_bytes(std::span(own)), std::as_writable_bytes(std::span(joined)));
    std::vector<List> all;
    for (auto first = joined.begin(); const std::size_t size : sizes) {
      all.emplace_back(first, first + size);
      first += own.size();
    }
    return all;
  }

  template <class T>
  T Max(T own) {
    return std::ranges::max(Each(own));
  }

  template <class T>
  T Min(T own) {
    return std::ranges::min(Each(own));
  }

  template <class T>
  T Sum(const T& own) {
    T sum{};
    for (const T& each : Each(own)) sum += each;
    return sum;
  }

  // Element by element. Lists that are shorter than others end in zeros.
  std::vector<double> SumLists(const std::vector<double>& own) {
    std::vector<double> sums;
    for (const std::vector<double>& list : EachList(own)) {
      sums.resize(std::max(sums.size(), list.size()));
      for (std::size_t i = 0; i < list.size(); ++i) sums[i] += list[i];
    }
    return sums;
  }

  bool Any(bool own) { return Max(own ? 1 : 0) == 1; }
  void AwaitAll() { Each(0); }

  // Gives every rank the vector or string of rank 0.
  template <class List>
  void FromLeader(List& list) {
    list.resize(Each(list.size()).front());
    Broadcast(std::as_writable_bytes(std::span(list)));
  }

  // For large arrays. The sums make headway during later calls, and are there once AwaitSums has returned.
  virtual void StartSums(std::span<const float> own, std::span<float> sums) {
    std::ranges::copy(own, sums.begin());
  }
  virtual void AdvanceSums() {}
  virtual void AwaitSums() {}

  // The last call. Any status but 0 ends every rank at once.
  virtual void Leave(int /*status*/) {}

 protected:
  virtual void Gather(std::span<const std::byte> own, std::span<std::byte> all) {
    std::ranges::copy(own, all.begin());
  }
  virtual void Broadcast(std::span<std::byte> /*bytes*/) {}

  int rank_ = 0, count_ = 1;
  std::vector<int> neighbours_{0};
};

// For what this process does on its own.
inline Ranks& Alone() {
  static Ranks alone;
  return alone;
}

}  // namespace senone
