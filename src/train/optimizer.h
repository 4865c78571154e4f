#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "nnet/parameter.h"
#include "ranks/exchange.h"
#include "train/sum_of_squares.h"

namespace senone {

enum class OptimizerKind : std::uint8_t { kSgd, kAdamW };

struct OptimizerOptions {
  float momentum = 0;  // These three are SGD's.
  float l1_penalty = 0;
  float l2_penalty = 0;
  OptimizerKind kind = OptimizerKind::kSgd;
  float weight_decay = 0;          // AdamW's.
  float clip_norm = 0;             // A limit on the norm of the whole gradient, per frame; 0 for none.
  bool decay_last = false;         // SGD's L2 decay follows the step, as in TNet.
  bool l1_only_if_sparse = false;  // As in TNet, where only <sparselinearity> has an L1 penalty.
};

// SgdStep or AdamStep for each trained parameter. Plain SGD stores no gradient: its update is the epilogue of
// the product or sum that forms it, and runs beside the backward pass of the layers below.
template <class T>
class Optimizer final : public GradientSink<T> {
 public:
  // With a link, each gradient is summed over the ranks before it is used.
  Optimizer(Device& device, const std::deque<Parameter>& parameters, const OptimizerOptions& options,
            const StepValues* step, Link* link = nullptr);

  // As in Kaldi, SGD's momentum starts from zero in each pass over the data.
  void BeginPass();

  // For BMUF. One momentum that runs on into another swings ever further unless blocks are much longer than
  // its memory, so AdamW's mean starts anew in each. SGD's cannot, as it would never gather speed.
  std::vector<MatrixView<float>> AveragedBetweenBlocks() const;
  void BeginBlock();

  void Product(const Parameter& weights, MatrixView<const T> dy, MatrixView<const T> x) override;
  void ColumnSums(const Parameter& vector, const AnyTerms& terms) override;

  // After the backward pass: makes the updates that had to wait for all gradients.
  void Finish();

  // With a link, these two follow, and only the second may be recorded.
  bool SumsOverRanks() const { return exchange_ != nullptr; }
  void SumOverRanks() { exchange_->Sum(); }
  void ApplySums();

  // For weights that something else has changed: max-norm, and a component's own rule.
  void Constrain(const Parameter& parameter);

  const std::vector<const Parameter*>& Trained() const { return trained_; }

  // What it remembers from update to update.
  void ListState(NamedState& state);

  bool StoresGradients() const {
    return options_.kind != OptimizerKind::kSgd || options_.clip_norm > 0 || SumsOverRanks();
  }
  SgdStep SgdStepFor(const Parameter& parameter) const;

 private:
  struct Slot {
    CuMatrix<float> gradient, mean, square;  // SGD's velocity is its mean.
    int number;                              // Among the trained parameters.
    int in_exchange;                         // With one, that holds the gradient.
  };

  void ClearMeans();
  bool IsOneStep(const Parameter& parameter) const;
  template <class Form>
  void Receive(const Parameter& parameter, Form form);
  MatrixView<float> GradientOf(const Slot& slot) const;
  void UseGradient(const Parameter& parameter);
  void ApplyClipped();
  void Apply(const Parameter& parameter);

  Device& device_;
  OptimizerOptions options_;
  const StepValues* step_;
  std::vector<const Parameter*> trained_;
  std::map<const Parameter*, Slot> slots_;
  std::unique_ptr<Exchange> exchange_;
  std::optional<SumOfSquares> squares_;  // Of the gradients, if they are clipped.
};

}  // namespace senone
