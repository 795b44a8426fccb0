#include "recorder/watch.hpp"

#include <fmt/format.h>

#include "base/escape.hpp"
#include "cli/console.hpp"
#include "cli/options.hpp"
#include "cli/source_options.hpp"
#include "recorder/child.hpp"
#include "ring/files.hpp"
#include "stream/selection.hpp"

namespace lookback::cli {
namespace {

class Watch final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.arguments("PID", processes_, kProcessHelp);
    parser.command_after_dashes(options_.watched_command, "Run this, and watch it instead");
    parser.option("-o,--output", "DIR", output_, "Gets one trace for each incident");
    parser.repeated_option("--events", "GLOBS", trigger_.events, "The records to watch for");
    parser.option("--filter", "EXPR", trigger_.filter, "Only those for which this holds");
    parser.option("--channel", "NAME", trigger_.channel, "Only those in this channel");
    parser.repeated_option("--pair", "[NAME=]BEGIN,END[,KEY]", trigger_.pairs,
                           "Read two events as a span, and save them as one");
    parser.option("--before", "T", before_, "How much to save before a match (1s)");
    parser.option("--after", "T", after_, "How much to save after it (1s)");
    parser.option("--count", "N", count_, "Stop after N incidents");
    parser.option("--exec", "CMD", exec_,
                  "Run this with each saved folder as its last argument; no shell is used");
    parser.flag("--force", options_.force,
                "Use a folder that holds something; earlier incidents are kept");
    parser.flag("--pack", options_.is_packed, "Save each incident as one compressed file");
    parser.option("--memory", "SIZE", memory_,
                  "How much of the records of the options below to hold (128M)");
    sources_.declare(parser);
  }

  int run() override {
    choose_processes();
    if (memory_) options_.memory = buffer_size_value("--memory", *memory_);
    options_.folder = required("-o DIR", output_);
    if (trigger_.events.empty() && !trigger_.filter)
      throw UsageError("'watch' needs --events or --filter to say what to watch for");
    options_.trigger = trigger_.selection();
    options_.before = duration_value("--before", before_.value_or("1s"));
    options_.after = duration_value("--after", after_.value_or("1s"));
    if (count_) options_.count = count_value("--count", *count_, 1);
    if (exec_) options_.command = recorder::split_words(required("a value for --exec", exec_));
    options_.on_saved = [](const std::filesystem::path& folder) {
      write_out(base::escape_for_terminal(folder.string()) + '\n');
    };
    recorder::ActiveSources sources = sources_.take_sources(!options_.watched_command.empty());
    try {
      const recorder::WatchResult result = recorder::watch(std::move(options_), std::move(sources));
      return result.status != 0 ? result.status : report_damage(result.damage);
    } catch (const recorder::LaunchError& error) {
      if (exec_) throw;
      say(error.what());
      return error.status();
    }
  }

 private:
  void choose_processes() {
    std::vector<std::string>& command = options_.watched_command;
    // A pid or a buffer file may follow "--" too.
    if (processes_.empty() && command.size() == 1 &&
        (std::ranges::all_of(command.front(), filter::is_digit) ||
         command.front().starts_with("pid:") || command.front().ends_with(ring::kBufferSuffix))) {
      processes_ = std::exchange(command, {});
    }
    if (processes_.size() > 1) {
      throw UsageError(fmt::format(
          "'{}' is one argument too many: put quotes around a glob or a value with spaces",
          processes_[1]));
    }
    if (command.empty() == (processes_.empty() && !sources_.has_names()))
      throw UsageError(
          "'watch' needs PID, --name or a command after --. See 'lookback watch --help'");
    options_.processes = sources_.processes(joined(processes_));
  }

  std::vector<std::string> processes_;
  SourceOptions sources_;
  Option memory_;
  Option output_;
  SelectionOptions trigger_;
  Option before_;
  Option after_;
  Option count_;
  Option exec_;
  recorder::WatchOptions options_{};
};

}  // namespace

std::unique_ptr<Command> watch_command() { return std::make_unique<Watch>(); }

}  // namespace lookback::cli
