// What the profiler's tests share.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>

#include <lookback/reader.hpp>

#include "sources/perf/perf_attributes.hpp"
#include "support/end_to_end.hpp"

namespace lookback::testing {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;
using ::testing::StartsWith;
using ::testing::ThrowsMessage;

using Names = std::vector<std::string>;

// It asks the kernel itself, so that a fault of the tracers can't turn into a skipped test.
inline bool kernel_allows(const SamplingOptions& options = {}, bool whole_cpu = false) {
  perf_event_attr attributes{};
  const perf_event_attr wanted = sources::sampling_attributes(options);
  attributes.size = sizeof attributes;
  attributes.type = wanted.type;
  attributes.config = wanted.config;
  attributes.bp_type = wanted.bp_type;
  attributes.bp_addr = wanted.bp_addr;
  attributes.bp_len = wanted.bp_len;
  attributes.sample_period = 1'000'000;
  attributes.disabled = attributes.exclude_kernel = attributes.exclude_hv = 1;
  return static_cast<bool>(base::Descriptor(static_cast<int>(
      syscall(SYS_perf_event_open, &attributes, whole_cpu ? -1 : 0, whole_cpu ? 0 : -1, -1, 0))));
}

inline constexpr SamplingOptions kSomeWrites{.event = SampleEvent::writes, .address = 0x10000};

#define SKIP_WITHOUT_PERF() \
  if (!kernel_allows()) GTEST_SKIP() << "perf_event_open is denied here"
#define SKIP_WITHOUT_WATCHPOINTS() \
  if (!kernel_allows(kSomeWrites)) GTEST_SKIP() << "perf_event_open gives no watchpoints here"

inline std::string program(const std::string& name) {
  return PROFILER_PROGRAMS "/profiled_" + name;
}

// Innermost first.
inline Names stack_of(const Json& record) { return record.at("stack").get<Names>(); }

inline bool is_in(const Json& record, const std::string& function) {
  return record.contains("stack") && std::ranges::count(stack_of(record), function) != 0;
}

inline Records inside(const Records& records, const std::string& function) {
  Records found;
  std::ranges::copy_if(records, std::back_inserter(found),
                       [&](const Json& record) { return is_in(record, function); });
  return found;
}

// In percent.
inline double share_of(const Records& records, const std::string& function) {
  return 100.0 * static_cast<double>(inside(records, function).size()) /
         static_cast<double>(records.size());
}

// The frames from the first `function` out to main, or to the end if there is no main.
inline Names path_from(const Json& record, const std::string& function) {
  const Names stack = stack_of(record);
  const auto main = std::ranges::find(stack, "main");
  return {std::find(stack.begin(), main, function), main == stack.end() ? main : main + 1};
}

class Profiler : public EndToEnd {
 protected:
  // Writes the trace "t", and gives what the command printed.
  Outcome record(const Arguments& options, const Arguments& command,
                 const Environment& environment = {}) const {
    Outcome outcome = lookback(
        join(join({"record", "--force", "-o", "t"}, options), join({"--"}, command)), environment);
    EXPECT_EQ(outcome.status, 0) << outcome;
    return outcome;
  }

  [[nodiscard]] Records samples() const { return print("t", {"--events", "lookback.sample"}); }

  Records sample(const Arguments& command) const {
    record({"--sample", "999"}, command);
    return samples();
  }

  // Samples a program that has paused for the test, from there to its end.
  Records sample_the_rest(Child& paused) const {
    Child recorder =
        start_lookback({"record", "-o", "t", "--sample", "999", "--pid", paused.pid_text()});
    EXPECT_TRUE(wait_until([&] {
      return recorder.err().find("Ctrl-C") != std::string::npos || recorder.has_ended();
    }));
    paused.finish();
    const Outcome recorded = recorder.wait();
    EXPECT_EQ(recorded.status, 0) << recorded;
    return samples();
  }

  [[nodiscard]] std::string profile(const Arguments& options) const {
    const Outcome outcome = lookback(join({"profile", "t"}, options));
    EXPECT_EQ(outcome.status, 0) << outcome;
    return outcome.out;
  }

  // The sum of the folded stacks that hold `function`.
  [[nodiscard]] double weight_of(const std::string& function, const std::string& view) const {
    double sum = 0;
    for (const std::string& line : lines_of(profile({"--folded", "--view", view}))) {
      if (line.find(function) != std::string::npos) sum += std::stod(line.substr(line.rfind(' ')));
    }
    return sum;
  }

  // Puts a new file at that name in the work folder, as a linker does.
  std::string install(const fs::path& from, const fs::path& name) const {
    const fs::path to = work_folder() / name;
    fs::create_directories(to.parent_path());
    fs::remove(to);
    fs::copy_file(from, to);
    return to;
  }

  // The innermost frame named `function` among the stacks of the trace, or null.
  [[nodiscard]] const Stack* find_frame(std::string_view function) const {
    for (const Record& record : Reader::open((work_folder() / "t").string())) {
      for (const Stack* at = record.stack; at != nullptr; at = at->caller) {
        if (at->frame->function == function) return at;
      }
    }
    return nullptr;
  }

  [[nodiscard]] bool can_run(const std::string& line) const {
    return run({"/bin/sh", "-c", line}).status == 0;
  }
};

}  // namespace lookback::testing
