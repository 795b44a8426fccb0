#include <fmt/format.h>

#include <list>
#include <thread>

#include "capture/finder.hpp"
#include "capture/sources.hpp"
#include "capture/watcher.hpp"
#include "capture/wording.hpp"
#include "cli/child.hpp"
#include "cli/console.hpp"
#include "cli/options.hpp"
#include "cli/signals.hpp"
#include "ctf/folder.hpp"
#include "export/escape.hpp"
#include "filter/compile.hpp"

namespace lookback::cli {
namespace {

constexpr std::size_t kMostCommands = 16;

class Watch final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.argument("PID", process_, kProcessHelp);
    parser.option("-o,--output", "DIR", output_, "Gets one trace for each incident");
    parser.repeated_option("--events", "GLOBS", trigger_.events, "The records to watch for");
    parser.option("--filter", "EXPR", trigger_.filter, "Only those for which this holds");
    parser.option("--channel", "NAME", trigger_.channel, "Only those in this channel");
    parser.option("--before", "T", before_, "How much to save before a match (1s)");
    parser.option("--after", "T", after_, "How much to save after it (1s)");
    parser.option("--count", "N", count_, "Stop after N incidents");
    parser.option("--exec", "CMD", exec_,
                  "Run this with each saved folder as its last argument; no shell is used");
    parser.flag("--force", force_, "Use a folder that holds something; earlier incidents are kept");
  }

  int run() override {
    const std::filesystem::path folder = required("-o DIR", output_);
    if (trigger_.events.empty() && !trigger_.filter)
      throw UsageError("'watch' needs --events or --filter to say what to watch for");
    const Selection trigger = trigger_.selection();
    const Duration before = duration_value("--before", before_.value_or("1s"));
    const Duration after = duration_value("--after", after_.value_or("1s"));
    const std::uint64_t count = count_ ? count_value("--count", *count_, 1) : UINT64_MAX;
    if (exec_) command_ = split_words(required("a value for --exec", exec_));
    if (exec_) find_program(command_.front());

    const capture::Buffers buffers =
        capture::find_process(process_, capture::Access::read, capture::Wanted::running);
    (void)buffers.back()->channels_named(trigger.channel);
    const auto program =
        trigger_.filter ? filter::compile(*trigger_.filter) : std::vector<std::byte>{};
    if (!check_against_sites(buffers, trigger.events, trigger_.channel, program,
                             FilteredBy::reader)) {
      say(fmt::format("'{}' matches no site yet. 'lookback list {}' shows the sites",
                      trigger.events, process_));
    }
    if (std::error_code error; !force_ || !std::filesystem::is_directory(folder, error))
      ctf::prepare_output(folder, false);
    catch_stop_signals();
    capture::Watcher watcher(buffers, {capture::parse_selection(trigger), before, after, [this] {
                                         reap();
                                         return stop_request().has_value();
                                       }});
    say(fmt::format("watching process {}; Ctrl-C stops", process_));
    std::uint64_t saved = 0;
    for (; saved < count && !stop_request(); ++saved) {
      const auto incident = watcher.save_next(free_name(folder));
      if (!incident) break;
      report(*incident, before);
    }
    await_commands(0);
    if (watcher.unwatched() != 0)
      say(capture::count_text(watcher.unwatched(), "record") + " went by too fast to be matched");
    say(capture::count_text(saved, "incident") + " saved");
    return report_damage(watcher.damage());
  }

 private:
  std::filesystem::path free_name(const std::filesystem::path& folder) {
    for (std::error_code error;; ++number_) {
      std::filesystem::path path = folder / fmt::format("incident-{:04}", number_);
      if (!std::filesystem::exists(std::filesystem::symlink_status(path, error))) return path;
    }
  }

  void report(const capture::Incident& incident, Duration before) {
    say(fmt::format(
        "{}: saved {} around {}", incident.trigger, capture::count_text(incident.events, "event"),
        incident.matches == 1 ? "1 match" : capture::count_text(incident.matches) + " matches"));
    if (incident.held_before) {
      const std::string size = capture::size_text(incident.size_needed);
      say(fmt::format(
          "the buffer held only {} before the match, not {}. That needs a size of "
          "about {}: lookback resize {} '{}'{}",
          capture::duration_text(*incident.held_before), capture::duration_text(before), size,
          process_, size,
          incident.short_channel.empty() ? ""
                                         : " --channel " + shell_word(incident.short_channel)));
    }
    if (incident.lost_after != 0)
      say(capture::count_text(incident.lost_after, "record") +
          " after the match went by too fast to be saved");
    if (incident.ended_early) say("the window ends early, since the process or this command ended");
    write_out(exporting::escape_for_terminal(incident.folder.string()) + '\n');
    if (command_.empty()) return;
    std::vector<std::string> words = command_;
    words.push_back(incident.folder.string().starts_with('-') ? "./" + incident.folder.string()
                                                              : incident.folder.string());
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
        say(fmt::format("--exec: {} ended with status {}", command_.front(), *status));
      return status.has_value();
    });
  }

  std::string process_;
  Option output_;
  SelectionOptions trigger_;
  Option before_;
  Option after_;
  Option count_;
  Option exec_;
  bool force_ = false;
  std::uint64_t number_ = 1;
  std::vector<std::string> command_;
  std::list<Child> running_;
};

}  // namespace

std::unique_ptr<Command> watch_command() { return std::make_unique<Watch>(); }

}  // namespace lookback::cli
