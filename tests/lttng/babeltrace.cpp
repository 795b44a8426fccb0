#include "lttng/babeltrace.hpp"

#include <cmath>
#include <iomanip>
#include <sstream>

#include <gtest/gtest.h>

namespace lookback::testing {
namespace {

// Reads one of babeltrace2's lines, and says at each step whether our value is the same.
class PrintedLine {
 public:
  explicit PrintedLine(std::string_view text) : rest_(text) {}

  bool is(const Json& record) {
    if (take("[")) {
      const std::int64_t seconds = std::stoll(take_until("."));
      if (seconds * 1'000'000'000 + std::stoll(take_until("] ")) != record["time_ns"]) return false;
    }
    if (take_until(": ") != record.value("name", "")) return false;
    std::size_t contexts = 0;
    const Json context = record.value("context", Json::object());
    while (!rest_.empty()) {
      const bool is_payload = take_until(" = ") == "event.fields";
      if (is_payload ? !is_value(record["fields"]) : !take("{ ") || !are_in(context, contexts)) {
        return false;
      }
      take(", ");
    }
    return contexts == context.size();
  }

 private:
  bool take(std::string_view start) {
    if (!rest_.starts_with(start)) return false;
    rest_.remove_prefix(start.size());
    return true;
  }

  std::string take_until(std::string_view end) {
    std::string taken(rest_.substr(0, rest_.find(end)));
    rest_.remove_prefix(std::min(rest_.size(), taken.size() + end.size()));
    return taken;
  }

  bool are_in(const Json& object, std::size_t& count) {
    for (; !take("}"); ++count) {
      const std::string key = take_until(" = ");
      if (!object.contains(key) || !is_value(object[key])) return false;
      take(",");
      take(" ");
    }
    return true;
  }

  bool is_value(const Json& ours) {
    if (take("{ ")) return is_structure_or_variant(ours);
    if (take("[ ")) return is_array(ours);
    if (take("( ")) {
      const std::string labels = take_until(" : container = ");
      if (!ours.is_string()) return labels == "<unknown>" && is_value(ours) && take(" )");
      take_until(" )");
      return labels.starts_with(ours.dump());
    }
    if (!rest_.starts_with('"')) return is_number(ours);
    std::ostringstream quoted;
    if (ours.is_string()) quoted << std::quoted(ours.get<std::string>());
    return ours.is_string() && take(quoted.str());
  }

  bool is_structure_or_variant(const Json& ours) {
    const bool is_structure = rest_.starts_with('}') || rest_.starts_with('_') ||
                              std::isalpha(static_cast<unsigned char>(rest_.front())) != 0;
    if (!is_structure) return is_value(ours) && take(" }");
    std::size_t count = 0;
    return ours.is_object() && are_in(ours, count) && count == ours.size();
  }

  bool is_array(const Json& ours) {
    std::size_t count = 0;
    for (; !take("]"); ++count) {
      take_until(" = ");
      if (!ours.is_array() || count >= ours.size() || !is_value(ours[count])) return false;
      take(",");
      take(" ");
    }
    return ours.is_array() && count == ours.size();
  }

  bool is_number(const Json& ours) {
    const std::string text(rest_.substr(0, rest_.find_first_of(", ")));
    rest_.remove_prefix(text.size());
    if (!ours.is_number()) return false;
    // It prints six digits of a real, and a negative number in hexadecimal as its bits.
    if (ours.is_number_float()) {
      return std::abs(std::stod(text) - ours.get<double>()) <= std::abs(ours.get<double>()) * 1e-5;
    }
    if (!text.starts_with("0x")) return text == ours.dump();
    const std::size_t unused = ours.is_number_unsigned() ? 0 : 64 - 4 * (text.size() - 2);
    return std::stoull(text, nullptr, 16) == ours.get<std::uint64_t>() << unused >> unused;
  }

  std::string_view rest_;
};

std::uint64_t discarded_events_in(const std::string& warnings) {
  constexpr std::string_view kStart = "WARNING: Tracer discarded ";
  std::uint64_t count = 0;
  for (const std::string& line : lines_of(warnings)) {
    if (line.starts_with(kStart) && line.find(" event") != std::string::npos) {
      count += std::stoull(line.substr(kStart.size()));
    }
  }
  return count;
}

}  // namespace

Arguments babeltrace_command(const std::string& trace) {
  return {"babeltrace2",  "--names=scope,payload,context",
          "--fields=emf", "--clock-seconds",
          "--no-delta",   trace};
}

void expect_same_as_babeltrace(const Records& records, const Outcome& printed) {
  ASSERT_EQ(printed.status, 0) << printed.err;
  const std::vector<std::string> lines = lines_of(printed.out);
  std::size_t events = 0;
  for (const Json& record : records) {
    if (record["kind"] != "event" || record["name"] == "lookback.exit") continue;
    ASSERT_LT(events, lines.size());
    ASSERT_TRUE(PrintedLine(lines[events]).is(record)) << lines[events] << '\n' << record;
    ++events;
  }
  EXPECT_EQ(events, lines.size());
  EXPECT_GT(events, 0U);
  EXPECT_EQ(Totals(records).lost_to("full"), discarded_events_in(printed.err));
}

}  // namespace lookback::testing
