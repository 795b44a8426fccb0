#include "control/fixture.hpp"

#include <sstream>
#include <stdexcept>

namespace lookback::testing {

void Live::launch(const Environment& environment, const Arguments& command) {
  service_.emplace(start(command, environment));
  service().read_line();
}

std::uint64_t Live::tell(const std::string& order) {
  service().write_line(order);
  return std::strtoull(service().read_line().c_str(), nullptr, 10);
}

Outcome Live::attempt(const std::string& verb, const Arguments& arguments) {
  return lookback(join({verb, pid()}, arguments));
}

Outcome Live::control(const std::string& verb, const Arguments& arguments) {
  Outcome outcome = attempt(verb, arguments);
  EXPECT_EQ(outcome.status, 0) << verb << ": " << outcome;
  return outcome;
}

std::vector<std::string> Live::recorded_by(const std::string& order) {
  control("clear");
  tell(order);
  return names_of(print(pid(), {"--events", "-lookback.*"}));
}

Json Live::listed(const std::string& type, const std::string& name) {
  for (const Json& line : parse_records(control("list", {"--json"}).out)) {
    if (line.at("type") == type && line.at("name") == name) return line;
  }
  throw std::runtime_error("'list' shows no " + type + " named " + name);
}

Child Live::start_until(const Arguments& arguments, const std::string& sign) {
  Child child = start_lookback(arguments);
  const auto has_said_it = [&] { return child.err().find(sign) != std::string::npos; };
  if (!wait_until([&] { return has_said_it() || child.has_ended(); }) || !has_said_it())
    throw std::runtime_error("it never said '" + sign + "', only: " + child.err());
  return child;
}

Progress::Progress(const std::string& out) {
  std::uint64_t lost = 0;
  std::istringstream(lines_of(out.substr(0, out.rfind('\n'))).back()) >> read >> lost >> cursor;
  accounted = read + lost;
}

Records read_until_named(Child& tail, const std::string& name) {
  return read_until(tail, [&](const Json& record) { return record.at("name") == name; });
}

}  // namespace lookback::testing
