// What a network's outputs stand for: phones or letters, in their contexts, as HMM states.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace senone {

enum class Topology : std::uint8_t {
  kThreeStates,  // Left to right, with an output for each state.
  kChain,        // One state, with one output for its first frame and another for all later ones.
  kCtc           // One state, then an optional one for the blank, which is output 0.
};

// A state of a phone's HMM. A path enters the first, may stay in each, and goes on to the next.
struct HmmState {
  int enter, stay;     // The outputs that score its first frame, and each further one.
  bool exits;          // Whether the next phone may follow it.
  bool exits_to_same;  // The same, for a next phone that starts with the output that this one started with.
};

// A symbol is a phone together with its place in the word. A context is the phone before it.
class Units {
 public:
  static constexpr int kSilence = 0;  // As a phone, as a symbol, and as the context at an utterance's start.
  static constexpr int kAny = -1;
  static constexpr int kFirstInWord = 1, kLastInWord = 2;  // The bits of a place.
  static constexpr std::string_view kSilenceName = "sil";
  static constexpr std::string_view kNoiseName = "spn";  // Stands for a word that the lexicon lacks.

  // A phone that has outputs of its own after a certain phone, or in a certain place, or both.
  struct Variant {
    int left, phone, place;  // `left` and `place` may be kAny.

    auto operator<=>(const Variant&) const = default;
  };

  struct Inventory {
    Topology topology = Topology::kThreeStates;
    std::vector<std::string> phones;  // Silence comes first.
    std::vector<Variant> variants = {};
    bool letters = false;  // Then the phones are characters, and a word needs no lexicon.

    bool operator==(const Inventory&) const = default;
  };

  // The plain phones take the first outputs, and the variants follow. Fails if the inventory is not sound.
  explicit Units(Inventory inventory);

  const Inventory& GetInventory() const { return inventory_; }
  int NumOutputs() const;
  int NumPhones() const { return static_cast<int>(inventory_.phones.size()); }
  int NumSymbols() const { return NumPhones() * (place_bits_ + 1); }
  int NumContexts() const { return has_contexts_ ? NumPhones() : 1; }

  int PhoneOf(int symbol) const { return symbol % NumPhones(); }
  int PlaceOf(int symbol) const { return symbol / NumPhones(); }
  int ContextAfter(int symbol) const { return has_contexts_ ? PhoneOf(symbol) : kSilence; }
  int PhoneOfOutput(int output) const;  // The blank's is silence.

  // Silence is found in any letter case.
  std::optional<int> FindPhone(std::string_view name) const;

  // The symbols of a word with these phones. An unknown phone is an Error that names it.
  std::vector<int> Spell(std::span<const std::string> phones) const;

  // Those of the most specific variant that there is, or else of the plain phone.
  std::vector<HmmState> States(int context, int symbol) const;

  // Whether silence may stand between words and after them, as it may before them. CTC has its blanks.
  bool PausesBetweenWords() const { return inventory_.topology != Topology::kCtc; }

  // Whether one pause may follow another. Training on transcripts never has that, so it leaves the outputs of
  // silence after silence free to score high anywhere but at an utterance's start.
  bool RepeatsPauses() const { return inventory_.topology == Topology::kThreeStates; }

 private:
  int OutputsPerUnit() const;

  Inventory inventory_;
  std::map<std::string, int, std::less<>> phone_numbers_;
  std::map<Variant, int> unit_numbers_;
  int place_bits_ = 0;  // Those that any variant tells apart.
  bool has_contexts_ = false;
};

// The text form of an inventory; see docs/formats.md. Errors name the file.
std::string UnitsText(const Units& units);
Units ReadUnits(std::string_view name);

}  // namespace senone
