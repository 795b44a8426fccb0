#include "output/profile_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/escape.hpp"
#include "base/units.hpp"
#include "model/branches.hpp"
#include "output/table.hpp"

namespace lookback::output {
namespace {

using analysis::Grouping;
using analysis::Profile;
using Cells = std::vector<std::vector<std::string>>;

// Past this, a name of templates within templates would push every other row's columns away.
constexpr std::size_t kWidestName = 100;

std::string amount_text(const Profile& profile, std::uint64_t value) {
  if (profile.unit == analysis::Unit::bytes) return base::size_text(value);
  if (profile.unit == analysis::Unit::events) return base::count_text(value);
  return base::duration_text(Duration{static_cast<std::int64_t>(value)});
}

std::string share_text(const Profile& profile, std::uint64_t value) {
  const auto total = static_cast<double>(std::max<std::uint64_t>(profile.total.value, 1));
  return fmt::format("{:5.1f}%", 100 * static_cast<double>(value) / total);
}

std::string amount_cell(const Profile& profile, std::uint64_t value) {
  return fmt::format("{:>9}", value != 0 ? amount_text(profile, value) : "-");
}

std::string shortened(const std::string& name) {
  if (name.size() <= kWidestName) return name;
  const std::size_t half = kWidestName / 2 - 2;
  const auto start_of_character = [&](std::size_t at) {
    while (at > 0 && (name[at] & 0xC0) == 0x80) --at;
    return at;
  };
  return name.substr(0, start_of_character(half)) + "..." +
         name.substr(start_of_character(name.size() - half));
}

// The headings of a row's name and detail.
std::array<std::string, 2> headings_of(Grouping grouping) {
  switch (grouping) {
    case Grouping::line:
      return {"LINE", "FUNCTION"};
    case Grouping::module:
      return {"MODULE", ""};
    case Grouping::thread:
      return {"THREAD", "PID/TID"};
    case Grouping::function:
      break;
  }
  return {"FUNCTION", "MODULE"};
}

// `cells_of(row)` gives one line.
template <typename Rows, typename CellsOf>
std::string table_of(std::vector<std::string> headings, const Rows& rows, std::size_t top,
                     CellsOf cells_of) {
  Cells cells{std::move(headings)};
  for (const auto& row : std::span(rows).first(std::min(top, rows.size()))) {
    cells.push_back(cells_of(row));
  }
  return table(cells) +
         (rows.size() > top ? fmt::format("and {} more: see --top\n", rows.size() - top) : "");
}

std::string ranking_text(const Profile& profile, Grouping grouping, std::size_t top) {
  const auto [name, detail] = headings_of(grouping);
  return table_of({"  SELF", "", " TOTAL", "", name, detail}, analysis::rank(profile, grouping),
                  top, [&](const analysis::Row& row) -> std::vector<std::string> {
                    return {share_text(profile, row.self),
                            amount_cell(profile, row.self),
                            share_text(profile, row.total),
                            amount_cell(profile, row.total),
                            shortened(row.name),
                            shortened(row.detail)};
                  });
}

std::string locks_text(const Profile& profile, std::size_t top) {
  using Entry = const decltype(profile.locks)::value_type*;
  std::vector<Entry> locks;
  for (const auto& entry : profile.locks) locks.push_back(&entry);
  std::ranges::stable_sort(locks, std::greater{},
                           [](Entry lock) { return lock->second.waited.value; });
  return table_of({"   WAITED", "  LONGEST", "WAITS", "LOCK", "HELD BY"}, locks, top,
                  [&](Entry entry) -> std::vector<std::string> {
                    const auto& [lock, holder] = entry->first;
                    const auto& [waited, longest] = entry->second;
                    return {amount_cell(profile, waited.value), amount_cell(profile, longest),
                            fmt::format("{:>5}", base::count_text(waited.count)), shortened(lock),
                            shortened(holder)};
                  });
}

std::string neighbours_text(const Profile& profile, const std::vector<analysis::Row>& rows,
                            std::string_view heading, std::size_t top) {
  return table_of(
      {" TOTAL", "", std::string(heading)}, rows, top,
      [&](const analysis::Row& row) -> std::vector<std::string> {
        return {share_text(profile, row.total), amount_cell(profile, row.total), row.name};
      });
}

std::string the_function_named(const analysis::Profile& profile, const std::string& name) {
  constexpr std::size_t kMostListed = 5;
  std::vector<std::string> found = analysis::functions_named(profile, name);
  if (found.size() == 1) return found.front();
  if (found.empty()) throw Error(fmt::format("no stack has a function named '{}'", name));
  const std::size_t count = found.size();
  found.resize(std::min(count, kMostListed));
  throw Error(fmt::format("{} functions are named '{}'; give one in full, such as '{}'", count,
                          name, fmt::join(found, "' or '")));
}

}  // namespace

std::string profile_heading(const Profile& profile) {
  const auto threads = std::ranges::count_if(
      profile.threads, [](const auto& entry) { return !entry.second.stacks.empty(); });
  const std::string where = base::count_text(static_cast<std::uint64_t>(threads), "thread");
  const std::string amount = amount_text(profile, profile.total.value);
  const std::string samples = base::count_text(profile.total.count, "sample");
  switch (profile.view) {
    case analysis::View::blocked:
      return fmt::format("{}: {} in {}", base::count_text(profile.total.count, "wait"), amount,
                         where);
    case analysis::View::alloc:
      return fmt::format("about {} allocated in {}, from {}", amount, where, samples);
    case analysis::View::live:
      return fmt::format("about {} not freed by the end, from {}", amount, samples);
    case analysis::View::samples:
      break;
  }
  return fmt::format("{} on {}: {} in {}", samples, base::escape_for_terminal(profile.event),
                     amount, where);
}

std::string tables_text(const Profile& profile, const TableOptions& options) {
  if (profile.total.count == 0) return {};
  std::string text;
  const auto add = [&](auto rows_of, const char* role, const std::string& name) {
    const std::string function = the_function_named(profile, name);
    text += '\n' + neighbours_text(profile, rows_of(profile, function),
                                   fmt::format("{} OF {}", role, function), options.top);
  };
  if (options.callers) add(analysis::callers_of, "CALLERS", *options.callers);
  if (options.callees) add(analysis::callees_of, "CALLEES", *options.callees);
  if (!text.empty()) return text;
  if (!profile.locks.empty()) text += '\n' + locks_text(profile, options.top);
  return text + '\n' + ranking_text(profile, options.grouping, options.top);
}

std::string changes_text(const Profile& before, const Profile& after, Grouping grouping,
                         std::size_t top) {
  return table_of({"    CHANGE", "BEFORE", "", " AFTER", "", headings_of(grouping)[0]},
                  analysis::compare(before, after, grouping), top,
                  [&](const analysis::Change& change) -> std::vector<std::string> {
                    const auto [low, high] = std::minmax(change.before, change.after);
                    const std::string size =
                        (change.after < change.before ? '-' : '+') + amount_text(after, high - low);
                    return {fmt::format("{:>10}", size),        share_text(before, change.before),
                            amount_cell(before, change.before), share_text(after, change.after),
                            amount_cell(after, change.after),   shortened(change.name)};
                  });
}

std::string flow_text(const analysis::Flow& flow, std::size_t top) {
  using Row = std::vector<std::string>;
  const auto count_cell = [](std::uint64_t count) {
    return fmt::format("{:>11}", base::count_text(count));
  };
  const auto time_cell = [](Duration time) {
    return fmt::format("{:>9}", time != Duration(0) ? base::duration_text(time) : "-");
  };
  std::string text;
  if (const auto calls = flow.calls(); !calls.empty()) {
    text = table_of(flow.has_times() ? Row{"      CALLS", "    TOTAL", "     SELF", "FUNCTION"}
                                     : Row{"      CALLS", "FUNCTION"},
                    calls, top, [&](const analysis::CallCount& row) {
                      Row cells{count_cell(row.calls)};
                      if (flow.has_times())
                        cells.insert(cells.end(), {time_cell(row.total), time_cell(row.self)});
                      cells.push_back(shortened(std::string(row.function)));
                      return cells;
                    });
  }
  const auto edges = flow.edges();
  if (edges.empty()) return text;
  return text + (text.empty() ? "" : "\n") +
         table_of({"      TAKEN", "HOW", "FROM", "TO"}, edges, top,
                  [&](const analysis::EdgeCount& edge) {
                    return Row{count_cell(edge.count),
                               std::string(model::name_of_branch(edge.kind)), shortened(edge.from),
                               shortened(edge.to)};
                  });
}

std::string folded_text(const Profile* before, const Profile& profile, Grouping grouping) {
  auto weights = analysis::fold(profile, grouping);
  decltype(weights) earlier;
  if (before != nullptr) earlier = analysis::fold(*before, grouping);
  for (const auto& [stack, weight] : earlier) weights.try_emplace(stack, 0);
  std::string text;
  for (const auto& [stack, weight] : weights) {
    text += base::escape_for_terminal(stack);
    if (before != nullptr) text += fmt::format(" {}", earlier[stack]);
    text += fmt::format(" {}\n", weight);
  }
  return text;
}

}  // namespace lookback::output
