#pragma once

#include <string>
#include <string_view>

namespace senone {

// The files that a program has read, so that it writes over none of them, under whatever name. Input and
// Output report here. Nothing is recorded or refused unless an InputFiles exists.
class InputFiles {
 public:
  InputFiles();
  InputFiles(const InputFiles&) = delete;
  InputFiles& operator=(const InputFiles&) = delete;
  ~InputFiles();

  static void Add(const std::string& path);  // One that does not exist is left for its reader to report.

  // For the model or table of which the output is a new version. It must not be needed after the commit.
  static void AllowReplacing(std::string_view name);

  static void RefuseAsOutput(const std::string& path);
};

}  // namespace senone
