// A profile, arranged to answer one question. The text in the results is as it was recorded.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/profile.hpp"

namespace lookback::analysis {

enum class Grouping : std::uint8_t { function, line, module, thread };

struct Row {
  std::string name;
  std::string detail;  // the module of a function, the function of a line, the ids of a thread
  std::uint64_t self = 0;
  std::uint64_t total = 0;  // a stack counts once, however often it holds the name
};

// These put the largest first.
std::vector<Row> rank(const Profile& profile, Grouping grouping);
// The rows have only a total: the part of the function's own that goes through each.
std::vector<Row> callers_of(const Profile& profile, std::string_view function);
std::vector<Row> callees_of(const Profile& profile, std::string_view function);
// The function of exactly that name, or else all that have it without their outer scopes or their
// template arguments.
std::vector<std::string> functions_named(const Profile& profile, std::string_view name);

struct Change {
  std::string name;
  std::uint64_t before = 0;
  std::uint64_t after = 0;
};

// Self weights, matched by name alone, so that two builds compare. The largest change is first.
std::vector<Change> compare(const Profile& before, const Profile& after, Grouping grouping);

// By "outermost;...;innermost": samples of the CPU clock, and otherwise the profile's unit. A
// grouping by thread puts the thread's name in front.
std::map<std::string, std::uint64_t> fold(const Profile& profile, Grouping grouping);

}  // namespace lookback::analysis
