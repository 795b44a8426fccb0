#include "cli/signals.hpp"

#include <atomic>
#include <csignal>

namespace lookback::cli {
namespace {

std::atomic<int> stop_signal;
std::atomic<int> stop_count;
std::atomic<bool> stop_is_from_terminal;
std::atomic<capture::Recorder*> recorder_to_wake;
std::optional<struct sigaction> first_actions[NSIG];

void on_signal(int number, siginfo_t* info, void* /*context*/) {
  if (number != SIGCHLD) {
    stop_signal = number;
    stop_is_from_terminal = info->si_code == SI_KERNEL;
    ++stop_count;
  }
  if (capture::Recorder* const recorder = recorder_to_wake.load()) recorder->wake();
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

std::optional<StopRequest> stop_request() {
  if (stop_count.load(std::memory_order_relaxed) == 0) return std::nullopt;
  return StopRequest{stop_signal, stop_count, stop_is_from_terminal};
}

WakeOnSignals::WakeOnSignals(capture::Recorder& recorder) {
  recorder_to_wake = &recorder;
  catch_signal(SIGCHLD);
}

WakeOnSignals::~WakeOnSignals() { recorder_to_wake = nullptr; }

void restore_signals() {
  for (int number = 1; number < NSIG; ++number) {
    if (first_actions[number]) sigaction(number, &*first_actions[number], nullptr);
  }
}

}  // namespace lookback::cli
