#include "cli/input.hpp"
#include "cli/options.hpp"
#include "export/long_calls.hpp"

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
      printer = std::make_unique<exporting::LongCalls>(duration_value("--min-call", *min_call_),
                                                       std::move(printer));
    }
    const auto records = input_.records();
    while (const Record* record = records->next()) printer->write(*record);
    printer->finish();
    return input_.conclude(*records);
  }

 private:
  Input input_;
  Option min_call_;
  OutputOptions output_;
};

}  // namespace

std::unique_ptr<Command> print_command() { return std::make_unique<Print>(); }

}  // namespace lookback::cli
