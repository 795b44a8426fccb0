#include "cli/verbs.hpp"

#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <filesystem>

#include <lookback/record.hpp>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "filter/text.hpp"

namespace lookback::cli {
namespace {

struct Verb {
  const char* name;
  const char* summary;
  const char* example;
  std::unique_ptr<Command> (*make)();
  const char* heading = nullptr;  // of the group that it begins
};

constexpr Verb kVerbs[] = {
    {"run", "Start a program so that it records why it is slow", "run -- ./server --port 80",
     run_command, "Find out why it was slow, hung or crashed"},
    {"summary", "Say how a process ended, what its threads wait for, and what was slow",
     "summary 4121", summary_command},
    {"explain", "Say where the slowest span of a name spent its time", "explain trace job",
     explain_command},
    {"profile", "Show the hot functions and stacks", "profile trace --span job --top 10",
     profile_command},
    {"report", "Write a page with a timeline, for a browser", "report trace -o report.html",
     report_command},
    {"ps", "List the running and dead processes that have a buffer", "ps", ps_command,
     "See what it did or is doing"},
    {"top", "Show rates, percentiles, waits and hot functions as they change", "top 4121",
     top_command},
    {"print", "Show a source's records in time order", "print 4121 --events 'db.*' --last 20",
     print_command},
    {"tail", "Show a process's history, then follow it",
     "tail 4121 --from now --filter 'level >= warn'", tail_command},
    {"stats", "Show how long spans took, over time or against an earlier run",
     "stats trace --by customer", stats_command},
    {"sql", "Query spans, events, samples and waits",
     "sql trace 'SELECT customer, percentile(duration_ns, 99) FROM spans GROUP BY 1'", sql_command},
    {"record", "Stream a command, or running processes, to a trace",
     "record -o trace -- ./server --port 80", record_command, "Save it, or pass it on"},
    {"snapshot", "Save a source as a trace", "snapshot 4121 -o trace --since=-10s",
     snapshot_command},
    {"watch", "Save the time around each record that matches",
     "watch 4121 -o slow --events job --filter 'duration > 10ms' --before 1s --after 1s",
     watch_command},
    {"archive", "Keep days of history on disk, of present and future processes",
     "archive -o ~/history --max-size 10G --max-age 7d", archive_command},
    {"export", "Convert a source for Perfetto, OpenTelemetry, pprof, CSV or Parquet",
     "export trace --format perfetto -o trace.pftrace", export_command},
    {"list", "Show a process's channels and call sites", "list 4121", list_command,
     "Change what a running program records"},
    {"enable", "Switch call sites on", "enable 4121 'db.*' --filter 'rows > 100'", enable_command},
    {"disable", "Switch call sites off", "disable 4121 server.cpp:42", disable_command},
    {"mark", "Put a note on a process's timeline", "mark 4121 'load test starts'", mark_command},
    {"resize", "Change the size of a channel", "resize 4121 64M", resize_command},
    {"clear", "Forget a process's history", "clear 4121", clear_command},
    {"clean", "Remove the buffers of dead processes", "clean", clean_command,
     "Look after the machine"},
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

  void flag_with_value(const char* name, const char* kind, Option& value,
                       const char* help) override {
    flags_with_values_.emplace_back(name);
    app_.add_flag(name)
        ->description(help)
        ->each([&value](const std::string& given) {
          // CLI11 gives "true" for a flag without a value.
          const std::string list = given == "true" ? "*" : given;
          value = value ? *value + ',' + list : list;
        })
        ->option_text(fmt::format("[={}]", kind));
  }

  void command_after_dashes(std::vector<std::string>& words, const char* help) override {
    after_dashes_ = &words;
    describe("[-- COMMAND...]", help);
  }

  // Returns false if it has shown the help instead.
  bool parse(std::vector<std::string> words) {
    join_values_to_flags(words);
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
      if (is_meant_as_option(word, left.size())) {
        refuse(fmt::format("'{}' is not an option of '{}'", word, verb_.name));
      }
      if (app_.get_prefix_command()) break;
    }
    if (after_dashes_ != nullptr && dashes != words.end()) {
      after_dashes_->assign(dashes + 1, words.end());
      assign(left);
      return true;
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

  using Word = std::vector<std::string>::iterator;

  // Past the option at `word` and its value. Nothing if it is not one of this verb's.
  [[nodiscard]] std::optional<Word> after_option(Word word, Word end) const {
    const std::size_t equals = word->find('=');
    const CLI::Option* const option =
        word->starts_with('-') ? app_.get_option_no_throw(word->substr(0, equals)) : nullptr;
    if (option == nullptr) return std::nullopt;
    const bool takes_next = equals == std::string::npos && option->get_items_expected_max() != 0;
    return word + (takes_next && word + 1 != end ? 2 : 1);
  }

  // Whether the words are only options, which lead to "--" or else say which processes to attach
  // to.
  [[nodiscard]] bool are_only_options(Word word, Word end, bool has_target) const {
    while (word != end && *word != "--") {
      const std::optional<Word> next = after_option(word, end);
      if (!next) return false;
      has_target = has_target || names_target(word, *next);
      word = *next;
    }
    return has_target || word != end;
  }

  static bool names_target(Word option, Word next) {
    const std::string& value = *std::prev(next);
    return option->starts_with("--pid") || option->starts_with("--name") ||
           (*option == "-p" && !value.empty() && filter::is_digit(value.front()));
  }

  // People write a space in place of the "=". The next word is then the value, unless it may be a
  // pid or begin a command.
  void join_values_to_flags(std::vector<std::string>& words) const {
    const bool may_have_command = app_.get_prefix_command();
    bool has_target = false;
    for (auto word = words.begin(); word != words.end() && *word != "--";) {
      const std::optional<Word> next = after_option(word, words.end());
      if (!next && may_have_command) return;
      const auto value = word + 1;
      if (std::ranges::count(flags_with_values_, *word) != 0 && value != words.end() &&
          !value->starts_with('-') && !std::ranges::all_of(*value, filter::is_digit) &&
          (!may_have_command || are_only_options(value + 1, words.end(), has_target))) {
        *word += '=' + *value;
        word = words.erase(value);
        continue;
      }
      has_target = has_target || (next && names_target(word, *next));
      word = next.value_or(value);
    }
  }

  // Whether a word that is no known option was meant as one, among `count` such words.
  [[nodiscard]] bool is_meant_as_option(const std::string& word, std::size_t count) const {
    // A query may start with a comment.
    if (!word.starts_with('-') || (word.starts_with("--") && word.find('\n') != std::string::npos))
      return false;
    if (word.starts_with("--") || app_.get_prefix_command()) return true;
    if (takes_text_ && (rest_ != nullptr || count <= arguments_.size())) return false;
    std::error_code error;
    return word.size() > 1 && filter::is_letter(word[1]) && !std::filesystem::exists(word, error);
  }

  void describe(const std::string& name, const char* help) {
    takes_text_ = takes_text_ || name == "GLOBS" || name == "[TEXT...]";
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
  std::vector<std::string>* after_dashes_ = nullptr;
  std::vector<std::string> flags_with_values_;
  std::size_t before_rest_ = 0;  // how many of arguments_
  bool takes_text_ = false;      // an argument may start with a dash
  std::string usage_;
  std::string argument_help_;
};

std::string overview() {
  std::string text =
      "Shows what a running or crashed program did, and why.\n\nUsage: lookback COMMAND ...\n";
  for (const Verb& verb : kVerbs) {
    if (verb.heading != nullptr) text += fmt::format("\n{}:\n", verb.heading);
    text += fmt::format("  {:<10}{}\n", verb.name, verb.summary);
  }
  return text +
         "\nA source is a trace folder or its archive, a pid, a buffer file or a core file.\n"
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
