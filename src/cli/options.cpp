#include "cli/options.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "filter/compile.hpp"
#include "output/json.hpp"
#include "output/text.hpp"
#include "ring/geometry.hpp"
#include "settings/channel_list.hpp"
#include "stream/selection.hpp"
#include "symbols/names.hpp"

namespace lookback::cli {

std::uint64_t buffer_size_value(std::string_view option, std::string_view text) {
  const std::uint64_t size = size_value(option, text);
  // Such a number is more likely to lack its unit than to be meant.
  if (size != 0 && size < ring::kKiB) {
    throw UsageError(fmt::format(
        "{}: {} bytes is too small for a buffer, which has at least 16k. Is the unit missing?",
        option, size));
  }
  return size;
}

std::string process_names_value(const std::vector<std::string>& lists) {
  std::string names = joined(lists);
  if (lists.empty()) return names;
  if (filter::trim(names).empty()) throw UsageError("--name has an empty value");
  filter::check_globs(names);
  if (names.starts_with('/') || names.starts_with("./")) {
    throw UsageError(fmt::format("--name takes a process's name, such as '{}', and not a path",
                                 symbols::base_name(names)));
  }
  return names;
}

void SelectionOptions::declare(Parser& parser, Times times) {
  parser.repeated_option("--events", "GLOBS", events, "Only these, by name or file:line");
  parser.option("--filter", "EXPR", filter, "Only records for which this holds");
  parser.option("--channel", "NAME", channel, "Only this channel");
  if (times == Times::included) {
    parser.option("--since", "T", since,
                  "From a date and time, 2s after the first record, or -2s before the last");
    parser.option("--until", "T", until, "Up to such a time");
    parser.option("--last", "N", last, "Only the last N records");
  }
  parser.repeated_option("--pair", "[NAME=]BEGIN,END[,KEY]", pairs,
                         "Read two events as a span: on one thread, or with the same field KEY");
}

Selection SelectionOptions::selection() const {
  // An empty value is most likely a shell variable that was not set.
  for (const auto& [name, value] : {std::pair{"--filter", &filter},
                                    {"--channel", &channel},
                                    {"--since", &since},
                                    {"--until", &until}}) {
    if (*value && filter::trim(**value).empty())
      throw UsageError(fmt::format("{} has an empty value", name));
  }
  if (!events.empty()) filter::check_globs(joined(events));
  Selection chosen{joined(events), filter.value_or(""), channel.value_or(""), since.value_or(""),
                   until.value_or("")};
  if (last) chosen.last = count_value("--last", *last);
  chosen.pair = pairs;
  stream::parse_selection(chosen);
  return chosen;
}

void OutputOptions::declare(Parser& parser) {
  parser.flag("--json", json, "One JSON object a line");
  parser.option("--color,--colour", "WHEN", colour, "auto, always or never");
}

std::unique_ptr<Sink> OutputOptions::printer() const {
  const auto when = settings::choose(colour.value_or("auto"), {"never", "always", "auto"});
  if (!when) throw UsageError(fmt::format("--color: '{}' is not auto, always or never", *colour));
  if (json) return std::make_unique<output::JsonPrinter>(STDOUT_FILENO);
  const auto variable = [](const char* name) {
    return std::string_view(getenv(name) != nullptr ? getenv(name) : "");
  };
  const bool suits =
      isatty(STDOUT_FILENO) != 0 && variable("NO_COLOR").empty() && variable("TERM") != "dumb";
  return std::make_unique<output::TextPrinter>(
      STDOUT_FILENO, output::TextOptions{*when == 1 || (*when == 2 && suits)});
}

}  // namespace lookback::cli
