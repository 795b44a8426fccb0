#include "recorder/watch.hpp"

#include <fmt/format.h>

#include <list>
#include <thread>

#include "base/console.hpp"
#include "base/escape.hpp"
#include "base/units.hpp"
#include "buffer/finder.hpp"
#include "buffer/present.hpp"
#include "buffer/site_filter.hpp"
#include "ctf/folder.hpp"
#include "filter/compile.hpp"
#include "packed/compression.hpp"
#include "recorder/child.hpp"
#include "recorder/signals.hpp"

namespace lookback::recorder {
namespace {

void say(std::string_view text) {
  const StopDeadline deadline;
  base::say(text);
}

constexpr std::size_t kMostCommands = 16;

class Watch {
 public:
  explicit Watch(WatchOptions options) : options_(std::move(options)) {}

  WatchResult run(ActiveSources sources) {
    if (!options_.command.empty()) find_program(options_.command.front());
    const RunningProcesses& processes = options_.processes;
    const bool is_plain = sources.all().empty() && options_.watched_command.empty() &&
                          processes.names.empty() && !processes.with_children &&
                          options_.trigger.pair.empty();
    return is_plain ? read_buffer() : record(std::move(sources));
  }

 private:
  [[nodiscard]] Trigger trigger() const {
    return {stream::parse_selection(options_.trigger), options_.before, options_.after};
  }

  void prepare_folder() const {
    if (options_.is_packed) packed::require_zstd();
    if (std::error_code error;
        !options_.force || !std::filesystem::is_directory(options_.folder, error))
      ctf::prepare_output(options_.folder, false);
  }

  WatchResult record(ActiveSources sources) {
    prepare_folder();
    HeldEvidence held({trigger(), options_.memory, options_.count, [this] { return free_name(); }});
    std::uint64_t saved = 0;
    RecordOptions recording{};
    // A program's own buffer goes on as a flight recorder.
    recording.mode = options_.watched_command.empty() ? ring::Mode::overwrite : ring::Mode::discard;
    recording.trace.held = &held;
    recording.is_enough = [&] {
      const bool is_enough = held.has_saved_all();
      reap();
      for (const Incident& incident : held.take_saved()) {
        report(incident);
        ++saved;
      }
      return is_enough;
    };
    WatchResult result;
    if (options_.watched_command.empty()) {
      record_processes(options_.processes, Duration::max(), recording, std::move(sources));
    } else {
      result.status = record_command(options_.watched_command, recording, std::move(sources));
    }
    recording.is_enough();
    await_commands(0);
    for (const std::string& warning : held.warnings()) say(warning);
    say(base::count_text(saved, "incident") + " saved");
    return result;
  }

  WatchResult read_buffer() {
    const buffer::Buffers buffers =
        buffer::find_process(process_, buffer::Access::read, buffer::Wanted::running);
    check_trigger(buffers);
    prepare_folder();
    catch_stop_signals();
    Watcher watcher(buffers, {trigger(), [this] {
                                reap();
                                return stop_request().has_value();
                              }});
    say(fmt::format("watching process {}; Ctrl-C stops", process_));
    std::uint64_t saved = 0;
    for (; saved < options_.count && !stop_request(); ++saved) {
      const auto incident = watcher.save_next(free_name());
      if (!incident) break;
      report(*incident);
    }
    await_commands(0);
    if (const stream::Fate fate = buffer::fate_of(*buffers.back());
        fate.exit_status || !fate.signal.empty())
      say(fmt::format("process {} {}", process_, ending_text(fate)));
    if (watcher.unwatched() != 0)
      say(base::count_text(watcher.unwatched(), "record") + " went by too fast to be matched");
    say(base::count_text(saved, "incident") + " saved");
    return {watcher.damage()};
  }

  void check_trigger(const buffer::Buffers& buffers) const {
    const Selection& trigger = options_.trigger;
    (void)buffers.back()->channels_named(trigger.channel);
    const auto program =
        trigger.filter.empty() ? std::vector<std::byte>{} : filter::compile(trigger.filter);
    const base::Option channel = trigger.channel.empty() ? base::Option() : trigger.channel;
    if (!buffer::check_against_sites(buffers, trigger.events, channel, program,
                                     buffer::FilteredBy::reader)) {
      say(fmt::format("'{}' matches no site yet. 'lookback list {}' shows the sites",
                      trigger.events, process_));
    }
  }

  Destination free_name() {
    const auto is_taken = [](const std::filesystem::path& path) {
      std::error_code error;
      return std::filesystem::exists(std::filesystem::symlink_status(path, error));
    };
    for (;; ++number_) {
      const std::string plain = options_.folder / fmt::format("incident-{:04}", number_);
      const std::string packed = plain + kPackedSuffix;
      if (!is_taken(plain) && !is_taken(packed))
        return {options_.is_packed ? packed : plain, options_.is_packed};
    }
  }

  void report(const Incident& incident) {
    say(fmt::format(
        "{}: saved {} around {}", incident.trigger, base::count_text(incident.events, "event"),
        incident.matches == 1 ? "1 match" : base::count_text(incident.matches) + " matches"));
    if (incident.was_outrun) {
      say(fmt::format(
          "the process wrote faster than this could read, so the time before the match has gaps. A "
          "larger buffer helps only with short bursts: otherwise switch off the busiest sites, "
          "which 'lookback stats {0}' shows, with 'lookback disable {0}'",
          process_));
    } else if (incident.held_before && incident.size_needed == 0) {
      say(fmt::format("the memory held only {} before the match. --memory gives it more than {}",
                      base::duration_text(*incident.held_before),
                      base::size_text(options_.memory)));
    } else if (incident.held_before) {
      const std::string size = base::size_text(incident.size_needed);
      say(
          fmt::format("the buffer held only {} before the match, not {}. That needs a size of "
                      "about {}: lookback resize {} '{}'{}",
                      base::duration_text(*incident.held_before),
                      base::duration_text(options_.before), size, process_, size,
                      incident.short_channel.empty()
                          ? ""
                          : " --channel " + base::shell_word(incident.short_channel)));
    }
    if (incident.lost_after != 0)
      say(base::count_text(incident.lost_after, "record") +
          " after the match went by too fast to be saved");
    if (incident.ended_early) say("the window ends early, since the process or this command ended");
    {
      const StopDeadline deadline;
      options_.on_saved(incident.path);
    }
    if (options_.command.empty()) return;
    std::vector<std::string> words = options_.command;
    words.push_back(incident.path.string().starts_with('-') ? "./" + incident.path.string()
                                                            : incident.path.string());
    await_commands(kMostCommands - 1);
    try {
      running_.emplace_back(words, std::vector<std::string>{}).release();
    } catch (const Error& error) {
      say(error.what());
    }
  }

  // Until no more than `most` are running, or this command is told to stop.
  void await_commands(std::size_t most) {
    for (reap(); running_.size() > most && !stop_request(); reap()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }

  // Watching goes on while the commands run.
  void reap() {
    running_.remove_if([&](Child& child) {
      const auto status = child.status(false);
      if (status.value_or(0) != 0)
        say(fmt::format("--exec: {} ended with status {}", options_.command.front(), *status));
      return status.has_value();
    });
  }

  WatchOptions options_;
  const std::string& process_ = options_.processes.list;
  std::uint64_t number_ = 1;
  std::list<Child> running_;
};

}  // namespace

WatchResult watch(WatchOptions options, ActiveSources sources) {
  return Watch(std::move(options)).run(std::move(sources));
}

}  // namespace lookback::recorder
