#pragma once

#include <gtest/gtest.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <functional>
#include <set>
#include <string>

namespace senone {

// The files of the current folder that any process opens or creates while `body` runs.
inline std::set<std::string> FilesOpenedBy(const std::function<void()>& body) {
  const int watcher = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
  EXPECT_GE(inotify_add_watch(watcher, ".", IN_OPEN), 0);
  body();
  std::set<std::string> names;
  alignas(inotify_event) std::array<char, 1 << 14> events{};
  const ssize_t size = read(watcher, events.data(), events.size());
  for (ssize_t at = 0; at < size;) {
    const auto* event = reinterpret_cast<const inotify_event*>(&events[at]);
    if (event->len > 0) names.insert(event->name);
    at += sizeof *event + event->len;
  }
  close(watcher);
  return names;
}

}  // namespace senone
