#include "buffer/control.hpp"
#include "buffer/finder.hpp"
#include "buffer/history.hpp"
#include "cli/options.hpp"

namespace lookback::cli {
namespace {

class Clear final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.argument("PID", process_, kProcessHelp);
    parser.option("--channel", "NAME", channel_, "Only this channel");
  }

  int run() override {
    const buffer::Buffers buffers =
        buffer::find_process(process_, buffer::Access::write, buffer::Wanted::any);
    const std::string channel = channel_ ? required("a value for --channel", channel_) : "";
    (void)buffers.back()->channels_named(channel);
    buffer::History history(buffers);
    for (std::size_t index = 0; index < buffers.size(); ++index) {
      std::vector<buffer::LanePosition> positions =
          history.end_positions(index, buffer::AtUnfinished::pass);
      std::erase_if(positions, [&](const buffer::LanePosition& lane) {
        return !channel.empty() && buffers[index]->channel_name(lane.channel) != channel;
      });
      buffer::Control(*buffers[index]).clear(positions);
    }
    return kDone;
  }

 private:
  std::string process_;
  Option channel_;
};

}  // namespace

std::unique_ptr<Command> clear_command() { return std::make_unique<Clear>(); }

}  // namespace lookback::cli
