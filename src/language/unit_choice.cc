#include "language/unit_choice.h"

#include <algorithm>
#include <map>
#include <utility>

namespace senone {

Units ChooseUnits(Units::Inventory plain, const std::function<SymbolModel(const Units&)>& count) {
  constexpr std::size_t kMostPhonesWithVariants = 200;  // Beyond that they are syllables or ideograms.
  constexpr double kFewestOccurrences = 100, kMostVariants = 4000;
  const bool has_contexts = plain.topology != Topology::kCtc;
  // A letter's sound depends on its place far more than a phone's does.
  const int places = plain.letters ? Units::kFirstInWord | Units::kLastInWord : 0;
  if (plain.phones.size() > kMostPhonesWithVariants || (!has_contexts && places == 0))
    return Units(std::move(plain));

  // One variant is enough to make the units tell those contexts and places apart.
  Units::Inventory finest = plain;
  finest.variants = {{has_contexts ? Units::kSilence : Units::kAny, Units::kSilence, places}};
  const Units apart(std::move(finest));
  std::map<Units::Variant, double> left_over;
  double total = 0;
  for (const auto& [node, occurrences] : count(apart).NodeCounts()) {
    left_over[{has_contexts ? node.context : Units::kAny, apart.PhoneOf(node.symbol),
               places > 0 ? apart.PlaceOf(node.symbol) : Units::kAny}] = occurrences;
    total += occurrences;
  }

  // From the most specific to the least, in the order in which Units::States prefers them.
  const double enough = std::max(kFewestOccurrences, total / kMostVariants);
  for (const auto& [keeps_left, keeps_place] : {std::pair{true, true}, {true, false}, {false, true}}) {
    const auto general = [&](Units::Variant variant) {
      return Units::Variant{keeps_left ? variant.left : Units::kAny, variant.phone,
                            keeps_place ? variant.place : Units::kAny};
    };
    std::map<Units::Variant, double> pooled;
    for (const auto& [variant, occurrences] : left_over) pooled[general(variant)] += occurrences;
    std::erase_if(pooled, [&](const auto& entry) {
      return entry.second < enough || (entry.first.left == Units::kAny && entry.first.place == Units::kAny);
    });
    for (const auto& [variant, occurrences] : pooled) plain.variants.push_back(variant);
    std::erase_if(left_over, [&](const auto& entry) { return pooled.contains(general(entry.first)); });
  }
  return Units(std::move(plain));
}

}  // namespace senone
