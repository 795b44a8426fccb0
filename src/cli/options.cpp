#include "cli/options.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <charconv>

#include "capture/inventory.hpp"
#include "capture/sources.hpp"
#include "export/json.hpp"
#include "export/text.hpp"
#include "filter/bytecode.hpp"
#include "filter/compile.hpp"
#include "filter/quantity.hpp"
#include "ring/geometry.hpp"
#include "settings/channel_list.hpp"

namespace lookback::cli {

std::uint64_t size_value(std::string_view option, std::string_view text) {
  if (const auto size = filter::parse_size(text)) return *size;
  throw UsageError(fmt::format("{}: '{}' is not a size, such as 64k, 8M or 1GB", option, text));
}

std::size_t choice_value(std::string_view option, std::string_view text,
                         std::span<const std::string_view> choices) {
  for (std::size_t index = 0; index < choices.size(); ++index) {
    if (filter::equal_ignoring_case(filter::trim(text), choices[index])) return index;
  }
  throw UsageError(
      fmt::format("{}: '{}' is not one of {}", option, text, fmt::join(choices, ", ")));
}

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

Duration duration_value(std::string_view option, std::string_view text) {
  constexpr std::uint64_t kYear = 365ULL * 86'400'000'000'000;
  const auto ns = filter::parse_duration_ns(text);
  if (!ns)
    throw UsageError(fmt::format(
        "{}: '{}' is not a duration with a unit, such as 250us, 10ms, 1.5s or 2min", option, text));
  if (*ns > kYear) throw UsageError(fmt::format("{}: '{}' is more than a year", option, text));
  return Duration(*ns);
}

std::uint64_t count_value(std::string_view option, std::string_view text, std::uint64_t least) {
  const std::string_view digits = filter::trim(text);
  std::uint64_t count = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), count);
  if (error != std::errc() || end != digits.data() + digits.size() || count < least) {
    throw UsageError(fmt::format("{}: '{}' is not a whole number from {} up", option, text, least));
  }
  return count;
}

const std::string& required(std::string_view option, const Option& value) {
  if (!value || value->empty()) throw UsageError(fmt::format("{} is required", option));
  return *value;
}

std::vector<std::byte> recording_filter(const Option& text) {
  if (!text) return {};
  std::vector<std::byte> program = filter::compile(*text);
  if (filter::verify(program)->uses(filter::Builtin::duration)) {
    throw UsageError(
        "--filter: a span's duration isn't known when it begins, so it can't decide what is "
        "recorded. "
        "Use it with print, snapshot or watch; or write fields.duration for a field of that name");
  }
  return program;
}

bool check_against_sites(const capture::Buffers& buffers, std::string_view globs,
                         const Option& channel, const std::vector<std::byte>& program,
                         FilteredBy by) {
  filter::KnownKeys known;
  for (const std::string_view key : settings::kContextKeys) known.context.emplace(key);
  bool picks_any = false;
  for (const auto& buffer : buffers) {
    for (const capture::SiteInfo& site : capture::sites_of(*buffer)) {
      if (site.is_context) {
        EventType as_context;
        as_context.context = site.type->fields;
        known.add(as_context);
      } else if (filter::selects(globs, site.name()) && (!channel || *channel == site.channel)) {
        picks_any = true;
        known.add(*site.type);
        if (by == FilteredBy::reader && site.type->kind == Kind::log)
          known.fields.insert("message");
        known.add({.name = {}, .fields = site.unwritten});
      }
    }
  }
  if (const auto verified = filter::verify(program); verified && picks_any) {
    // A scoped context is unknown until a record has had it.
    for (std::size_t index = 0; index < verified->name_count(); ++index) {
      if (verified->name(index).scope == filter::Scope::context)
        known.context.emplace(verified->name(index).path);
    }
    filter::check_names(program, known);
  }
  return picks_any;
}

void SelectionOptions::declare(Parser& parser) {
  parser.repeated_option("--events", "GLOBS", events, "Only these, by name or file:line");
  parser.option("--filter", "EXPR", filter, "Only records for which this holds");
  parser.option("--channel", "NAME", channel, "Only this channel");
  parser.option("--since", "T", since,
                "From a date and time, 2s after the first record, or -2s before the last");
  parser.option("--until", "T", until, "Up to such a time");
  parser.option("--last", "N", last, "Only the last N records");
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
  capture::parse_selection(chosen);
  return chosen;
}

void OutputOptions::declare(Parser& parser) {
  parser.flag("--json", json, "One JSON object a line");
  parser.option("--color,--colour", "WHEN", colour, "auto, always or never");
}

std::unique_ptr<Sink> OutputOptions::printer() const {
  const auto when = settings::choose(colour.value_or("auto"), {"never", "always", "auto"});
  if (!when) throw UsageError(fmt::format("--color: '{}' is not auto, always or never", *colour));
  if (json) return std::make_unique<exporting::JsonPrinter>(STDOUT_FILENO);
  const auto variable = [](const char* name) {
    return std::string_view(getenv(name) != nullptr ? getenv(name) : "");
  };
  const bool suits =
      isatty(STDOUT_FILENO) != 0 && variable("NO_COLOR").empty() && variable("TERM") != "dumb";
  return std::make_unique<exporting::TextPrinter>(
      STDOUT_FILENO, exporting::TextOptions{*when == 1 || (*when == 2 && suits)});
}

std::string joined(const std::vector<std::string>& lists) {
  return fmt::format("{}", fmt::join(lists, ","));
}

}  // namespace lookback::cli
