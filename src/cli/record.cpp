#include "recorder/record.hpp"

#include <fmt/format.h>

#include "cli/console.hpp"
#include "cli/options.hpp"
#include "cli/source_options.hpp"
#include "filter/quantity.hpp"
#include "settings/channel_list.hpp"

namespace lookback::cli {
namespace {

class RecordCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.command_line(command_, "Run this, and record it and all its descendants");
    parser.repeated_option("-p,--pid", "PID[,PID]", pids_, "Attach to running processes instead");
    parser.option("--duration", "T", duration_, "With --pid: stop after this long");
    parser.option("-o,--output", "DIR", folder_, "The trace folder to write (lookback-DATE-TIME)");
    parser.flag("--force", options_.trace.force, "Replace a trace that is in the folder");
    parser.flag("--pack", options_.trace.is_packed, kPackHelp);
    parser.option("--rotate", "SIZE|T", rotate_,
                  "Start a new piece after this much, such as 100M or 10min");
    parser.repeated_option("--keep", "N|SIZE|T", keep_,
                           "Keep only the newest pieces: a number of them, or such as 10G or 7d");
    parser.option("--mode", "MODE", mode_,
                  "When a ring is full: block (for a command), discard (for --pid) or overwrite");
    parser.option("--size", "SIZE", size_, "The size of each process's default channel");
    parser.repeated_option("--enable", "GLOBS", enable_, "Switch sites on, or off with - in front");
    parser.option("--filter", "EXPR", options_.filter, "Record only when this holds");
    parser.repeated_option("--context", "LIST", contexts_,
                           "Add cpu, thread, errno, caller, stack or cpu_time");
    parser.option("--channels", "TEXT", options_.channels,
                  "For a command: its channels, as in LOOKBACK_CHANNELS");
    sources_.declare(parser);
  }

  [[nodiscard]] int failure_status() const override {
    return !attaches() ? recorder::kRecordFailed : kFailed;
  }

  int run() override {
    // "--pid 41 42" leaves the second as a word.
    if (!pids_.empty() && std::ranges::all_of(command_, [](const std::string& word) {
          return std::ranges::all_of(word, filter::is_digit);
        })) {
      std::ranges::move(std::exchange(command_, {}), std::back_inserter(pids_));
    }
    if (command_.empty() != attaches())
      throw UsageError(
          "'record' needs either a command after -- or --pid, or else --name. See 'lookback record "
          "--help'");
    if (duration_ && !attaches())
      throw UsageError(
          "--duration goes with --pid; for a command, use 'record -- timeout T COMMAND'");
    if (options_.channels && command_.empty())
      throw UsageError(
          "--channels goes with a command: a running process already has its channels");
    convert_options();
    recorder::ActiveSources sources = sources_.take_sources(!command_.empty());
    if (command_.empty()) {
      recorder::record_processes(
          sources_.processes(joined(pids_)),
          duration_ ? duration_value("--duration", *duration_) : Duration::max(), options_,
          std::move(sources));
      return kDone;
    }
    try {
      return recorder::record_command(command_, options_, std::move(sources));
    } catch (const recorder::LaunchError& error) {
      say(error.what());
      return error.status();
    }
  }

 private:
  [[nodiscard]] bool attaches() const { return !pids_.empty() || sources_.has_names(); }

  void convert_options() {
    const auto mode = settings::parse_mode(mode_.value_or(attaches() ? "discard" : "block"));
    if (!mode)
      throw UsageError(fmt::format("--mode: '{}' is not block, discard or overwrite", *mode_));
    options_.mode = *mode;
    if (size_) options_.size = buffer_size_value("--size", *size_);
    if (options_.size == 0U) throw UsageError("--size: a size of 0 would record nothing");
    if (!enable_.empty()) options_.enable = joined(enable_);
    options_.contexts = joined(contexts_);
    if (folder_) options_.trace.folder = required("a value for -o", folder_);
    if (options_.trace.is_packed && folder_ == "-" && !attaches())
      throw UsageError("-o -: the command's own output would go into the trace. Name a file");
    if (!rotate_ && keep_.empty()) return;
    if (options_.trace.is_packed)
      throw UsageError("--pack writes one file, so neither --rotate nor --keep goes with it");
    ctf::Rotation& rotation = options_.trace.rotation.emplace();
    if (rotate_) convert_rotate(*rotate_, rotation);
    for (const std::string& limit : keep_) convert_keep(limit, rotation);
    if (!rotation.size && !rotation.period) throw UsageError("--keep with a number needs --rotate");
  }

  // Only whole pieces are removed, so a limit in bytes or in time needs pieces well below it.
  static void convert_keep(const std::string& text, ctf::Rotation& rotation) {
    constexpr int kPieces = 10;
    const auto size = filter::parse_size(text);
    if (std::ranges::none_of(text, filter::is_letter)) {
      rotation.keep = count_value("--keep", text, 1);
    } else if (size && *size >= kPieces * ring::kKiB) {
      rotation.keep_size = size;
      rotation.size = rotation.size.value_or(*size / kPieces);
    } else if (filter::parse_duration_ns(text).value_or(0) >= 10'000'000) {
      const Duration age = duration_value("--keep", text);
      rotation.keep_age = age;
      rotation.period = rotation.period.value_or(age / kPieces);
    } else {
      throw UsageError(fmt::format(
          "--keep: '{}' is not a number of pieces, a size from 10k up, such as 10G, or a duration "
          "from 10ms up, such as 7d",
          text));
    }
  }

  static void convert_rotate(const std::string& text, ctf::Rotation& rotation) {
    if (const auto size = filter::parse_size(text); size && *size >= ring::kKiB) {
      rotation.size = size;
    } else if (filter::parse_duration_ns(text).value_or(0) >= 1'000'000) {
      rotation.period = duration_value("--rotate", text);
    } else {
      throw UsageError(
          fmt::format("--rotate: '{}' is neither a size from 1k up, such as 100M, nor a duration "
                      "from 1ms up, such as 10min",
                      text));
    }
  }

  std::vector<std::string> command_;
  std::vector<std::string> pids_;
  Option duration_;
  Option folder_;
  Option rotate_;
  std::vector<std::string> keep_;
  Option mode_;
  Option size_;
  std::vector<std::string> enable_;
  std::vector<std::string> contexts_;
  recorder::RecordOptions options_;
  SourceOptions sources_;
};

}  // namespace

std::unique_ptr<Command> record_command() { return std::make_unique<RecordCommand>(); }

}  // namespace lookback::cli
