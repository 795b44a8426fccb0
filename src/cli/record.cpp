#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <list>
#include <thread>

#include "capture/finder.hpp"
#include "capture/memory.hpp"
#include "capture/recorder.hpp"
#include "capture/temporary_settings.hpp"
#include "cli/child.hpp"
#include "cli/console.hpp"
#include "cli/options.hpp"
#include "cli/record_output.hpp"
#include "cli/record_tracers.hpp"
#include "cli/signals.hpp"
#include "filter/compile.hpp"
#include "ring/files.hpp"
#include "settings/channel_list.hpp"

namespace lookback::cli {
namespace {

using namespace std::chrono_literals;

constexpr int kRecordFailed = 125;
// How long a command gets to end after Ctrl-C, before its trace is finished without it.
constexpr Duration kGrace = 5s;

// Each process that is being recorded takes a descriptor.
void allow_many_descriptors() {
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
}

std::uint32_t pid_to_trace(std::string_view process) {
  if (const auto pid = capture::parse_pid(process)) return *pid;
  throw UsageError(
      fmt::format("--pid: --sample, --sched and --branches need a pid, not '{}'", process));
}

class RecordCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.command_line(command_, "Run this, and record it and all its descendants");
    parser.repeated_option("-p,--pid", "PID[,PID]", pids_, "Attach to running processes instead");
    parser.option("--duration", "T", duration_, "With --pid: stop after this long");
    output_options_.declare(parser);
    parser.option("--mode", "MODE", mode_,
                  "When a ring is full: block (for a command), discard (for --pid) or overwrite");
    parser.option("--size", "SIZE", size_, "The size of each process's default channel");
    parser.repeated_option("--enable", "GLOBS", enable_, "Switch sites on, or off with - in front");
    parser.option("--filter", "EXPR", filter_, "Record only when this holds");
    parser.repeated_option("--context", "LIST", contexts_,
                           "Add cpu, thread, errno, caller, stack or cpu_time");
    parser.option("--channels", "TEXT", channels_,
                  "For a command: its channels, as in LOOKBACK_CHANNELS");
    tracers_.declare(parser);
  }

  [[nodiscard]] int failure_status() const override {
    return pids_.empty() ? kRecordFailed : kFailed;
  }

  int run() override {
    // "--pid 41 42" leaves the second as a word.
    if (!pids_.empty() && std::ranges::all_of(command_, [](const std::string& word) {
          return std::ranges::all_of(word, filter::is_digit);
        })) {
      std::ranges::move(std::exchange(command_, {}), std::back_inserter(pids_));
    }
    if (command_.empty() == pids_.empty())
      throw UsageError(
          "'record' needs either a command after -- or --pid. See 'lookback record --help'");
    if (duration_ && pids_.empty())
      throw UsageError(
          "--duration goes with --pid; for a command, use 'record -- timeout T COMMAND'");
    if (channels_ && command_.empty())
      throw UsageError(
          "--channels goes with a command: a running process already has its channels");
    const auto mode = settings::parse_mode(mode_.value_or(pids_.empty() ? "block" : "discard"));
    if (!mode)
      throw UsageError(fmt::format("--mode: '{}' is not block, discard or overwrite", *mode_));
    if (size_ && buffer_size_value("--size", *size_) == 0)
      throw UsageError("--size: a size of 0 would record nothing");
    (void)output_options_.rotation();
    tracers_.check(!command_.empty());
    program_ = recording_filter(filter_);
    try {
      return pids_.empty() ? run_command(*mode) : attach(*mode);
    } catch (const LaunchError& error) {
      say(error.what());
      return error.status();
    }
  }

 private:
  [[nodiscard]] capture::RuleList rules() const {
    capture::RuleList rules;
    if (const std::string globs = joined(enable_); !enable_.empty()) {
      filter::check_globs(globs);
      rules.add({settings::Action::toggle, globs});
    }
    if (filter_) rules.add({settings::Action::filter, "*", settings::kAnyChannel, 0, program_});
    tracers_.add_rules(rules);
    rules.add_contexts(joined(contexts_));
    return rules;
  }

  // The variables that set a command's sizes and channels.
  [[nodiscard]] std::vector<std::string> geometry() const {
    std::vector<std::string> variables;
    settings::ChannelList channels{};
    if (ring::Packer unused; channels_) {
      if (const auto problem = channels.parse(*channels_, unused))
        throw UsageError(fmt::format("--channels: '{}' {}", problem->item, problem->cause));
      variables.push_back("LOOKBACK_CHANNELS=" + *channels_);
    }
    if (size_) channels[0].size = size_value("--size", *size_);
    if (channels[0].size != 0)
      variables.push_back(fmt::format("LOOKBACK_SIZE={}", channels[0].size));
    std::uint64_t total = 0;
    for (const ring::ChannelShape& shape : channels.shapes()) total += shape.size;
    capture::check_room(capture::buffer_folder(), total);
    return variables;
  }

  int run_command(ring::Mode mode) {
    const capture::RuleList wanted = rules();
    std::vector<std::string> variables = geometry();
    tracers_.add_variables(variables);
    find_program(command_.front());
    std::optional<capture::Recorder> recorder(std::in_place, mode);
    const std::filesystem::path control = recorder->await_births(wanted.bytes());
    variables.push_back(fmt::format("{}={}", ring::kControlVariable, control.string()));
    variables.push_back("LOOKBACK_DIR=" + control.parent_path().string());
    // A daemon's parent exits, and the daemon becomes ours to wait for.
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    catch_stop_signals();
    std::optional<WakeOnSignals> waking(std::in_place, *recorder);
    Child child(command_, variables, tracers_.has_branches());
    allow_many_descriptors();
    RecordOutput output(output_options_, tracers_);
    tracers_.release(child, *recorder);
    try {
      follow(child, *recorder, output);
      output.finish(*recorder);
    } catch (const Error& error) {
      waking.reset();
      recorder.reset();
      say(fmt::format("{}. The trace ends there, and the command goes on unrecorded",
                      error.what()));
      while (!child.status(false) && !stop_request()) std::this_thread::sleep_for(10ms);
      if (const auto stop = stop_request(); stop && !stop->is_from_terminal)
        child.send(stop->signal);
      return kRecordFailed;
    }
    if (const auto status = child.status(false)) return *status;
    say(fmt::format("the command is still running, as pid {}", child.pid()));
    return 128 + stop_request()->signal;
  }

  static void follow(Child& child, capture::Recorder& recorder, RecordOutput& output) {
    std::optional<Duration> stopped_at;
    std::optional<Duration> ended_at;
    while (child.reap_all()) {
      if (const auto stop = stop_request()) {
        if (!stopped_at && !stop->is_from_terminal) child.send(stop->signal);
        stopped_at = stopped_at.value_or(output.elapsed());
        if (stop->count > 1 ||
            output.elapsed() - *stopped_at > (child.status(false) ? 200ms : kGrace))
          return;
      }
      if (child.status(false)) ended_at = ended_at.value_or(output.elapsed());
      if (ended_at && output.elapsed() - *ended_at > 2s) {
        say("the command has ended, but some of its descendants have not. Ctrl-C finishes the "
            "trace now");
        ended_at = Duration::max();
      }
      recorder.step(output.sink());
      output.update_progress();
    }
  }

  int attach(ring::Mode mode) {
    const capture::RuleList wanted = rules();
    const Duration duration =
        duration_ ? duration_value("--duration", *duration_) : Duration::max();
    allow_many_descriptors();
    catch_stop_signals();
    capture::Recorder recorder(mode);
    capture::Buffers running;
    std::vector<int> traced;
    const std::string pids = joined(pids_);
    for (std::string_view rest = pids; !rest.empty(); filter::take(rest, ',')) {
      const std::string_view name =
          filter::trim(filter::take_while(rest, [](char c) { return c != ','; }));
      // After --pid a number can only be a pid.
      const std::string process =
          (std::ranges::all_of(name, filter::is_digit) ? "pid:" : "") + std::string(name);
      if (tracers_.needs_no_buffer()) {
        const std::uint32_t pid = pid_to_trace(process);
        traced.push_back(static_cast<int>(pid));
        // The kernel's tracers need no buffer.
        if (capture::mapped_buffers(pid, capture::Access::read).empty()) continue;
      }
      const capture::Buffers buffers =
          capture::find_process(process, capture::Access::write, capture::Wanted::running);
      if (recorder.attach(buffers)) running.insert(running.end(), buffers.begin(), buffers.end());
    }
    if (running.empty() && traced.empty()) throw UsageError("--pid has an empty value");
    if (!running.empty()) check_against_sites(running, "*", std::nullopt, program_);
    tracers_.attach(traced, recorder);
    std::list<capture::TemporarySettings> settings;
    for (const auto& buffer : running) {
      settings.emplace_back(buffer, wanted,
                            size_ ? std::optional(size_value("--size", *size_)) : std::nullopt);
    }
    RecordOutput output(output_options_, tracers_);
    const WakeOnSignals waking(recorder);
    recorder.step(output.sink(), 0s);
    say(fmt::format("recording to {}; Ctrl-C stops", output.folder().string()));
    while ((recorder.has_live_process() || tracers_.has_live_process()) && !stop_request() &&
           output.elapsed() < duration) {
      recorder.step(output.sink(), duration - output.elapsed());
      output.update_progress();
    }
    output.finish(recorder);
    return kDone;
  }

  std::vector<std::string> command_;
  std::vector<std::string> pids_;
  Option duration_;
  RecordOutputOptions output_options_;
  Option mode_;
  Option size_;
  std::vector<std::string> enable_;
  Option filter_;
  std::vector<std::string> contexts_;
  Option channels_;
  RecordTracers tracers_;
  std::vector<std::byte> program_;
};

}  // namespace

std::unique_ptr<Command> record_command() { return std::make_unique<RecordCommand>(); }

}  // namespace lookback::cli
