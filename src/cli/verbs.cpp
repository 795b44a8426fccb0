#include "cli/verbs.hpp"

#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <algorithm>

#include <lookback/record.hpp>

#include "cli/command.hpp"
#include "cli/console.hpp"

namespace lookback::cli {
namespace {

struct Verb {
  const char* name;
  const char* summary;
  const char* example;
  std::unique_ptr<Command> (*make)();
};

constexpr Verb kVerbs[] = {
    {"record", "Stream a command, or running processes, to a trace",
     "record -o trace -- ./server --port 80", record_command},
    {"snapshot", "Save a source as a trace", "snapshot 4121 -o trace --since=-10s",
     snapshot_command},
    {"watch", "Save the time around each record that matches",
     "watch 4121 -o slow --events job --filter 'duration > 10ms' --before 1s --after 1s",
     watch_command},
    {"print", "Show a source's records in time order", "print 4121 --events 'db.*' --last 20",
     print_command},
    {"tail", "Show a process's history, then follow it",
     "tail 4121 --from now --filter 'level >= warn'", tail_command},
    {"profile", "Show the hot functions and stacks", "profile trace --span job --top 10",
     profile_command},
    {"stats", "Count records, and show how long spans took", "stats trace --by customer",
     stats_command},
    {"explain", "Say where the slowest span of a name spent its time", "explain trace job",
     explain_command},
    {"export", "Convert a source for Perfetto, Chrome, pprof, a spreadsheet or SQL",
     "export trace --format perfetto -o trace.pftrace", export_command},
    {"report", "Write a page with a timeline, for a browser", "report trace -o report.html",
     report_command},
    {"ps", "List the running and dead processes that have a buffer", "ps", ps_command},
    {"list", "Show a process's channels and call sites", "list 4121", list_command},
    {"enable", "Switch call sites on", "enable 4121 'db.*' --filter 'rows > 100'", enable_command},
    {"disable", "Switch call sites off", "disable 4121 server.cpp:42", disable_command},
    {"resize", "Change the size of a channel", "resize 4121 64M", resize_command},
    {"clear", "Forget a process's history", "clear 4121", clear_command},
    {"mark", "Put a note on a process's timeline", "mark 4121 'load test starts'", mark_command},
    {"clean", "Remove the buffers of dead processes", "clean", clean_command},
    {"doctor", "Show what this machine allows, and how to get the rest", "doctor", doctor_command},
};

// Arguments are not left to CLI11, which takes a glob such as "-db.row" for an option.
class VerbParser final : public Parser {
 public:
  explicit VerbParser(const Verb& verb)
      : verb_(verb), app_(verb.summary, fmt::format("lookback {}", verb.name)) {
    app_.allow_extras();
    app_.set_help_flag("--help", "Show this help");
    app_.get_formatter()->column_width(26);
  }

  void argument(const char* name, std::string& value, const char* help) override {
    arguments_.push_back({name, &value});
    describe(name, help);
  }

  void arguments(const char* name, std::vector<std::string>& values, const char* help) override {
    rest_ = &values;
    before_rest_ = arguments_.size();
    describe(fmt::format("[{}...]", name), help);
  }

  void command_line(std::vector<std::string>& words, const char* help) override {
    app_.prefix_command();
    rest_ = &words;
    before_rest_ = arguments_.size();
    describe("[-- COMMAND...]", help);
  }

  void option(const char* names, const char* kind, Option& value, const char* help) override {
    app_.add_option_function<std::string>(
            names, [&value](const std::string& text) { value = text; }, help)
        ->type_name(kind);
  }

  void repeated_option(const char* names, const char* kind, std::vector<std::string>& values,
                       const char* help) override {
    app_.add_option(names, values, help)->type_name(kind)->allow_extra_args(false);
  }

  void flag(const char* names, bool& value, const char* help) override {
    app_.add_flag(names, value, help);
  }

  // Returns false if it has shown the help instead.
  bool parse(const std::vector<std::string>& words) {
    const auto dashes = std::ranges::find(words, "--");
    std::vector<std::string> reversed(std::make_reverse_iterator(dashes), words.rend());
    if (!words.empty() && words.front() == "-h") reversed = {"--help"};
    try {
      app_.parse(reversed);
    } catch (const CLI::CallForHelp&) {
      show_help();
      return false;
    } catch (const CLI::ParseError& error) {
      refuse(error.what());
    }
    std::vector<std::string> left = app_.remaining();
    for (const std::string& word : left) {
      if (word == "-h" && !app_.get_prefix_command()) {
        show_help();
        return false;
      }
      if (word.starts_with("--") || (app_.get_prefix_command() && word.starts_with('-'))) {
        refuse(fmt::format("'{}' is not an option of '{}'", word, verb_.name));
      }
      if (app_.get_prefix_command()) break;
    }
    // Inside a command that has already begun, "--" is that command's.
    const bool keeps_dashes = app_.get_prefix_command() && !left.empty();
    left.insert(left.end(), dashes == words.end() || keeps_dashes ? dashes : dashes + 1,
                words.end());
    assign(left);
    return true;
  }

 private:
  struct Argument {
    const char* name;
    std::string* value;
  };

  void describe(const std::string& name, const char* help) {
    usage_ += " " + name;
    argument_help_ += fmt::format("  {:<24}{}\n", name, help);
  }

  void assign(const std::vector<std::string>& words) {
    if (words.size() < arguments_.size())
      refuse(fmt::format("'{}' needs {}", verb_.name, arguments_[words.size()].name));
    auto word = words.begin();
    for (std::size_t index = 0; index <= arguments_.size(); ++index) {
      if (rest_ != nullptr && index == before_rest_) {
        rest_->assign(word,
                      words.end() - std::ssize(arguments_) + static_cast<std::ptrdiff_t>(index));
        word += std::ssize(*rest_);
      }
      if (index < arguments_.size()) *arguments_[index].value = *word++;
    }
    if (word != words.end()) {
      refuse(fmt::format(
          "'{}' is one argument too many: put quotes around a glob or a value with spaces", *word));
    }
  }

  [[noreturn]] void refuse(const std::string& cause) const {
    throw UsageError(fmt::format("{}. See 'lookback {} --help'", cause, verb_.name));
  }

  void show_help() const {
    const std::string generated = app_.help();
    write_out(
        fmt::format("{}.\n\nUsage: lookback {} [OPTIONS]{}\n{}{}\n{}Example:\n  lookback {}\n",
                    verb_.summary, verb_.name, usage_, argument_help_.empty() ? "" : "\n",
                    argument_help_, generated.substr(generated.find("  --help")), verb_.example));
  }

  const Verb& verb_;
  CLI::App app_;
  std::vector<Argument> arguments_;
  std::vector<std::string>* rest_ = nullptr;
  std::size_t before_rest_ = 0;  // how many of arguments_
  std::string usage_;
  std::string argument_help_;
};

std::string overview() {
  std::string text =
      "Shows what a running or crashed program did.\n\nUsage: lookback COMMAND ...\n\n";
  for (const Verb& verb : kVerbs) text += fmt::format("  {:<10}{}\n", verb.name, verb.summary);
  return text +
         "\nA source is a trace folder, a pid, a buffer file or a core file.\n"
         "'lookback COMMAND --help' says more, and 'lookback --version' gives the version.\n";
}

}  // namespace

int dispatch(std::vector<std::string> words, int& failure_status) {
  if (words.empty()) throw UsageError("no command given\n\n" + overview());
  if (words.front() == "help" && words.size() == 2) words = {words[1], "--help"};
  const std::string name = words.front();
  if (name == "--help" || name == "-h" || name == "help" || name == "--version") {
    write_out(name == "--version" ? "lookback " LOOKBACK_VERSION "\n" : overview());
    return kDone;
  }
  const Verb* const verb = std::ranges::find(kVerbs, name, &Verb::name);
  if (verb == std::end(kVerbs))
    throw UsageError(fmt::format("'{}' is not a command. 'lookback --help' lists them", name));
  const std::unique_ptr<Command> command = verb->make();
  VerbParser parser(*verb);
  command->declare(parser);
  if (!parser.parse({words.begin() + 1, words.end()})) return kDone;
  failure_status = command->failure_status();
  return command->run();
}

}  // namespace lookback::cli
