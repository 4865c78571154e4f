#pragma once

namespace senone {

struct NewbobOptions {
  int max_epochs = 20;
  float start_halving_gain = 0.01F;  // Relative gains in cross-validation loss.
  float end_halving_gain = 0.001F;
  float halving_factor = 0.5F;
};

// The schedule of Kaldi's train_scheduler.sh. An epoch is kept only if the cross-validation loss fell. Once
// the gain is small, the rate halves after every epoch; when it is then very small, training ends.
class Newbob {
 public:
  Newbob(const NewbobOptions& options, float learn_rate, double initial_loss)
      : options_(options), learn_rate_(learn_rate), best_loss_(initial_loss) {}

  bool IsDone() const { return converged_ || epochs_ >= options_.max_epochs; }
  int Epochs() const { return epochs_; }
  float LearnRate() const { return learn_rate_; }

  // Takes the loss after an epoch, NaN if it diverged, and returns whether to keep that epoch.
  bool Judge(double loss) {
    ++epochs_;
    const bool kept = loss < best_loss_;
    const double gain = kept ? (best_loss_ - loss) / best_loss_ : 0;
    if (kept) best_loss_ = loss;
    any_kept_ = any_kept_ || kept;
    // Until an epoch has been kept, the rate is only too high: it halves, but the schedule has not begun to
    // end.
    converged_ = halving_ && gain < options_.end_halving_gain;
    halving_ = any_kept_ && (halving_ || gain < options_.start_halving_gain);
    if (halving_ || !any_kept_) learn_rate_ *= options_.halving_factor;
    return kept;
  }

 private:
  NewbobOptions options_;
  float learn_rate_;
  double best_loss_;
  int epochs_ = 0;
  bool any_kept_ = false;
  bool halving_ = false;
  bool converged_ = false;
};

}  // namespace senone
