#pragma once

#include <functional>
#include <string_view>

namespace senone::fuzz {

// It reads the parts in the current folder. To refuse them with an Error is right, so it throws only on a
// fault.
std::function<void()> TargetNamed(std::string_view name);

}  // namespace senone::fuzz
