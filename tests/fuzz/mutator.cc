// A size stands in several places that must agree, and a change of single bytes seldom keeps them so. Some
// mutations therefore replace a whole number, in one place or in all.
#include <algorithm>
#include <array>
#include <cstdint>
#include <random>
#include <string>

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  constexpr const char* kDigits = "0123456789";
  constexpr std::array kEdges{"-1",       "-0",       "65536",      "46341",       "4194304",
                              "16777216", "16777217", "2147483647", "-2147483648", "9223372036854775807",
                              "3e38",     "1e39",     "1e-46",      "1e308",       "nan",
                              "inf"};
  std::mt19937 random(seed);
  const std::string text(data, data + size);
  const std::size_t digit = text.find_first_of(kDigits, random() % (size + 1));
  if (digit == std::string::npos || random() % 3 != 0) return LLVMFuzzerMutate(data, size, most);

  const auto end_of = [&](std::size_t first) {
    return std::min(text.find_first_not_of(kDigits, first), size);
  };
  const std::size_t chosen = text.find_last_not_of(kDigits, digit) + 1;
  const std::string before = text.substr(chosen, end_of(chosen) - chosen);
  const std::string after =
      random() % 2 == 0 ? std::to_string(random() % 13) : kEdges[random() % kEdges.size()];
  const bool everywhere = random() % 2 == 0;
  std::string mutated;
  for (std::size_t at = 0; at < size;) {
    const std::string piece =
        text.substr(at, std::max<std::size_t>(end_of(at) - at, 1));  // A number or a byte.
    mutated += (everywhere ? piece == before : at == chosen) ? after : piece;
    at += piece.size();
  }
  return mutated.copy(reinterpret_cast<char*>(data), most);
}
