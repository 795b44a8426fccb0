#include "analysis/tables.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "symbols/names.hpp"

namespace lookback::analysis {
namespace {

using symbols::base_name;

constexpr std::string_view kTruncated = "[truncated]";

Row row_for(const Frame& frame, Grouping grouping) {
  const std::string function(frame.function);
  const std::string module(base_name(frame.module));
  if (grouping == Grouping::module) return {module.empty() ? function : module, ""};
  if (grouping == Grouping::line && frame.line != 0) {
    return {fmt::format("{}:{}", base_name(frame.file), frame.line), function};
  }
  return {function, module};
}

void sort_rows(std::vector<Row>& rows) {
  std::sort(rows.begin(), rows.end(), [](const Row& a, const Row& b) {
    return std::tie(b.self, b.total, a.name, a.detail) <
           std::tie(a.self, a.total, b.name, b.detail);
  });
}

template <typename Visit>
void for_each_stack(const Profile& profile, Visit visit) {
  for (const auto& [key, thread] : profile.threads) {
    for (const auto& [stack, weight] : thread.stacks) visit(stack, weight.value);
  }
}

std::vector<Row> rank_threads(const Profile& profile) {
  std::vector<Row> rows;
  for (const auto& [key, thread] : profile.threads) {
    Weight sum;
    for (const auto& [stack, weight] : thread.stacks) sum += weight;
    if (sum.count == 0) continue;
    rows.push_back(
        {thread.name, fmt::format("{}/{}", thread.pid, thread.tid), sum.value, sum.value});
  }
  return rows;
}

std::vector<Row> rank_frames(const Profile& profile, Grouping grouping) {
  struct Place {
    std::size_t row = 0;
    std::size_t last_stack = 0;
  };
  std::vector<Row> rows;
  std::map<std::tuple<std::string, std::string>, Place> by_name;
  std::unordered_map<const Frame*, Place*> by_frame;
  const auto place_of = [&](const Frame* frame) -> Place& {
    Place*& place = by_frame[frame];
    if (place == nullptr) {
      Row row = row_for(*frame, grouping);
      const auto [entry, is_new] = by_name.try_emplace({row.name, row.detail}, Place{rows.size()});
      if (is_new) rows.push_back(std::move(row));
      place = &entry->second;
    }
    return *place;
  };

  std::size_t number = 0;
  for_each_stack(profile, [&](const Stack* stack, std::uint64_t value) {
    ++number;
    for (const Stack* at = stack; at != nullptr; at = at->caller) {
      Place& place = place_of(at->frame);
      if (at == stack) rows[place.row].self += value;
      if (std::exchange(place.last_stack, number) != number) rows[place.row].total += value;
    }
  });
  return rows;
}

// `neighbour(at, inner)` names what is next to the function at `at`, which called `inner`.
template <typename Neighbour>
std::vector<Row> neighbours_of(const Profile& profile, std::string_view function,
                               Neighbour neighbour) {
  std::map<std::string_view, std::uint64_t> sums;
  for_each_stack(profile, [&](const Stack* stack, std::uint64_t value) {
    std::set<std::string_view> names;
    for (const Stack *at = stack, *inner = nullptr; at != nullptr; inner = at, at = at->caller) {
      if (at->frame->function == function) names.insert(neighbour(*at, inner));
    }
    for (const std::string_view name : names) sums[name] += value;
  });
  std::vector<Row> rows;
  rows.reserve(sums.size());
  for (const auto& [name, sum] : sums) rows.push_back({std::string(name), "", 0, sum});
  sort_rows(rows);
  return rows;
}

bool has_short_name(std::string_view function, std::string_view name) {
  std::string plain;
  int depth = 0;
  for (const char c : function) {
    if (c == '<') ++depth;
    if (depth == 0) plain += c;
    if (c == '>' && depth > 0) --depth;
  }
  const std::string inner = "::" + std::string(name);
  return plain == name || plain.ends_with(inner) || function.ends_with(inner);
}

void append_folded(std::string& line, std::string_view name) {
  if (!line.empty()) line += ';';
  const auto start = static_cast<std::ptrdiff_t>(line.size());
  line += name;
  std::replace(line.begin() + start, line.end(), ';', ':');
}

void append_folded_frame(std::string& line, const Frame& frame, Grouping grouping) {
  if (grouping == Grouping::module) return append_folded(line, row_for(frame, grouping).name);
  append_folded(line, frame.function);
  if (grouping == Grouping::line && frame.line != 0) line += fmt::format(":{}", frame.line);
}

}  // namespace

std::vector<Row> rank(const Profile& profile, Grouping grouping) {
  std::vector<Row> rows =
      grouping == Grouping::thread ? rank_threads(profile) : rank_frames(profile, grouping);
  sort_rows(rows);
  return rows;
}

std::vector<Row> callers_of(const Profile& profile, std::string_view function) {
  return neighbours_of(profile, function, [](const Stack& at, const Stack* /*inner*/) {
    if (at.caller != nullptr) return at.caller->frame->function;
    return at.truncated ? kTruncated : std::string_view("[outermost]");
  });
}

std::vector<Row> callees_of(const Profile& profile, std::string_view function) {
  return neighbours_of(profile, function, [](const Stack& /*at*/, const Stack* inner) {
    return inner != nullptr ? inner->frame->function : std::string_view("[self]");
  });
}

std::vector<std::string> functions_named(const Profile& profile, std::string_view name) {
  std::set<std::string> found;
  for (const Row& row : rank_frames(profile, Grouping::function)) {
    if (row.name == name) return {row.name};
    if (has_short_name(row.name, name)) found.insert(row.name);
  }
  return {found.begin(), found.end()};
}

std::vector<Change> compare(const Profile& before, const Profile& after, Grouping grouping) {
  std::map<std::string, Change> by_name;
  for (const Row& row : rank(before, grouping)) by_name[row.name].before += row.self;
  for (const Row& row : rank(after, grouping)) by_name[row.name].after += row.self;
  std::vector<Change> changes;
  for (const auto& [name, change] : by_name) {
    if (change.before != 0 || change.after != 0)
      changes.push_back({name, change.before, change.after});
  }
  const auto size = [](const Change& change) {
    return std::max(change.before, change.after) - std::min(change.before, change.after);
  };
  std::stable_sort(changes.begin(), changes.end(),
                   [&](const Change& a, const Change& b) { return size(a) > size(b); });
  return changes;
}

std::map<std::string, std::uint64_t> fold(const Profile& profile, Grouping grouping) {
  const bool counts_samples = profile.view == View::samples && profile.unit == Unit::nanoseconds;
  std::map<std::string, std::uint64_t> lines;
  std::vector<const Frame*> frames;
  for (const auto& [key, thread] : profile.threads) {
    for (const auto& [stack, weight] : thread.stacks) {
      std::string line;
      if (grouping == Grouping::thread) append_folded(line, thread.name);
      if (stack->truncated) append_folded(line, kTruncated);
      frames.clear();
      for (const Stack* at = stack; at != nullptr; at = at->caller) frames.push_back(at->frame);
      std::for_each(frames.rbegin(), frames.rend(),
                    [&](const Frame* frame) { append_folded_frame(line, *frame, grouping); });
      lines[line] += counts_samples ? weight.count : weight.value;
    }
  }
  return lines;
}

}  // namespace lookback::analysis
