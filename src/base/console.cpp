#include "base/console.hpp"

#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <utility>

#include "base/escape.hpp"
#include "base/thread.hpp"
#include "base/units.hpp"

namespace lookback::base {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";
constexpr std::size_t kMostWaiting = std::size_t{1} << 20;

struct Console {
  [[nodiscard]] bool has_text() const { return !messages.empty() || !progress.empty(); }

  // Writes what waits. The lock is not held meanwhile.
  void write(std::unique_lock<std::mutex>& lock) {
    std::string text(is_showing_progress || !progress.empty() ? kEraseLine : "");
    text += std::exchange(messages, {});
    if (left_out != 0) {
      text += "lookback: left out " + count_text(std::exchange(left_out, 0), "message") +
              " while standard error was blocked\n";
    }
    is_showing_progress = !progress.empty();
    // The cursor goes back, so that the recorded command's own output starts at the margin.
    if (is_showing_progress) text += std::exchange(progress, {}) + '\r';
    lock.unlock();
    std::fwrite(text.data(), 1, text.size(), stderr);
    lock.lock();
  }

  void send(std::unique_lock<std::mutex>& lock) {
    is_in_background ? changed.notify_one() : write(lock);
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::string messages;
  std::string progress;  // the latest line, which follows the messages
  std::uint64_t left_out = 0;
  bool is_showing_progress = false;
  bool is_in_background = false;
} console;

}  // namespace

void say(std::string_view text) {
  std::string lines = "lookback: ";
  while (!text.empty()) {
    const std::size_t end = std::min(text.find('\n'), text.size());
    lines += escape_for_terminal(text.substr(0, end)) + '\n';
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  std::unique_lock lock(console.mutex);
  console.progress.clear();
  if (console.messages.size() < kMostWaiting) {
    console.messages += lines;
  } else {
    ++console.left_out;
  }
  console.send(lock);
}

void show_progress(std::string_view text) {
  // A job in the background must leave the terminal alone.
  if (isatty(STDERR_FILENO) == 0 ||
      (tcgetpgrp(STDERR_FILENO) != -1 && tcgetpgrp(STDERR_FILENO) != getpgrp()))
    return;
  std::unique_lock lock(console.mutex);
  console.progress = text;
  console.send(lock);
}

BackgroundConsole::BackgroundConsole() {
  const std::scoped_lock starting(console.mutex);
  thread_ = start_thread([] {
    for (std::unique_lock lock(console.mutex);; console.write(lock)) {
      console.changed.wait(lock, [] { return console.has_text() || !console.is_in_background; });
      if (!console.has_text()) return;
    }
  });
  console.is_in_background = true;
}

BackgroundConsole::~BackgroundConsole() {
  {
    const std::scoped_lock lock(console.mutex);
    console.is_in_background = false;
  }
  console.changed.notify_one();
  thread_.join();
}

}  // namespace lookback::base
