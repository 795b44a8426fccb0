#pragma once

#include <optional>

namespace lookback::recorder {

class Recorder;

// SIGPIPE and SIGXFSZ.
void turn_write_signals_into_errors();

// From now on Ctrl-C and its kin only ask the command to stop.
void catch_stop_signals();

struct StopRequest {
  int signal;
  int count;
  bool is_from_terminal;  // which has sent it to the whole foreground job
};

bool is_asked_to_stop();
std::optional<StopRequest> stop_request();

// A write to a stalled pipe or a stopped terminal could block for ever. So while this exists, a
// stop signal, even one that came earlier, ends the process after two seconds.
class StopDeadline {
 public:
  StopDeadline();
  StopDeadline(const StopDeadline&) = delete;
  StopDeadline& operator=(const StopDeadline&) = delete;
  ~StopDeadline();
};

// While it exists, a stop signal or a child's end wakes the recorder.
class WakeOnSignals {
 public:
  explicit WakeOnSignals(Recorder& recorder);
  WakeOnSignals(const WakeOnSignals&) = delete;
  WakeOnSignals& operator=(const WakeOnSignals&) = delete;
  ~WakeOnSignals();
};

// In a forked child: gives every signal the disposition that this command was started with.
void restore_signals();

}  // namespace lookback::recorder
