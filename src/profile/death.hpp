// Records the signal that kills the process, and leaves the program's own handling of it as it was.
#pragma once

namespace lookback::profile {

void install_crash_handlers() noexcept;
// Puts the program's own actions back.
void remove_crash_handlers() noexcept;

// For exit() and _exit(), with which many handlers of a crash end.
void record_death_if_in_handler() noexcept;

}  // namespace lookback::profile
