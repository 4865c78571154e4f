#pragma once

#include <string>
#include <utility>
#include <vector>

namespace senone {

struct Curve {
  std::string label;  // Ours, so it is not escaped.
  // An epoch and a value. Those that are not finite are left out.
  std::vector<std::pair<int, double>> points;
};

// A <figure> with an SVG line chart. Curve i has the style class `curve<i>`.
std::string Chart(const std::string& title, const std::vector<Curve>& curves);

}  // namespace senone
