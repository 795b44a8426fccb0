#include "support/records.hpp"

#include <stdexcept>

#include "support/child.hpp"

namespace lookback::testing {
namespace {

const std::string& name_of(const Json& record) {
  return record.at("name").get_ref<const std::string&>();
}

void enter(Account& account, const Json& record) {
  if (record.at("kind") == "lost") {
    const auto count = record.at("count").get<std::uint64_t>();
    account.lost += count;
    account.lost_by_cause[record.at("cause")] += count;
  } else if (!name_of(record).starts_with("lookback.")) {
    ++account.read;
  }
}

}  // namespace

Json parse_json(std::string_view text) { return Json::parse(text); }

Records parse_records(std::string_view lines) {
  Records records;
  for (const std::string& line : lines_of(lines)) records.push_back(parse_json(line));
  return records;
}

Records named(const Records& records, std::string_view name) {
  Records found;
  for (const Json& record : records) {
    if (name_of(record) == name) found.push_back(record);
  }
  return found;
}

Json only(const Records& records, std::string_view name) {
  const Records found = named(records, name);
  if (found.size() == 1) return found.front();
  throw std::runtime_error(std::to_string(found.size()) + " of " + std::to_string(records.size()) +
                           " records are named " + std::string(name));
}

std::vector<std::string> names_of(const Records& records) {
  std::vector<std::string> names;
  for (const Json& record : records) names.push_back(name_of(record));
  return names;
}

Json column(const Records& records, const std::string& pointer) {
  const Json::json_pointer place(pointer);
  Json values = Json::array();
  for (const Json& record : records) {
    values.push_back(record.contains(place) ? record.at(place) : Json());
  }
  return values;
}

std::uint64_t Account::lost_to(const std::string& cause) const {
  const auto found = lost_by_cause.find(cause);
  return found != lost_by_cause.end() ? found->second : 0;
}

Totals::Totals(const Records& records) {
  for (const Json& record : records) {
    enter(*this, record);
    enter(threads[record.at("tid")], record);
  }
}

}  // namespace lookback::testing
