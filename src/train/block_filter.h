// Block-wise model update filtering with Nesterov's block momentum. After a block of updates, the mean of the
// ranks' progress counts as one step, with momentum; ops/block_ops.h has the formulas. A mean over N ranks
// goes 1/N as far as their updates would have gone in turn, which a momentum of 1 - 1/N makes up for.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "nnet/parameter.h"
#include "ranks/exchange.h"
#include "ranks/sharing.h"
#include "train/sum_of_squares.h"

namespace senone {

class BlockFilter {
 public:
  using Constrain = std::function<void(const Parameter&)>;

  // The optimiser's `moments` are averaged too. So the ranks are alike after each block, and one checkpoint
  // serves them all.
  BlockFilter(Device& device, const Sharing& sharing, const std::vector<const Parameter*>& parameters,
              std::vector<MatrixView<float>> moments, Constrain constrain);

  void ListState(NamedState& state);

  // Between passes the parameters are the model's, and within one they start each block from ahead of it. The
  // momentum starts from zero in each, as it would carry the last one's learning rate into it.
  void BeginPass();
  void EndPass();

  // `share` is this rank's, of the block's frames. If a rank has diverged, nothing is merged, and all get
  // false.
  bool Merge(float share);

 private:
  struct Filtered {
    const Parameter* parameter;
    CuMatrix<float> start, step;
  };

  float Norm(const std::function<MatrixView<float>(int)>& matrix);
  std::optional<int> DivergedRank(float share);

  Device& device_;
  Ranks& ranks_;
  float momentum_;
  Constrain constrain_;
  std::deque<Filtered> filtered_;
  std::vector<MatrixView<float>> moments_;
  std::unique_ptr<Exchange> exchange_;  // The parameters' progress, then the moments.
  SumOfSquares squares_;
};

}  // namespace senone
