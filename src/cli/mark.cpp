#include <fmt/format.h>
#include <fmt/ranges.h>

#include "buffer/control.hpp"
#include "buffer/finder.hpp"
#include "cli/options.hpp"

namespace lookback::cli {
namespace {

class Mark final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.argument("PID", process_, kProcessHelp);
    parser.arguments("TEXT", words_, "What the record says");
    parser.option("--channel", "NAME", channel_, "Not the default channel, but this one");
  }

  int run() override {
    if (words_.empty()) throw UsageError("'mark' needs TEXT. See 'lookback mark --help'");
    const auto buffer =
        buffer::find_process(process_, buffer::Access::write, buffer::Wanted::running).front();
    buffer::Control(*buffer).mark(buffer->channels_named(channel_.value_or("default")).front(),
                                  fmt::format("{}", fmt::join(words_, " ")));
    return kDone;
  }

 private:
  std::string process_;
  std::vector<std::string> words_;
  Option channel_;
};

}  // namespace

std::unique_ptr<Command> mark_command() { return std::make_unique<Mark>(); }

}  // namespace lookback::cli
