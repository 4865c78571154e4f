#include "io/read_again.h"

#include <filesystem>

#include "base/log.h"
#include "base/text.h"

namespace senone {

void RequireReadableAgain(std::string_view name, std::string_view why) {
  name = Trimmed(name);
  const bool standard_input = name.empty() || name == "-";
  if (std::error_code not_a_path; standard_input || std::filesystem::is_fifo(name, not_a_path)) {
    Fail("{} can be read only once, but {}; give a file, or a command that ends in |",
         standard_input ? "standard input" : name, why);
  }
}

}  // namespace senone
