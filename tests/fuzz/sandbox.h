#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

namespace senone::fuzz {

// The one file that a target may write and read back.
constexpr const char* kCopy = "copy";

// A scratch folder for the parts of an input. Lists, prototypes and options name files and commands, so the
// linker sends popen and open here: no command runs, an Input opens only the parts and the copy, and standard
// input is empty. HTK's features are not read through an Input, so targets must choose their paths
// themselves.
class Sandbox {
 public:
  Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

  // Stores the parts, and runs the target among them.
  void Run(std::string_view input, const std::function<void()>& target) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace senone::fuzz
