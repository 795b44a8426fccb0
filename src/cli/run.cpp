#include <fmt/format.h>
#include <sys/stat.h>

#include <array>
#include "cli/console.hpp"
#include "cli/options.hpp"
#include "recorder/child.hpp"
#include "recorder/record.hpp"
#include "settings/profile_items.hpp"
#include "sources/addons/preload.hpp"
#include "symbols/elf_file.hpp"

namespace lookback::cli {
namespace {

// The loader would pass over the library without a word.
void warn_unless_preloadable(const std::string& path) {
  const auto file = symbols::ElfFile::open(path);
  if (!file) return;
  const struct stat& status = file->status();
  const bool changes_ids = ((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
                           ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid());
  if (changes_ids || file->interpreter().empty()) {
    say(fmt::format("{} is {}, so nothing can be preloaded into it, and it runs unprofiled", path,
                    changes_ids ? "set-uid or set-gid" : "linked statically"));
  }
}

class Run final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.option("--profile", "LIST", profile_,
                  "As LOOKBACK_PROFILE, such as '-samples,threshold=100us'");
    parser.option("--size", "SIZE", size_, "The size of the default channel");
    parser.option("--channels", "LIST", channels_, "As LOOKBACK_CHANNELS");
    parser.option("--keep", "WHEN", keep_,
                  "Keep the buffer after a failure (the default), a crash, or always");
    parser.command_line(command_,
                        "This process becomes that program, with the profile library preloaded");
  }

  int run() override {
    if (command_.empty()) throw UsageError("'run' needs a command: lookback run -- ./server");
    std::vector<std::string> variables =
        sources::preload_variables({sources::find_profile_library()});
    if (profile_) {
      if (const auto problem = settings::ProfileItems().parse(*profile_))
        throw UsageError(fmt::format("--profile: '{}' {}", problem->item, problem->cause));
      variables.push_back("LOOKBACK_PROFILE=" + *profile_);
    }
    if (keep_) {
      constexpr std::array<std::string_view, 3> kWhen{"failure", "crash", "always"};
      choice_value("--keep", *keep_, kWhen);
      variables.push_back("LOOKBACK_KEEP=" + *keep_);
    }
    recorder::add_geometry(
        size_ ? std::optional(buffer_size_value("--size", *size_)) : std::nullopt, channels_,
        variables);
    try {
      warn_unless_preloadable(recorder::find_program(command_.front()));
      recorder::become(command_, variables);
    } catch (const recorder::LaunchError& error) {
      say(error.what());
      return error.status();
    }
  }

  [[nodiscard]] int failure_status() const override { return recorder::kRecordFailed; }

 private:
  Option profile_;
  Option size_;
  Option channels_;
  Option keep_;
  std::vector<std::string> command_;
};

}  // namespace

std::unique_ptr<Command> run_command() { return std::make_unique<Run>(); }

}  // namespace lookback::cli
