#include "train/run/chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace senone {
namespace {

constexpr double kLeft = 58, kRight = 430, kTop = 10,
                 kBottom = 210;  // Of the plot, in a picture of 440 x 244.

// A range that ends on round numbers, about five ticks apart, and where it lies in the picture.
struct Axis {
  Axis(double low, double high, double least_step, double from, double to) : from(from), to(to) {
    const double rough = std::max({(high - low) / 5, least_step, std::abs(high) * 1e-3, 1e-30});
    const double power = std::pow(10, std::floor(std::log10(rough)));
    step = power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
    first = std::floor(low / step);
    steps = std::max(static_cast<int>(std::ceil(high / step) - first), 1);
  }

  double Tick(int i) const { return (first + i) * step; }
  double Place(double value) const { return std::lerp(from, to, (value / step - first) / steps); }

  double from, to, step, first;
  int steps;
};

}  // namespace

std::string Chart(const std::string& title, const std::vector<Curve>& curves) {
  int last_epoch = 1;
  double low = INFINITY, high = -INFINITY;
  for (const Curve& curve : curves) {
    for (const auto& [epoch, value] : curve.points) {
      if (!std::isfinite(value)) continue;
      last_epoch = std::max(last_epoch, epoch);
      low = std::min(low, value);
      high = std::max(high, value);
    }
  }
  if (low > high) return "";
  const Axis x(0, last_epoch, 1, kLeft, kRight), y(low, high, 0, kBottom, kTop);
  std::string svg, legend;
  for (int i = 0; i <= y.steps; ++i) {
    svg += fmt::format(
        R"(<path class="grid" d="M{0} {1:.1f}H{2}"/><text x="{3}" y="{1:.1f}" dy="4" text-anchor="end">{4:.4g}</text>)",
        kLeft, y.Place(y.Tick(i)), kRight, kLeft - 6, y.Tick(i));
  }
  for (int i = 0; i <= x.steps; ++i) {
    svg += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{:.0f}</text>)", x.Place(x.Tick(i)),
                       kBottom + 16, x.Tick(i));
  }
  svg += fmt::format(R"(<text x="{}" y="{}" text-anchor="middle">epoch</text>)", (kLeft + kRight) / 2,
                     kBottom + 31);
  for (std::size_t i = 0; i < curves.size(); ++i) {
    std::string line, dots;
    for (const auto& [epoch, value] : curves[i].points) {
      if (!std::isfinite(value)) continue;
      line += fmt::format("{:.1f},{:.1f} ", x.Place(epoch), y.Place(value));
      dots +=
          fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.5"><title>epoch {}: {:.5g}</title></circle>)",
                      x.Place(epoch), y.Place(value), epoch, value);
    }
    svg += fmt::format(R"(<g class="curve{}"><polyline points="{}"/>{}</g>)", i, line, dots);
    if (curves.size() > 1)
      legend += fmt::format(R"( <span class="curve{}">&#9679; {}</span>)", i, curves[i].label);
  }
  return fmt::format(
      R"(<figure><figcaption><b>{0}</b>{1}</figcaption><svg viewBox="0 0 440 244" role="img" aria-label="{0}">{2}</svg></figure>)",
      title, legend, svg);
}

}  // namespace senone
