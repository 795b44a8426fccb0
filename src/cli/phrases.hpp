// Pieces of the answers of stats and explain, as text and as JSON.
#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <vector>

#include <lookback/record.hpp>

namespace lookback::cli {

// To three digits: "12.4us".
std::string brief(Duration duration);
// The local time of day, as `print` shows it.
std::string time_of_day(Time time);
// "worker-1 (41/43)", and with several sources "worker-1 (41/43 in host-a)".
std::string thread_text(const Origin& origin, const SourceLabel* source);
// `id=7 table="users" [tenant=3]`, safe on a terminal.
std::string fields_text(const Record& record);

class JsonObject {
 public:
  // `json` is JSON already.
  JsonObject& raw(std::string_view key, std::string_view json);

  JsonObject& add(std::string_view key, std::string_view text);
  JsonObject& add(std::string_view key, double number);
  JsonObject& add(std::string_view key, std::integral auto number) {
    if constexpr (std::same_as<decltype(number), bool>) return raw(key, number ? "true" : "false");
    return raw(key, std::to_string(number));
  }
  JsonObject& add(std::string_view key, Duration duration) { return add(key, duration.count()); }
  JsonObject& add(std::string_view key, Time time) { return add(key, time.time_since_epoch()); }
  JsonObject& add(std::string_view key, const JsonObject& object) {
    return raw(key, object.json());
  }
  JsonObject& add(std::string_view key, const std::vector<JsonObject>& objects);
  JsonObject& add(std::string_view key, const std::vector<std::string>& texts);

  // pid, tid, process, thread and source, as in `print --json`.
  JsonObject& add_thread(const Origin& origin, const SourceLabel* source);
  // The thread, the start and the values of a span: an open begin, or a whole one.
  JsonObject& add_span(const Record& span);

  [[nodiscard]] std::string json() const;

 private:
  std::string members_;
};

}  // namespace lookback::cli
