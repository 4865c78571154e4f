#include "train/optimizer.h"

#include <algorithm>
#include <variant>

namespace senone {

template <class T>
Optimizer<T>::Optimizer(Device& device, const std::deque<Parameter>& parameters,
                        const OptimizerOptions& options, const StepValues* step, Link* link)
    : device_(device), options_(options), step_(step) {
  for (const Parameter& parameter : parameters) {
    if (parameter.IsTrained()) trained_.push_back(&parameter);
  }
  if (link != nullptr && !trained_.empty()) {
    std::vector<Exchange::Shape> from_the_top;
    from_the_top.reserve(trained_.size());
    for (const Parameter* parameter : trained_)
      from_the_top.push_back({parameter->Rows(), parameter->Cols()});
    std::ranges::reverse(from_the_top);
    exchange_ = std::make_unique<Exchange>(*link, device, from_the_top);
  }
  const bool adam = options.kind == OptimizerKind::kAdamW;
  int number = 0, above = static_cast<int>(trained_.size());
  for (const Parameter* parameter : trained_) {
    const auto matrix_if = [&](bool needed) {
      return CuMatrix<float>(device, needed ? parameter->Rows() : 0, parameter->Cols());
    };
    slots_.emplace(parameter,
                   Slot{matrix_if(StoresGradients() && !exchange_), matrix_if(adam || options.momentum > 0),
                        matrix_if(adam), number++, --above});
  }
  if (options.clip_norm > 0 && !trained_.empty()) squares_.emplace(device, trained_);
}

template <class T>
void Optimizer<T>::BeginPass() {
  if (options_.kind == OptimizerKind::kSgd) ClearMeans();
}

template <class T>
std::vector<MatrixView<float>> Optimizer<T>::AveragedBetweenBlocks() const {
  std::vector<MatrixView<float>> averaged;
  for (const Parameter* parameter : trained_) {
    const Slot& slot = slots_.at(parameter);
    const MatrixView<float> moment =
        (options_.kind == OptimizerKind::kAdamW ? slot.square : slot.mean).View();
    if (moment.rows > 0) averaged.push_back(moment);
  }
  return averaged;
}

template <class T>
void Optimizer<T>::BeginBlock() {
  if (options_.kind == OptimizerKind::kAdamW) ClearMeans();
}

template <class T>
void Optimizer<T>::ClearMeans() {
  for (auto& [parameter, slot] : slots_) SetAll(device_, slot.mean.View(), 0);
}

// Whether its whole update is the epilogue of what forms its gradient.
template <class T>
bool Optimizer<T>::IsOneStep(const Parameter& parameter) const {
  return parameter.IsTrained() && !StoresGradients() && parameter.Rule().max_norm == 0 &&
         !parameter.Rule().constrain;
}

// form(epilogue) forms the gradient.
template <class T>
template <class Form>
void Optimizer<T>::Receive(const Parameter& parameter, Form form) {
  if (!parameter.IsTrained()) return;
  const Slot& slot = slots_.at(&parameter);
  if (exchange_) {
    device_.Aside([&] { form(Store<float>{exchange_->Own(slot.in_exchange)}); });
    return exchange_->NoteFormed(slot.in_exchange);
  }
  device_.Aside([&] {
    if (!StoresGradients()) {
      form(SgdStepFor(parameter));
      return Constrain(parameter);
    }
    form(Store<float>{slot.gradient.View()});
    UseGradient(parameter);
  });
}

template <class T>
MatrixView<float> Optimizer<T>::GradientOf(const Slot& slot) const {
  return exchange_ ? exchange_->Sums(slot.in_exchange) : slot.gradient.View();
}

// As far as it can be used before the others are known.
template <class T>
void Optimizer<T>::UseGradient(const Parameter& parameter) {
  if (!squares_) return Apply(parameter);
  const Slot& slot = slots_.at(&parameter);
  squares_->Set(slot.number, GradientOf(slot));
}

template <class T>
void Optimizer<T>::Product(const Parameter& weights, MatrixView<const T> dy, MatrixView<const T> x) {
  if constexpr (std::is_same_v<T, Bf16>) {
    if (IsOneStep(weights) &&
        device_.Postpone(GradientProduct<T>{Transposed(dy), AsIs(x), SgdStepFor(weights)}))
      return;
  }
  Receive(weights, [&](const auto& epilogue) { Gemm(device_, Transposed(dy), AsIs(x), epilogue); });
}

template <class T>
void Optimizer<T>::ColumnSums(const Parameter& vector, const AnyTerms& terms) {
  if (const auto* dy = std::get_if<Terms<Bf16>>(&terms);
      dy != nullptr && IsOneStep(vector) &&
      device_.Postpone(BiasUpdate{Reducer::kSum, *dy, dy->values.rows, SgdStepFor(vector)})) {
    return;
  }
  Receive(vector, [&](const auto& epilogue) {
    std::visit([&](const auto& typed) { ReduceEachColumn(device_, Reducer::kSum, typed, epilogue); }, terms);
  });
}

template <class T>
void Optimizer<T>::Finish() {
  exchange_ ? exchange_->NoteAllFormed() : ApplyClipped();
}

template <class T>
void Optimizer<T>::ApplySums() {
  for (const Parameter* parameter : trained_) device_.Aside([&] { UseGradient(*parameter); });
  ApplyClipped();
}

template <class T>
void Optimizer<T>::ApplyClipped() {
  if (!squares_) return;
  device_.Join();
  squares_->AddUp();
  for (const Parameter* parameter : trained_) device_.Aside([&] { Apply(*parameter); });
}

template <class T>
void Optimizer<T>::Apply(const Parameter& parameter) {
  const Slot& slot = slots_.at(&parameter);
  const MatrixView<float> gradient = GradientOf(slot);
  const auto apply = [&]<class Step>(const Step& update) {
    device_.Apply(gradient.rows, gradient.cols,
                  ApplyGradient<Step>{gradient, squares_ ? squares_->Total().View().data : nullptr,
                                      options_.clip_norm, update});
  };
  if (options_.kind == OptimizerKind::kSgd) {
    apply(SgdStepFor(parameter));
  } else {
    apply(AdamStep{parameter.Master(), slot.mean.View(), slot.square.View(), step_,
                   parameter.Rule().coefficient, parameter.Rule().penalized ? options_.weight_decay : 0});
  }
  Constrain(parameter);
}

template <class T>
void Optimizer<T>::Constrain(const Parameter& parameter) {
  if (const float limit = parameter.Rule().max_norm; limit > 0) {
    device_.ApplyToRows(parameter.Rows(), parameter.Cols(), LimitRowNorm{parameter.Master(), limit});
  }
  if (const auto& constrain = parameter.Rule().constrain) constrain(parameter);
}

template <class T>
SgdStep Optimizer<T>::SgdStepFor(const Parameter& parameter) const {
  const UpdateRule& rule = parameter.Rule();
  return {.weights = parameter.Master(),
          .velocity = parameter.IsTrained() ? slots_.at(&parameter).mean.View() : MatrixView<float>{},
          .step = step_,
          .coefficient = rule.coefficient,
          .momentum = options_.momentum,
          .clip = rule.gradient_clip,
          .l1 = rule.penalized && (rule.sparse || !options_.l1_only_if_sparse) ? options_.l1_penalty : 0,
          .l2 = rule.penalized ? options_.l2_penalty : 0,
          .decays_last = options_.decay_last};
}

template <class T>
void Optimizer<T>::ListState(NamedState& state) {
  for (auto& [parameter, slot] : slots_) {
    const std::string name = StateName(parameter->LayerIndex(), parameter->Name());
    state[name + ".mean"] = &slot.mean;
    state[name + ".square"] = &slot.square;
  }
}

template class Optimizer<float>;
template class Optimizer<Bf16>;

}  // namespace senone
