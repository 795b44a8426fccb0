#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "cli/console.hpp"
#include "cli/options.hpp"
#include "output/json.hpp"
#include "reader/streams.hpp"
#include "recorder/signals.hpp"

namespace lookback::cli {
namespace {

constexpr std::uint64_t kManyLines = 10'000;

// A quiet process gives no write that would fail.
bool output_is_closed() {
  pollfd output{STDOUT_FILENO, 0, 0};
  return poll(&output, 1, 0) > 0 && (output.revents & (POLLERR | POLLHUP)) != 0;
}

class Tail final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.argument("PID", process_, "A running or dead process, or its buffer file");
    selection_.declare(parser);
    parser.option("--from", "CURSOR|now", from_,
                  "Start after the line with this cursor, or skip the history");
    output_.declare(parser);
  }

  int run() override {
    const std::unique_ptr<Sink> printer = output_.printer();
    auto* const json = dynamic_cast<output::JsonPrinter*>(printer.get());
    const auto stream =
        reader::open_live_stream(process_, selection_.selection(),
                                 from_ ? required("a value for --from", from_) : "", nullptr);
    recorder::catch_stop_signals();
    const recorder::StopDeadline deadline;
    buffer::Cursor::Letters letters;
    std::uint64_t lines = 0;
    while (!stream->at_end() && !recorder::is_asked_to_stop()) {
      const Record* record = stream->next(Duration(0));
      if (record == nullptr) {
        printer->flush();
        if (output_is_closed()) return kDone;
        record = stream->next(std::chrono::milliseconds(100));
      }
      if (record == nullptr) continue;
      json != nullptr ? json->write(*record, stream->cursor().text(letters))
                      : printer->write(*record);
      // A busy pipe is twice as fast if its reader wakes less often. Other outputs refuse this.
      if (++lines == kManyLines) ::fcntl(STDOUT_FILENO, F_SETPIPE_SZ, 1 << 20);
    }
    printer->finish();
    for (const std::string& warning : stream->warnings()) say(warning);
    return report_damage(stream->damage());
  }

 private:
  std::string process_;
  SelectionOptions selection_;
  Option from_;
  OutputOptions output_;
};

}  // namespace

std::unique_ptr<Command> tail_command() { return std::make_unique<Tail>(); }

}  // namespace lookback::cli
