#include <fcntl.h>
#include <unistd.h>

#include "buffer/pace.hpp"
#include "cli/console.hpp"
#include "cli/options.hpp"
#include "cli/otlp.hpp"
#include "filter/text.hpp"
#include "otlp/tail.hpp"
#include "output/export_file.hpp"
#include "output/json.hpp"
#include "reader/streams.hpp"
#include "recorder/signals.hpp"

namespace lookback::cli {
namespace {

constexpr std::uint64_t kManyLines = 10'000;

class Tail final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.argument("PID", process_, "A running or dead process, or its buffer file");
    selection_.declare(parser);
    parser.option("--from", "CURSOR|now", from_,
                  "Start after the line with this cursor, or skip the history");
    output_.declare(parser);
    parser.option("--format", "otlp", format_,
                  "OpenTelemetry: the whole tree of each selected span");
    parser.option("-o,--output", "FILE|URL", destination_, "Where otlp goes");
  }

  int run() override {
    if (format_) return send_otlp();
    if (destination_)
      throw UsageError("-o goes only with --format otlp. Redirect other output with >");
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
  int send_otlp() {
    choice_value("--format", format_.value(), std::array{kOtlpFormat});
    if (output_.json) throw UsageError("--json does not go with --format otlp");
    if (from_ && !filter::is_one_of(filter::trim(*from_), "now"))
      throw UsageError("--format otlp has no cursors: use '--from now' or --since");
    const otlp::Settings settings = otlp::read_settings(destination_, getenv);
    const bool is_to_output = settings.path == "-";
    if (settings.path && !is_to_output)
      output::refuse_to_change_sources(*settings.path, {process_});
    stream::Selection selection = stream::parse_selection(selection_.selection());
    reader::LiveProcess process(process_, selection.pairs);
    if (from_) selection.since = stream::Moment::at(process.now());
    recorder::catch_stop_signals();
    // A collector has its own timeout, in which the last batches may still get there.
    std::optional<recorder::StopDeadline> deadline;
    if (settings.path) deadline.emplace();
    otlp::TailSampler tail(process, selection, settings);
    for (buffer::Pace pace; !tail.at_end() && !recorder::is_asked_to_stop(); pace.rest()) {
      if (tail.step() > reader::LiveProcess::kEnoughForALook) pace.found_records();
      if (is_to_output && output_is_closed()) return kDone;
    }
    // So that a second Ctrl-C does not wait for the collector.
    if (!settings.path) recorder::restore_signals();
    const otlp::Sent sent = tail.finish();
    for (const std::string& warning : sent.remarks.warnings) say(warning);
    const int status = report_damage(sent.remarks.damage);
    return report_receipt(sent.receipt, settings) ? status : kFailed;
  }

  std::string process_;
  SelectionOptions selection_;
  Option from_;
  Option format_;
  Option destination_;
  OutputOptions output_;
};

}  // namespace

std::unique_ptr<Command> tail_command() { return std::make_unique<Tail>(); }

}  // namespace lookback::cli
