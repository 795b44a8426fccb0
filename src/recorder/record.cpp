#include "recorder/record.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <thread>

#include "base/console.hpp"
#include "buffer/finder.hpp"
#include "buffer/memory.hpp"
#include "buffer/site_filter.hpp"
#include "filter/compile.hpp"
#include "recorder/recorder.hpp"
#include "recorder/signals.hpp"
#include "ring/files.hpp"
#include "settings/channel_list.hpp"
#include "sources/addons/preload.hpp"
#include "sources/probes/inventory.hpp"

namespace lookback::recorder {
namespace {

using namespace std::chrono_literals;

// How long a command gets to end after Ctrl-C, before its trace is finished without it.
constexpr Duration kGrace = 5s;

// The last messages are waited for once the recording is over, but not against a signal to stop.
struct Console {
  ~Console() {
    const StopDeadline deadline;
    background.reset();
  }

  std::optional<base::BackgroundConsole> background{std::in_place};
};

// The parts of a recording, each after those that it uses.
struct Session {
  Session(ring::Mode mode, ActiveSources active) : recorder(mode), sources(std::move(active)) {
    recording.wake = [this] { recorder.wake(); };
    if (sources.option_with(&sources::Needs::from_outside) != nullptr) recorder.translate_ids();
    catch_stop_signals();
  }
  ~Session() { recorder.let_go(); }

  void finish(TraceOutput& trace) {
    recorder.finish(trace);
    for (const std::string& note : recording.modules.notes().take()) base::say(note);
  }

  Recorder recorder;
  WakeOnSignals waking{recorder};
  sources::Recording recording;
  ActiveSources sources;
  std::optional<TraceOutput> output;
};

sources::Setup setup_for(const RecordOptions& options, const ActiveSources& sources) {
  sources::Setup setup;
  const std::vector<std::byte> program = buffer::recording_filter(options.filter);
  if (options.enable) {
    filter::check_globs(*options.enable);
    setup.rules.add({settings::Action::toggle, *options.enable});
  }
  if (options.filter)
    setup.rules.add({settings::Action::filter, "*", settings::kAnyChannel, 0, program});
  for (const auto& active : sources.all()) active.source->prepare(setup);
  setup.rules.add_contexts(options.contexts);
  return setup;
}

// The buffer folder is private, so a program that starts as another user can't join the recording.
void report_other_users(const Child& child, Recorder& recorder) {
  for (const auto& [pid, user] : child.other_users()) {
    if (recorder.has_found(pid)) continue;
    recorder.report_missing(fmt::format(
        "part of the command ran as user {}, who can't use this recorder's buffer folder, so any "
        "events of its own are missing. Switch user first and run 'lookback record' as that user, "
        "or "
        "start the program alone and use 'lookback record --pid'",
        user));
  }
}

void follow(Child& child, Recorder& recorder, TraceOutput& output, const RecordOptions& options) {
  std::optional<Duration> stopped_at;
  std::optional<Duration> ended_at;
  while (child.reap_all() && !options.is_enough()) {
    if (const auto stop = stop_request()) {
      if (!stopped_at && !stop->is_from_terminal) child.send(stop->signal);
      stopped_at = stopped_at.value_or(output.elapsed());
      if (stop->count > 1 ||
          output.elapsed() - *stopped_at > (child.status(false) ? 200ms : kGrace))
        return;
    }
    if (child.status(false)) ended_at = ended_at.value_or(output.elapsed());
    if (ended_at && output.elapsed() - *ended_at > 2s) {
      base::say(
          "the command has ended, but some of its descendants have not. Ctrl-C finishes the "
          "trace now");
      ended_at = Duration::max();
    }
    recorder.step(output);
    child.look_for_other_users();
  }
}

void let_it_end(Child& child) {
  while (!child.status(false) && !stop_request()) std::this_thread::sleep_for(10ms);
  if (const auto stop = stop_request(); stop && !stop->is_from_terminal) child.send(stop->signal);
}

}  // namespace

void add_geometry(std::optional<std::uint64_t> size, const base::Option& list,
                  std::vector<std::string>& variables) {
  settings::ChannelList channels{};
  if (ring::Packer unused; list) {
    if (const auto problem = channels.parse(*list, unused))
      throw UsageError(fmt::format("--channels: '{}' {}", problem->item, problem->cause));
    variables.push_back("LOOKBACK_CHANNELS=" + *list);
  }
  if (size) channels[0].size = *size;
  if (channels[0].size != 0) variables.push_back(fmt::format("LOOKBACK_SIZE={}", channels[0].size));
  std::uint64_t total = 0;
  for (const ring::ChannelShape& shape : channels.shapes()) total += shape.size;
  buffer::check_room(buffer::buffer_folder(), total);
}

int record_command(const std::vector<std::string>& command, const RecordOptions& options,
                   ActiveSources sources) {
  auto [rules, variables, preloads] = setup_for(options, sources);
  add_geometry(options.size, options.channels, variables);
  std::ranges::move(sources::preload_variables(preloads), std::back_inserter(variables));
  find_program(command.front());
  Console console;
  std::optional<Session> session(std::in_place, options.mode, std::move(sources));
  const std::filesystem::path control = session->recorder.await_births(rules.bytes());
  variables.push_back(fmt::format("{}={}", ring::kControlVariable, control.string()));
  variables.push_back("LOOKBACK_DIR=" + control.parent_path().string());
  // A daemon's parent exits, and the daemon becomes ours to wait for.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  Child child(command, variables, session->sources.option_with(&sources::Needs::ptrace) != nullptr);
  base::allow_many_descriptors();
  session->recording.epoch_offset = session->recorder.fix_epoch_offset();
  session->sources.start_early(child, session->recording);
  TraceOutput& output =
      session->output.emplace(options.trace, session->sources, session->recording);
  session->sources.release(child, session->recording);
  try {
    follow(child, session->recorder, output, options);
    report_other_users(child, session->recorder);
    output.note_signals(child.signals());
    session->finish(output);
    if (output.is_empty() && session->sources.all().empty()) {
      const std::string advice = sources::advice_on_other_probes({0, child.path(), false});
      if (!advice.empty()) base::say(advice);
    }
  } catch (const Error& error) {
    session.reset();
    base::say(
        fmt::format("{}. The trace ends there, and the command goes on unrecorded", error.what()));
    let_it_end(child);
    return kRecordFailed;
  }
  if (options.is_enough() && !stop_request()) {
    session.reset();
    let_it_end(child);
  }
  if (const auto status = child.status(false)) return *status;
  base::say(fmt::format("the command is still running, as pid {}", child.pid()));
  return 128 + stop_request()->signal;
}

void record_processes(const RunningProcesses& processes, Duration duration,
                      const RecordOptions& options, ActiveSources sources) {
  buffer::RuleList rules = setup_for(options, sources).rules;
  base::allow_many_descriptors();
  Console console;
  Session session(options.mode, std::move(sources));
  Targets targets(processes, {std::move(rules), options.size, options.filter}, session.recorder,
                  session.sources, session.recording);
  targets.apply_settings();
  TraceOutput& output = session.output.emplace(options.trace, session.sources, session.recording);
  session.recorder.step(output, 0s);
  base::say(options.trace.held != nullptr
                ? "watching; Ctrl-C stops"
                : fmt::format("recording to {}; Ctrl-C stops", output.folder().string()));
  while (!targets.have_ended() && !stop_request() && output.elapsed() < duration &&
         !options.is_enough()) {
    session.recorder.step(output, duration - output.elapsed());
    targets.look_for_more(output);
  }
  targets.report_if_none();
  session.finish(output);
}

}  // namespace lookback::recorder
