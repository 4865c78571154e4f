#pragma once

#include <string>

#include "base/error.h"
#include "ranks/ranks.h"

namespace senone {

// Runs `body`, which must not wait for other ranks. If it fails on any, all get the Error of the first of
// those, and so can recover in the same way.
template <class Body>
void FailTogether(Ranks& ranks, Body&& body) {
  std::string message;
  try {
    body();
  } catch (const Error& error) {
    message = error.what();
  }
  for (const std::string& each : ranks.EachList(message)) {
    if (!each.empty()) throw Error(each);
  }
}

}  // namespace senone
