// Lets a program do other work when a read is about to keep it waiting.
#pragma once

#include <functional>

namespace senone {

// Shorter gaps are those of a busy pipeline, and would split batches.
constexpr int kPauseMilliseconds = 100;

// Runs `read`, and calls `on_pause` whenever an Input in it has had no bytes for `first_milliseconds`, and
// again after each kPauseMilliseconds. What `on_pause` throws comes out as it is: readers neither excuse it
// nor take it for a fault of the input.
void WatchForPauses(const std::function<void()>& read, const std::function<void()>& on_pause,
                    int first_milliseconds = kPauseMilliseconds);

// For Input to call before it reads. It does nothing outside WatchForPauses.
void NoticePause(int descriptor);

}  // namespace senone
