#include "archive/archive.hpp"

#include <fmt/format.h>

#include "base/console.hpp"
#include "base/units.hpp"
#include "cli/options.hpp"
#include "recorder/signals.hpp"

namespace lookback::cli {
namespace {

class Archive final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.option("-o,--output", "DIR", output_, "The archive, which every command can read");
    parser.repeated_option("--name", "GLOB", names_, "Save only the processes of this name");
    parser.option("--max-size", "SIZE", size_,
                  "Thin or remove the oldest records to stay below this (1G)");
    parser.option("--max-age", "T", age_, "Remove records that are older than this");
  }

  int run() override {
    archive::Options options{required("-o DIR", output_), process_names_value(names_)};
    archive::Limits& limits = options.limits;
    if (size_) limits.size = size_value("--max-size", *size_);
    if (limits.size < archive::Limits::kLeastSize) {
      throw UsageError(fmt::format("--max-size is {}, and must be at least {}",
                                   base::size_text(limits.size),
                                   base::size_text(archive::Limits::kLeastSize)));
    }
    if (age_) limits.age = duration_value("--max-age", *age_);
    if (limits.age && *limits.age < std::chrono::seconds(1))
      throw UsageError("--max-age must be at least 1s");
    recorder::turn_write_signals_into_errors();
    recorder::catch_stop_signals();
    const base::BackgroundConsole console;
    archive::keep(options, recorder::is_asked_to_stop);
    return kDone;
  }

 private:
  Option output_;
  std::vector<std::string> names_;
  Option size_;
  Option age_;
};

}  // namespace

std::unique_ptr<Command> archive_command() { return std::make_unique<Archive>(); }

}  // namespace lookback::cli
