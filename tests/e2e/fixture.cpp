#include "e2e/fixture.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <stdexcept>

#include "e2e/programs/tick.hpp"

namespace lookback::testing {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

Arguments program(const Arguments& scenario) { return join({E2E_PROGRAM}, scenario); }

Json fields(const Records& records, const std::string& key) {
  return column(records, "/fields/" + key);
}

AssertionResult ticks_are_sound(const Records& records) {
  std::map<std::uint64_t, std::uint64_t> next_of_writer;
  std::int64_t time = 0;
  for (const Json& record : records) {
    if (std::exchange(time, record.at("time_ns").get<std::int64_t>()) > time) {
      return AssertionFailure() << "earlier than the record before: " << record;
    }
    if (record.at("name").get_ref<const std::string&>() != "tick") continue;
    const Json& values = record.at("fields");
    const std::uint64_t writer = values.at("writer");
    const std::uint64_t n = values.at("n");
    if (values.at("check") != tick::check_of(writer, n) ||
        values.at("text").get_ref<const std::string&>() != tick::text_of(n)) {
      return AssertionFailure() << "never written: " << record;
    }
    if (std::exchange(next_of_writer[writer], n + 1) > n) {
      return AssertionFailure() << "repeated or out of order: " << record;
    }
  }
  return AssertionSuccess();
}

AssertionResult is_quiet_success(const Outcome& outcome) {
  if (outcome.status == 0 && outcome.err.empty()) return AssertionSuccess();
  return AssertionFailure() << outcome;
}

AssertionResult is_refusal(const Outcome& outcome, int status,
                           std::initializer_list<std::string> words) {
  const auto is_said = [&](const std::string& word) {
    return outcome.err.find(word) != std::string::npos;
  };
  if (outcome.status == status && lines_of(outcome.err).size() == 1 &&
      std::all_of(words.begin(), words.end(), is_said)) {
    return AssertionSuccess();
  }
  return AssertionFailure() << outcome;
}

std::uint64_t bytes_held(const std::filesystem::path& file) {
  struct stat status {};
  if (stat(file.c_str(), &status) != 0) throw std::runtime_error("no file " + file.string());
  return static_cast<std::uint64_t>(status.st_blocks) * 512;
}

Scenarios::Run Scenarios::record(const Arguments& command, const Arguments& options,
                                 const Environment& environment) {
  std::filesystem::remove_all(work_folder() / "trace");
  const Outcome outcome =
      lookback(join(join({"record", "-o", "trace"}, options), join({"--"}, command)), environment);
  EXPECT_EQ(outcome.status, 0) << outcome;
  return {outcome, print("trace")};
}

Scenarios::Run Scenarios::recover(const Arguments& command, Environment environment) {
  environment.emplace("LOOKBACK_KEEP", "always");
  Child child = start(command, environment);
  const Outcome outcome = child.finish();
  EXPECT_TRUE(outcome.status == 0 || outcome.signal != 0) << outcome;
  return {outcome, print(child.pid_text())};
}

Outcome Scenarios::babeltrace(const std::string& trace) {
  Outcome outcome = run({"babeltrace2", "--no-delta", trace});
  EXPECT_EQ(outcome.status, 0) << outcome;
  return outcome;
}

void Scenarios::remove_buffers() {
  for (const auto& file : buffer_files()) std::filesystem::remove(file);
}

}  // namespace lookback::testing
