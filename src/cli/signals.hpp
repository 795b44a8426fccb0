#pragma once

#include <optional>

#include "capture/recorder.hpp"

namespace lookback::cli {

// SIGPIPE and SIGXFSZ.
void turn_write_signals_into_errors();

// From now on Ctrl-C and its kin only ask the command to stop.
void catch_stop_signals();

struct StopRequest {
  int signal;
  int count;
  bool is_from_terminal;  // which has sent it to the whole foreground job
};

std::optional<StopRequest> stop_request();

// While it exists, a stop signal or a child's end wakes the recorder.
class WakeOnSignals {
 public:
  explicit WakeOnSignals(capture::Recorder& recorder);
  WakeOnSignals(const WakeOnSignals&) = delete;
  WakeOnSignals& operator=(const WakeOnSignals&) = delete;
  ~WakeOnSignals();
};

// In a forked child: gives every signal the disposition that this command was started with.
void restore_signals();

}  // namespace lookback::cli
