// Messages for the user, on standard error.
#pragma once

#include <string_view>
#include <thread>

namespace lookback::base {

// Writes "lookback: TEXT", made safe for a terminal. Any thread may call it.
void say(std::string_view text);

// One line on a terminal that is rewritten in place, until the next say() or an empty text.
void show_progress(std::string_view text);

// While this exists, a thread of its own does the writing, so that a stopped terminal or a full
// pipe holds up no caller. Up to 1 MiB of messages wait, and any more are only counted.
class BackgroundConsole {
 public:
  BackgroundConsole();
  BackgroundConsole(const BackgroundConsole&) = delete;
  BackgroundConsole& operator=(const BackgroundConsole&) = delete;
  // Waits until all has been written.
  ~BackgroundConsole();

 private:
  std::thread thread_;
};

}  // namespace lookback::base
