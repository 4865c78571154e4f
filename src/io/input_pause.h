// Lets a program do other work when a read is about to keep it waiting.
#pragma once

#include <functional>

namespace senone {

// Runs `read`, and calls `on_pause` whenever an Input in it has had no bytes for a tenth of a second. What
// `on_pause` throws comes out as it is: readers neither excuse it nor take it for a fault of the input.
void WatchForPauses(const std::function<void()>& read, const std::function<void()>& on_pause);

// For Input to call before it reads. It does nothing outside WatchForPauses.
void NoticePause(int descriptor);

}  // namespace senone
