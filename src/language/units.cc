#include "language/units.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "io/text_table.h"

namespace senone {
namespace {

constexpr int kMostUnits = 1 << 20;
constexpr std::array<std::string_view, 3> kTopologyNames = {"three-states", "chain", "ctc"};

std::string NumberOrStar(int value) { return value == Units::kAny ? "*" : fmt::to_string(value); }
int ParseNumberOrStar(const std::string& text) { return text == "*" ? Units::kAny : Parse<int>(text); }

void ReadInventoryLine(const TextLine& line, Units::Inventory& inventory) {
  const std::vector<std::string> fields = line.Fields();
  if (line.key == "topology") {
    const auto* const found = std::ranges::find(kTopologyNames, line.rest);
    if (found == kTopologyNames.end()) Fail("unknown topology {}", Quoted(line.rest));
    inventory.topology = static_cast<Topology>(found - kTopologyNames.begin());
  } else if (line.key == "phones" || line.key == "letters") {
    inventory.phones = fields;
    inventory.letters = line.key == "letters";
  } else if (line.key == "variant" && fields.size() == 3) {
    inventory.variants.push_back(
        {ParseNumberOrStar(fields[0]), Parse<int>(fields[1]), ParseNumberOrStar(fields[2])});
  } else {
    Fail("cannot read the line {}", Quoted(line.key + " " + line.rest));
  }
}

}  // namespace

Units::Units(Inventory inventory) : inventory_(std::move(inventory)) {
  if (inventory_.phones.empty()) Fail("there are no phones");
  if (inventory_.phones.size() + inventory_.variants.size() > kMostUnits)
    Fail("there are more than {} units", kMostUnits);
  for (int number = 0; const std::string& phone : inventory_.phones) {
    if (!phone_numbers_.emplace(phone, number++).second) Fail("the phone {} occurs twice", Quoted(phone));
  }
  for (int number = NumPhones(); const auto& [left, phone, place] : inventory_.variants) {
    const bool is_sound = left >= kAny && left < NumPhones() && phone >= 0 && phone < NumPhones() &&
                          place >= kAny && place <= (kFirstInWord | kLastInWord);
    if (!is_sound || !unit_numbers_.emplace(Variant{left, phone, place}, number++).second)
      Fail("the variant {} {} {} is out of range or occurs twice", left, phone, place);
    has_contexts_ = has_contexts_ || left != kAny;
    if (place > 0) place_bits_ |= place | kFirstInWord;
  }
}

int Units::OutputsPerUnit() const {
  if (inventory_.topology == Topology::kThreeStates) return 3;
  return inventory_.topology == Topology::kChain ? 2 : 1;
}

int Units::NumOutputs() const {
  return OutputsPerUnit() * (NumPhones() + static_cast<int>(inventory_.variants.size()));
}

int Units::PhoneOfOutput(int output) const {
  const int unit = output / OutputsPerUnit();
  return unit < NumPhones() ? unit : inventory_.variants[unit - NumPhones()].phone;
}

std::optional<int> Units::FindPhone(std::string_view name) const {
  if (const auto found = phone_numbers_.find(name); found != phone_numbers_.end()) return found->second;
  return SameIgnoringCase(name, kSilenceName) ? std::optional(kSilence) : std::nullopt;
}

std::vector<int> Units::Spell(std::span<const std::string> phones) const {
  std::vector<int> symbols;
  for (std::size_t i = 0; i < phones.size(); ++i) {
    const std::optional<int> phone = FindPhone(phones[i]);
    if (!phone) Fail("the model has no {} {}", inventory_.letters ? "letter" : "phone", Quoted(phones[i]));
    const int place = (i == 0 ? kFirstInWord : 0) | (i + 1 == phones.size() ? kLastInWord : 0);
    symbols.push_back(*phone == kSilence ? kSilence : *phone + (place & place_bits_) * NumPhones());
  }
  return symbols;
}

std::vector<HmmState> Units::States(int context, int symbol) const {
  const int phone = PhoneOf(symbol), place = PlaceOf(symbol);
  int unit = phone;
  for (const Variant variant :
       {Variant{kAny, phone, place}, {context, phone, kAny}, {context, phone, place}}) {
    if (const auto found = unit_numbers_.find(variant); found != unit_numbers_.end()) unit = found->second;
  }
  const int first = unit * OutputsPerUnit();
  if (inventory_.topology == Topology::kChain) return {{first, first + 1, true, true}};
  if (inventory_.topology == Topology::kCtc) {
    constexpr HmmState kBlank{0, 0, true, true};
    return phone == kSilence ? std::vector{kBlank} : std::vector{HmmState{first, first, true, false}, kBlank};
  }
  return {
      {first, first, false, false}, {first + 1, first + 1, false, false}, {first + 2, first + 2, true, true}};
}

std::string UnitsText(const Units& units) {
  const Units::Inventory& inventory = units.GetInventory();
  std::string text =
      fmt::format("topology {}\n{} {}\n", kTopologyNames.at(std::to_underlying(inventory.topology)),
                  inventory.letters ? "letters" : "phones", fmt::join(inventory.phones, " "));
  for (const auto& [left, phone, place] : inventory.variants)
    text += fmt::format("variant {} {} {}\n", NumberOrStar(left), phone, NumberOrStar(place));
  return text;
}

Units ReadUnits(std::string_view name) {
  const std::vector<TextLine> lines = ReadTextLines(name);
  return WithContext(std::string(name), [&] {
    Units::Inventory inventory;
    for (const TextLine& line : lines) ReadInventoryLine(line, inventory);
    return Units(std::move(inventory));
  });
}

}  // namespace senone
