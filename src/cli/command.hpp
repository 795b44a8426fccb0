// What each of the command's verbs implements. Only verbs.cpp sees the parsing library.
#pragma once

#include <memory>

#include "base/options.hpp"

namespace lookback::cli {

inline constexpr int kDone = 0;
inline constexpr int kFailed = 1;
inline constexpr int kWrongUsage = 2;
inline constexpr int kDamaged = 3;
inline constexpr int kConditionHolds = 4;

using base::Option;
using base::Parser;

class Command {
 public:
  virtual ~Command() = default;

  virtual void declare(Parser& parser) = 0;
  // Returns the exit status, or throws Error or UsageError.
  virtual int run() = 0;
  // The exit status for an Error.
  [[nodiscard]] virtual int failure_status() const { return kFailed; }
};

std::unique_ptr<Command> archive_command();
std::unique_ptr<Command> clean_command();
std::unique_ptr<Command> clear_command();
std::unique_ptr<Command> disable_command();
std::unique_ptr<Command> doctor_command();
std::unique_ptr<Command> enable_command();
std::unique_ptr<Command> explain_command();
std::unique_ptr<Command> export_command();
std::unique_ptr<Command> list_command();
std::unique_ptr<Command> mark_command();
std::unique_ptr<Command> print_command();
std::unique_ptr<Command> profile_command();
std::unique_ptr<Command> ps_command();
std::unique_ptr<Command> record_command();
std::unique_ptr<Command> report_command();
std::unique_ptr<Command> resize_command();
std::unique_ptr<Command> run_command();
std::unique_ptr<Command> snapshot_command();
std::unique_ptr<Command> sql_command();
std::unique_ptr<Command> stats_command();
std::unique_ptr<Command> summary_command();
std::unique_ptr<Command> tail_command();
std::unique_ptr<Command> top_command();
std::unique_ptr<Command> watch_command();

}  // namespace lookback::cli
