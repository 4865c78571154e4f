#include "io/htk/conversion.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "io/size_limits.h"

namespace senone {
namespace {

// A frame is a block of statics, then a block for each order of derivatives. A block is the coefficients,
// then c0, then the energy. _N leaves those two out of the statics.
struct FrameLayout {
  HtkKind kind;
  int orders;
  int coefficients = 0;

  static FrameLayout Fitted(HtkKind kind, int orders, int cols) {
    FrameLayout layout{kind, orders};
    layout.coefficients = (cols + layout.Suppressed()) / (orders + 1) - kind.NumEnergies();
    if (layout.coefficients < 0 || layout.Cols() != cols)
      Fail("frames of {} values cannot be of kind {}", cols, kind.Name());
    return layout;
  }

  int Width() const { return coefficients + kind.NumEnergies(); }
  int Suppressed() const { return kind.Has(HtkKind::kNoStaticEnergy) ? kind.NumEnergies() : 0; }
  int Statics() const { return Width() - Suppressed(); }
  int Cols() const { return (orders + 1) * Width() - Suppressed(); }
  int FirstOf(int order) const { return order == 0 ? 0 : order * Width() - Suppressed(); }
};

int TargetOrders(HtkKind target, const HtkOptions& options) {
  return options.listed_windows.empty() ? target.NumOrders()
                                        : static_cast<int>(options.listed_windows.size());
}

bool CanConvert(HtkKind from, HtkKind to) {
  const bool bases_fit =
      from.Base() == to.Base() || from.Base() == HtkKind::kAnonymous || to.Base() == HtkKind::kAnonymous;
  const bool gains_energy = (to.bits & ~from.bits & (HtkKind::kEnergy | HtkKind::kC0)) != 0;
  const bool needs_static_energy =
      to.NumEnergies() > 0 && (!to.Has(HtkKind::kNoStaticEnergy) || from.NumOrders() == 0);
  const bool suppresses_in_vain =
      to.Has(HtkKind::kNoStaticEnergy) && (to.NumEnergies() == 0 || to.NumOrders() == 0);
  return bases_fit && !gains_energy && !suppresses_in_vain &&
         !(from.Has(HtkKind::kNoStaticEnergy) && needs_static_energy);
}

// One order of the stored frames, with the energies of the target.
HostMatrix StoredBlock(const HostMatrix& frames, const FrameLayout& from, const FrameLayout& to, int order) {
  HostMatrix block = HostMatrix::Zeros(frames.rows, to.Width());
  const bool has_energies = order > 0 || from.Suppressed() == 0;
  for (int t = 0; t < frames.rows; ++t) {
    const auto stored = frames.Row(t).subspan(from.FirstOf(order));
    std::copy_n(stored.begin(), to.coefficients, block.Row(t).begin());
    if (has_energies && to.kind.Has(HtkKind::kC0)) block(t, to.coefficients) = stored[to.coefficients];
    if (has_energies && to.kind.Has(HtkKind::kEnergy)) block(t, to.Width() - 1) = stored[from.Width() - 1];
  }
  return block;
}

// The mean is that of the utterance itself, so that it does not depend on the margins.
void SubtractUtteranceMean(HostMatrix& block, Margins margins) {
  std::vector<double> sums(block.cols);
  for (int t = margins.before; t < block.rows - margins.after; ++t)
    std::ranges::transform(sums, block.Row(t), sums.begin(), std::plus());
  for (double& sum : sums) sum /= block.rows - margins.Total();
  for (int t = 0; t < block.rows; ++t)
    std::ranges::transform(block.Row(t), sums, block.Row(t).begin(), std::minus());
}

// d(t) = sum over k = 1..w of k (c(t + k) - c(t - k)) / (2 sum k^2), with the first and last frames repeated.
HostMatrix Derivative(const HostMatrix& block, int window) {
  const auto scale = static_cast<float>(3.0 / (window * (window + 1.0) * (2 * window + 1)));
  HostMatrix derivative = HostMatrix::Zeros(block.rows, block.cols);
  for (int t = 0; t < block.rows; ++t) {
    const std::span<float> sum = derivative.Row(t);
    for (int k = 1; k <= window; ++k) {
      const auto later = block.Row(t + std::min(k, block.rows - 1 - t)),
                 earlier = block.Row(std::max(t - k, 0));
      for (std::size_t c = 0; c < sum.size(); ++c) sum[c] += scale * k * (later[c] - earlier[c]);
    }
  }
  return derivative;
}

}  // namespace

HtkKind TargetKindFor(HtkKind first, const HtkOptions& options) {
  HtkKind target = options.target_kind == HtkKind{} ? first : options.target_kind;
  if (target.Base() == HtkKind::kAnonymous) target = {target.Without(HtkKind::kBaseMask).bits | first.Base()};
  return target.WithOrders(TargetOrders(target, options));
}

void ConvertKind(HtkFeatures& features, HtkKind target, const HtkOptions& options) {
  const HtkKind stored = std::exchange(features.kind, target);
  const int orders = TargetOrders(target, options);
  if (stored == target && orders == stored.NumOrders()) return;
  if (!CanConvert(stored, target))
    Fail("features of kind {} cannot be made {}", stored.Name(), target.Name());
  const auto from = FrameLayout::Fitted(stored, stored.NumOrders(), features.frames.cols);
  const FrameLayout to{target, orders, from.coefficients};
  WithContext("as " + target.Name(), [&] { CheckMatrixSize(features.frames.rows, to.Cols()); });
  const std::span<const int> windows =
      options.listed_windows.empty() ? std::span<const int>(options.windows) : options.listed_windows;
  const bool centres =
      target.Has(HtkKind::kZeroMean) && !stored.Has(HtkKind::kZeroMean) && options.means.mask.empty();

  HostMatrix converted = HostMatrix::Zeros(features.frames.rows, to.Cols()), block;
  for (int order = 0; order <= orders; ++order) {
    block = order <= from.orders ? StoredBlock(features.frames, from, to, order)
                                 : Derivative(block, windows[order - 1]);
    if (order == 0 && centres) SubtractUtteranceMean(block, options.margins);
    for (int t = 0; t < block.rows; ++t)
      std::copy_n(block.Row(t).begin(), order == 0 ? to.Statics() : to.Width(),
                  converted.Row(t).begin() + to.FirstOf(order));
  }
  features.frames = std::move(converted);
}

int NumStatics(const HtkFeatures& converted, const HtkOptions& options) {
  return FrameLayout::Fitted(converted.kind, TargetOrders(converted.kind, options), converted.frames.cols)
      .Statics();
}

}  // namespace senone
