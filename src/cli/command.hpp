// What each of the command's verbs implements. Only verbs.cpp sees the parsing library.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace lookback::cli {

inline constexpr int kDone = 0;
inline constexpr int kFailed = 1;
inline constexpr int kWrongUsage = 2;
inline constexpr int kDamaged = 3;

using Option = std::optional<std::string>;

// Values stay text here. A command converts them when it runs, with messages of its own.
class Parser {
 public:
  virtual ~Parser() = default;

  // Required, and taken in the order declared.
  virtual void argument(const char* name, std::string& value, const char* help) = 0;
  // All the arguments that those declared before and after leave over.
  virtual void arguments(const char* name, std::vector<std::string>& values, const char* help) = 0;
  // All from the first word that is no option, or from after "--", untouched.
  virtual void command_line(std::vector<std::string>& words, const char* help) = 0;

  virtual void option(const char* names, const char* kind, Option& value, const char* help) = 0;
  virtual void repeated_option(const char* names, const char* kind,
                               std::vector<std::string>& values, const char* help) = 0;
  virtual void flag(const char* names, bool& value, const char* help) = 0;
};

class Command {
 public:
  virtual ~Command() = default;

  virtual void declare(Parser& parser) = 0;
  // Returns the exit status, or throws Error or UsageError.
  virtual int run() = 0;
  // The exit status for an Error.
  [[nodiscard]] virtual int failure_status() const { return kFailed; }
};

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
std::unique_ptr<Command> snapshot_command();
std::unique_ptr<Command> stats_command();
std::unique_ptr<Command> tail_command();
std::unique_ptr<Command> watch_command();

}  // namespace lookback::cli
