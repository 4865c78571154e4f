#pragma once

#include "nnet/component.h"

namespace senone {

// A recurrent quantity over a batch, with one more time step where the sweep comes from, for its initial
// value. So the values one step earlier are the same matrix, shifted.
template <class T>
class History {
 public:
  History(Device& device, int cols, bool reversed)
      : device_(device), cols_(cols), reversed_(reversed), all_(device), carried_(device) {}

  // One whose carried value goes into checkpoints.
  template <class S>
  History(const Blueprint<S>& plan, std::string_view name, int cols, bool reversed)
      : History(plan.device, cols, reversed) {
    if (!reversed) plan.carried[StateName(plan.index, name)] = &carried_;
  }

  MatrixView<T> Rows() const {
    return all_.View().Rows(reversed_ ? 0 : streams_, all_.View().rows - streams_);
  }
  MatrixView<T> PastRows() const {
    return all_.View().Rows(reversed_ ? streams_ : 0, all_.View().rows - streams_);
  }

  void Resize(BatchShape shape) {
    streams_ = shape.streams;
    all_.Resize(shape.Rows() + streams_, cols_);
  }

  // Sets the initial value: the one given, or what a stream ended with, if it goes on, and else zero.
  void Start(const Pass& pass, MatrixView<const float> given = {}) {
    const MatrixView<T> initial = all_.View().Rows(reversed_ ? pass.shape.Rows() : 0, streams_);
    if (Carries(pass)) carried_.Resize(streams_, cols_);
    if (given) return Copy(device_, given, initial);
    if (!Carries(pass)) return SetAll(device_, initial, 0);
    device_.Apply(streams_, cols_, ResumeState<T>{pass.step, carried_.View(), initial});
  }

  void Finish(const Pass& pass) {
    const int row = pass.shape.Rows() - pass.look_ahead * streams_;
    if (Carries(pass))
      device_.Aside([&] { Copy(device_, all_.View().Rows(row, streams_), carried_.View()); });
  }

 private:
  bool Carries(const Pass& pass) const { return pass.shape.continues && !reversed_; }

  Device& device_;
  int cols_;
  bool reversed_;
  int streams_ = 0;
  CuMatrix<T> all_;
  CuMatrix<float> carried_;
};

}  // namespace senone
