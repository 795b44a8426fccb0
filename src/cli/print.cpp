#include "cli/input.hpp"
#include "cli/options.hpp"

namespace lookback::cli {
namespace {

class Print final : public Command {
 public:
  void declare(Parser& parser) override {
    input_.declare(parser);
    output_.declare(parser);
  }

  int run() override {
    const std::unique_ptr<Sink> printer = output_.printer();
    const auto records = input_.records();
    while (const Record* record = records->next()) printer->write(*record);
    printer->finish();
    return input_.conclude(*records);
  }

 private:
  Input input_;
  OutputOptions output_;
};

}  // namespace

std::unique_ptr<Command> print_command() { return std::make_unique<Print>(); }

}  // namespace lookback::cli
