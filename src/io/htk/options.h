// What is done to HTK features as they are read, and the keys that ask for it.
#pragma once

#include <array>
#include <bit>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/margins.h"
#include "io/htk/kind.h"

namespace senone {

class HtkSettings;

// The characters of a logical name under the mask's `%` signs name a file in the directory.
struct MaskedFiles {
  std::string directory = ".";
  std::string mask;  // If empty, there are no files.

  std::string PathFor(const std::string& logical_name) const;
};

struct HtkOptions {
  bool natural_order = false;
  Margins margins;
  HtkKind target_kind;
  std::array<int, 3> windows{2, 2, 2};  // Of each order of derivatives.
  std::vector<int> listed_windows;      // If given, they stand in for those, and set the number of orders.
  MaskedFiles means, variances;
  std::string global_scale;
  std::optional<std::string> keys;      // After Read: the text of a file that gives these options again.
  std::string label_extension = "lab";  // It concerns the targets, so it is not among the keys.

  // From a file of TNet's keys, bare or with the prefix TNET.
  static HtkOptions Read(std::string_view name);

  void Register(HtkSettings& settings);

  std::endian ByteOrder() const { return natural_order ? std::endian::native : std::endian::big; }
  bool ChangesFeatures() const;
};

}  // namespace senone
