#include <poll.h>
#include <unistd.h>

#include "cli/console.hpp"
#include "cli/options.hpp"
#include "cli/signals.hpp"
#include "export/json.hpp"

namespace lookback::cli {
namespace {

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
    auto* const json = dynamic_cast<exporting::JsonPrinter*>(printer.get());
    Reader reader = Reader::follow(process_, selection_.selection(),
                                   from_ ? required("a value for --from", from_) : "");
    catch_stop_signals();
    while (!reader.at_end() && !stop_request()) {
      const Record* record = reader.next(Duration(0));
      if (record == nullptr) {
        printer->flush();
        if (output_is_closed()) return kDone;
        record = reader.next(std::chrono::milliseconds(100));
      }
      if (record != nullptr)
        json != nullptr ? json->write(*record, reader.cursor()) : printer->write(*record);
    }
    printer->finish();
    for (const std::string& warning : reader.warnings()) say(warning);
    return report_damage(reader.damage());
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
