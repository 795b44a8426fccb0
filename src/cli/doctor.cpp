#include "cli/command.hpp"
#include "cli/console.hpp"
#include "output/table.hpp"
#include "recorder/machine.hpp"

namespace lookback::cli {
namespace {

class Doctor final : public Command {
 public:
  void declare(Parser& /*parser*/) override {}

  int run() override {
    std::vector<std::vector<std::string>> rows;
    for (const sources::DoctorLine& finding : recorder::examine_machine()) {
      rows.push_back({finding.subject, finding.state, finding.fact});
      if (!finding.advice.empty()) rows.push_back({"", "", "-> " + finding.advice});
    }
    write_out(output::table(rows));
    return kDone;
  }
};

}  // namespace

std::unique_ptr<Command> doctor_command() { return std::make_unique<Doctor>(); }

}  // namespace lookback::cli
