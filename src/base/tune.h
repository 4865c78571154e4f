#pragma once
#include <cstdlib>
#include <string>
namespace senone {
inline float Tune(const char* name, float usual) {
  const char* v = std::getenv((std::string("X_") + name).c_str());
  return v != nullptr ? std::strtof(v, nullptr) : usual;
}
}  // namespace senone
