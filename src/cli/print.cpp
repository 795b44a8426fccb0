#include "cli/console.hpp"
#include "cli/options.hpp"

namespace lookback::cli {
namespace {

class Print final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.argument("SOURCE", source_, kSourceHelp);
    selection_.declare(parser);
    output_.declare(parser);
  }

  int run() override {
    const std::unique_ptr<Sink> printer = output_.printer();
    Reader reader = Reader::open(source_, selection_.selection());
    for (const Record& record : reader) printer->write(record);
    printer->finish();
    for (const std::string& warning : reader.warnings()) say(warning);
    return report_damage(reader.damage());
  }

 private:
  std::string source_;
  SelectionOptions selection_;
  OutputOptions output_;
};

}  // namespace

std::unique_ptr<Command> print_command() { return std::make_unique<Print>(); }

}  // namespace lookback::cli
