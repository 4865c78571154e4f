// The one exception type. Free of fmt, so that CUDA sources can include it.
#pragma once

#include <new>
#include <stdexcept>
#include <string>

namespace senone {

// A fault that the user can act on. Its message names the file, utterance or option; `main` prints it.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Standard output was closed by its reader, as `| head` does: the program ends without a message.
class ReaderGone : public std::exception {};

// Runs `body`, and puts `where` before the message of any Error that it throws. To run out of memory is one.
template <class Body>
decltype(auto) WithContext(const std::string& where, Body&& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw Error(where + ": " + error.what());
  } catch (const std::bad_alloc&) {
    throw Error(where + ": out of memory");
  }
}

}  // namespace senone
