#include "sql/percentiles.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

namespace lookback::sql {
namespace {

struct Function {
  const char* name;
  bool interpolates;
  int value_at;
  int fraction_at;  // -1 for the median
  int whole;        // the fraction that gives the largest value
  std::set<std::string>* warnings = nullptr;
};

constexpr Function kFunctions[] = {
    {"median", true, 0, -1, 1},
    {"percentile", true, 0, 1, 100},
    {"percentile_cont", true, 0, 1, 1},
    {"percentile_disc", false, 0, 1, 1},
    {"quantile_cont", true, 0, 1, 1},
    {"quantile_disc", false, 0, 1, 1},
    {"percentile_cont_of", true, 1, 0, 1},
    {"percentile_disc_of", false, 1, 0, 1},
};

struct Group {
  std::vector<long double> values{};  // that type holds every 64-bit integer
  bool are_integers = true;
  double fraction;
};

bool is_number(sqlite3_value* value) {
  const int type = sqlite3_value_numeric_type(value);
  return type == SQLITE_INTEGER || type == SQLITE_FLOAT;
}

void add_value(sqlite3_context* context, int /*count*/, sqlite3_value** arguments) {
  const auto& function = *static_cast<const Function*>(sqlite3_user_data(context));
  const auto refuse = [&](std::string_view cause) {
    sqlite3_result_error(context, fmt::format("{}() {}", function.name, cause).c_str(), -1);
  };
  double fraction = 0.5;
  if (function.fraction_at >= 0) {
    sqlite3_value* const given = arguments[function.fraction_at];
    fraction = sqlite3_value_double(given) / function.whole;
    if (!is_number(given) || fraction < 0 || fraction > 1)
      return refuse(fmt::format("takes a percentile from 0 to {}", function.whole));
  }
  auto* const known = static_cast<Group**>(sqlite3_aggregate_context(context, sizeof(void*)));
  if (known == nullptr) return sqlite3_result_error_nomem(context);
  Group*& group = *known;
  if (group == nullptr) group = new Group{.fraction = fraction};
  if (group->fraction != fraction) return refuse("needs the same percentile in every row");
  sqlite3_value* const value = arguments[function.value_at];
  if (sqlite3_value_type(value) == SQLITE_NULL) return;
  if (!is_number(value)) return refuse("was given a value that is no number");
  const bool is_integer = sqlite3_value_type(value) == SQLITE_INTEGER;
  group->are_integers = group->are_integers && is_integer;
  group->values.push_back(is_integer ? static_cast<long double>(sqlite3_value_int64(value))
                                     : sqlite3_value_double(value));
}

void give_result(sqlite3_context* context) {
  const auto& function = *static_cast<const Function*>(sqlite3_user_data(context));
  auto* const known = static_cast<Group**>(sqlite3_aggregate_context(context, 0));
  const std::unique_ptr<Group> group(known != nullptr ? *known : nullptr);
  if (!group || group->values.empty()) return;
  if (function.whole != 1 && group->fraction > 0 && group->fraction < 0.01) {
    function.warnings->insert(
        fmt::format("percentile() counts from 0 to 100, so {0:g} is near the smallest value. "
                    "percentile_disc(x, {0:g}) takes a fraction",
                    group->fraction * function.whole));
  }
  std::vector<long double>& values = group->values;
  const auto ranked = [&values](double rank) {
    const auto place = values.begin() + static_cast<std::ptrdiff_t>(rank);
    std::nth_element(values.begin(), place, values.end());
    return *place;
  };
  const auto count = static_cast<double>(values.size());
  if (function.interpolates) {
    const double rank = group->fraction * (count - 1);
    const long double below = ranked(std::floor(rank));
    return sqlite3_result_double(
        context,
        static_cast<double>(below + (ranked(std::ceil(rank)) - below) * (rank - std::floor(rank))));
  }
  // The factor takes away the error of a fraction such as 0.07, which is a little more in binary.
  const long double value =
      ranked(std::max(std::ceil(group->fraction * count * (1 - 1e-15)), 1.0) - 1);
  group->are_integers ? sqlite3_result_int64(context, static_cast<std::int64_t>(value))
                      : sqlite3_result_double(context, static_cast<double>(value));
}

}  // namespace

void add_percentiles(const Database& database, std::set<std::string>& warnings) {
  for (Function function : kFunctions) {
    function.warnings = &warnings;
    sqlite3_create_function_v2(database.handle(), function.name, function.fraction_at < 0 ? 1 : 2,
                               SQLITE_UTF8, new Function(function), nullptr, add_value, give_result,
                               [](void* own) { delete static_cast<Function*>(own); });
  }
}

}  // namespace lookback::sql
