#include "recorder/signals.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>

#include "recorder/recorder.hpp"

namespace lookback::recorder {
namespace {

std::atomic<int> stop_signal;
std::atomic<int> stop_count;
std::atomic<bool> stop_is_from_terminal;
std::atomic<bool> wants_deadline;  // until the alarm is set
std::atomic<Recorder*> recorder_to_wake;
std::optional<struct sigaction> first_actions[NSIG];

void set_alarm_if_due() {
  if (stop_count != 0 && wants_deadline.exchange(false)) alarm(2);
}

void on_signal(int number, siginfo_t* info, void* /*context*/) {
  if (number == SIGALRM) {
    const int cause = stop_count != 0 ? stop_signal.load() : SIGALRM;
    signal(cause, SIG_DFL);
    raise(cause);
  } else if (number != SIGCHLD) {
    stop_signal = number;
    stop_is_from_terminal = info->si_code == SI_KERNEL;
    ++stop_count;
    set_alarm_if_due();
  }
  if (Recorder* const recorder = recorder_to_wake.load()) recorder->wake();
}

void set_action(int number, const struct sigaction& action) {
  struct sigaction before {};
  sigaction(number, &action, &before);
  if (!first_actions[number]) first_actions[number] = before;
}

void catch_signal(int number) {
  struct sigaction action {};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_NOCLDSTOP;
  set_action(number, action);
}

}  // namespace

void turn_write_signals_into_errors() {
  struct sigaction ignore {};
  ignore.sa_handler = SIG_IGN;
  set_action(SIGPIPE, ignore);
  set_action(SIGXFSZ, ignore);
}

void catch_stop_signals() {
  catch_signal(SIGINT);
  catch_signal(SIGTERM);
  struct sigaction hangup {};
  if (sigaction(SIGHUP, nullptr, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
    catch_signal(SIGHUP);  // not under nohup
}

bool is_asked_to_stop() { return stop_count.load(std::memory_order_relaxed) != 0; }

std::optional<StopRequest> stop_request() {
  if (!is_asked_to_stop()) return std::nullopt;
  return StopRequest{stop_signal, stop_count, stop_is_from_terminal};
}

StopDeadline::StopDeadline() {
  catch_signal(SIGALRM);
  wants_deadline = true;
  set_alarm_if_due();
}

StopDeadline::~StopDeadline() {
  if (!wants_deadline.exchange(false)) alarm(0);
}

WakeOnSignals::WakeOnSignals(Recorder& recorder) {
  recorder_to_wake = &recorder;
  catch_signal(SIGCHLD);
}

WakeOnSignals::~WakeOnSignals() { recorder_to_wake = nullptr; }

void restore_signals() {
  for (int number = 1; number < NSIG; ++number) {
    if (first_actions[number]) sigaction(number, &*first_actions[number], nullptr);
  }
}

}  // namespace lookback::recorder
