#include <sys/stat.h>
#include <unistd.h>

#include "cli/input.hpp"
#include "cli/options.hpp"
#include "output/long_calls.hpp"

namespace lookback::cli {
namespace {

class Print final : public Command {
 public:
  void declare(Parser& parser) override {
    input_.declare(parser);
    parser.option("--min-call", "T", min_call_,
                  "Leave out the calls of --functions that took less");
    output_.declare(parser);
  }

  int run() override {
    std::unique_ptr<Sink> printer = output_.printer();
    if (min_call_) {
      printer = std::make_unique<output::LongCalls>(duration_value("--min-call", *min_call_),
                                                    std::move(printer));
    }
    // A line of progress would spoil the records on a terminal, or a pager's screen.
    struct stat output {};
    const bool is_out_of_sight = ::fstat(STDOUT_FILENO, &output) == 0 && S_ISREG(output.st_mode);
    const stream::Selection selection = input_.selection();
    const auto records =
        stream::select(input_.trace(is_out_of_sight || selection.last ? Input::Progress::shown
                                                                      : Input::Progress::hidden),
                       selection);
    for (stream::Batch batch; !(batch = records->next_batch()).empty();) {
      for (const Record& record : batch) printer->write(record);
    }
    printer->finish();
    return input_.conclude(records->remarks());
  }

 private:
  Input input_;
  Option min_call_;
  OutputOptions output_;
};

}  // namespace

std::unique_ptr<Command> print_command() { return std::make_unique<Print>(); }

}  // namespace lookback::cli
