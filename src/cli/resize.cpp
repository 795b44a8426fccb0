#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/units.hpp"
#include "buffer/control.hpp"
#include "buffer/finder.hpp"
#include "cli/console.hpp"
#include "cli/options.hpp"

namespace lookback::cli {
namespace {

class Resize final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.argument("PID", process_, kProcessHelp);
    parser.arguments("SIZE", size_words_,
                     "Such as 64M. The newest records that fit are kept; 0 stops recording");
    parser.option("--max-field", "SIZE", max_field_, "Cut longer text, bytes and arrays");
    parser.option("--channel", "NAME", channel_, "Not the default channel, but this one");
  }

  int run() override {
    if (size_words_.empty() && !max_field_)
      throw UsageError("'resize' needs SIZE or --max-field. See 'lookback resize --help'");
    // "8 MiB" may come as two words.
    const std::uint64_t size =
        size_words_.empty()
            ? 0
            : buffer_size_value("SIZE", fmt::format("{}", fmt::join(size_words_, " ")));
    const std::uint64_t max_field = max_field_ ? size_value("--max-field", *max_field_) : 0;
    for (const auto& buffer :
         buffer::find_process(process_, buffer::Access::write, buffer::Wanted::running)) {
      const std::uint32_t channel = buffer->channels_named(channel_.value_or("default")).front();
      buffer::Control control(*buffer);
      if (max_field_) control.check_max_field(channel, max_field);
      if (!size_words_.empty()) {
        const std::uint64_t result = control.resize(channel, size);
        say(fmt::format("channel '{}' {}", buffer->channel_name(channel),
                        result != 0 ? "now has " + base::size_text(result)
                                    : "is stopped until it gets a size again"));
      }
      if (max_field_) control.set_max_field(channel, max_field);
    }
    return kDone;
  }

 private:
  std::string process_;
  std::vector<std::string> size_words_;
  Option max_field_;
  Option channel_;
};

}  // namespace

std::unique_ptr<Command> resize_command() { return std::make_unique<Resize>(); }

}  // namespace lookback::cli
