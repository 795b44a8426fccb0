// OTLP's JSON as flat records.
#pragma once

#include "support/records.hpp"

namespace lookback::testing {

inline Json flat_attributes(const Json& holder) {
  Json flat = Json::object();
  for (const Json& each : holder.value("attributes", Json::array()))
    flat[each.at("key").get<std::string>()] = each.at("value").begin().value();
  return flat;
}

struct Telemetry {
  // Each span and log has its "attributes" and its "resource" as plain objects.
  explicit Telemetry(const Records& requests) {
    for (const Json& request : requests) {
      add(spans, request, {"resourceSpans", "scopeSpans", "spans"});
      add(logs, request, {"resourceLogs", "scopeLogs", "logRecords"});
    }
  }

  Records spans;
  Records logs;

 private:
  static void add(Records& all, const Json& request, const std::array<const char*, 3>& keys) {
    for (const Json& group : request.value(keys[0], Json::array())) {
      for (Json item : group.at(keys[1]).at(0).at(keys[2])) {
        item["attributes"] = flat_attributes(item);
        item["resource"] = flat_attributes(group.at("resource"));
        all.push_back(std::move(item));
      }
    }
  }
};

}  // namespace lookback::testing
