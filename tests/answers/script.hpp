// Traces with chosen times, so that the right answer is known to the nanosecond.
#pragma once

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include <lookback/detail/code.hpp>

#include "ctf/writer.hpp"
#include "model/builtin.hpp"
#include "model/samples.hpp"
#include "support/end_to_end.hpp"

namespace lookback::testing {

using namespace std::chrono_literals;
using samples::Payload;
using ::testing::HasSubstr;
using ::testing::Not;

// What would move a terminal's cursor, end a JSON string, or start a spreadsheet's formula.
inline const std::string kHostileText("=1+1\",\x1b[2J\r\n\0\xff", 14);

// What `record --functions` writes.
inline samples::Sample call_edge(Kind kind, const std::string& function) {
  return samples::sample_of({.name = function,
                             .kind = kind,
                             .pairing = Pairing::thread,
                             .file = std::string(detail::code::kCallsFolder)});
}

class Script {
 public:
  // The thread of the records that follow.
  Script& on(std::uint32_t tid, const std::string& name) {
    origin_ = {.pid = 41, .tid = tid, .process = "server", .thread = name};
    return *this;
  }

  Script& add(Duration at, samples::Sample sample, const Stack* stack = nullptr) {
    const bool from_kernel = sample.origin.channel == model::kKernelChannel;
    sample.origin = origin_;
    if (from_kernel) sample.origin.channel = model::kKernelChannel;
    sample.time = samples::kMorning + at.count();
    lines_.push_back({std::move(sample), stack});
    return *this;
  }

  Script& event(Duration at, const std::string& name, const Payload& fields = {}) {
    return add(at, samples::event(name, fields));
  }
  template <typename T>
  Script& counter(Duration at, const std::string& name, T value) {
    return add(at, samples::sample_of({.name = name, .kind = Kind::counter},
                                      Payload().number("value", value)));
  }
  Script& begin(Duration at, const std::string& name, const Payload& fields = {}) {
    return add(at, samples::span_edge(Kind::begin, Pairing::thread, name, ++spans_, fields));
  }
  // Of a span whose begin is not in the trace.
  Script& end(Duration at, const std::string& name) {
    return add(at, samples::span_edge(Kind::end, Pairing::thread, name, ++spans_));
  }
  Script& span(Duration from, Duration until, const std::string& name, const Payload& fields = {}) {
    begin(from, name, fields);
    return add(until, samples::span_edge(Kind::end, Pairing::thread, name, spans_));
  }
  Script& by_id(Duration at, Kind kind, const std::string& name, std::uint64_t id,
                const Payload& fields = {}) {
    return add(at, samples::span_edge(kind, Pairing::id, name, id, fields));
  }
  Script& loss(Duration from, Duration until, std::uint64_t count, bool of_kernel = false) {
    samples::Sample lost = samples::loss(0, samples::kMorning + until.count(), count);
    if (of_kernel) lost.origin.channel = model::kKernelChannel;
    return add(from, lost);
  }

  // What `record --sched`, `--sample` and `--locks` write.
  Script& state(Duration at, const std::string& label) {
    const Payload fields = Payload().enumeration("state", 0, {{label, 0}}).number("cpu", 0);
    return add(at, by_kernel(model::kSchedName, Kind::sched, fields));
  }
  Script& sample(Duration at, const std::vector<std::string>& functions,
                 const std::string& on = "cpu-clock", int period = 1'000'000) {
    const Payload fields = Payload().enumeration("on", 0, {{on, 0}}).number("period", period);
    return add(at, by_kernel(model::kSampleName, Kind::sample, fields), stack_of(functions));
  }
  Script& lock_wait(Duration from, std::optional<Duration> until, const std::string& lock,
                    std::uint32_t holder, const std::string& holder_function) {
    return add_wait(from, until, model::kLockName,
                    lock_fields(lock)
                        .text("wait", "mutex")
                        .number("holder_tid", holder)
                        .text("holder_function", holder_function),
                    {"std::mutex::lock", "waiter"});
  }
  Script& poll_wait(Duration from, Duration until, const std::vector<std::string>& functions) {
    return add_wait(from, until, model::kWaitName,
                    Payload().text("call", "poll").text("wait", "poll"), functions);
  }
  Script& unlock(Duration at, const std::string& lock,
                 const std::vector<std::string>& functions = {}) {
    return add(at,
               samples::sample_of({.name = std::string(model::kUnlockName), .has_stack = true},
                                  lock_fields(lock)),
               stack_of(functions));
  }
  Script& exit(Duration at) { return add(at, by_kernel(model::kExitName, Kind::event, {})); }

  void write(const std::filesystem::path& folder,
             const std::optional<std::string>& host = {}) const {
    std::vector<const Line*> ordered;
    ordered.reserve(lines_.size());
    for (const Line& line : lines_) ordered.push_back(&line);
    std::ranges::stable_sort(ordered, {}, [](const Line* line) { return line->sample.time; });
    std::filesystem::create_directory(folder);
    ctf::TraceWriter writer(folder, {.packet_size = 1024, .host = host});
    std::map<std::pair<std::uint32_t, std::string>, std::uint64_t> written;
    for (const Line* line : ordered) {
      Record record = line->sample.record();
      record.stack = line->stack;
      if (record.type->kind != Kind::lost) {
        record.seq = written[{record.origin->tid, record.origin->channel}]++;
      }
      writer.write(record);
    }
    for (const auto& [pid, fate] : fates_) writer.note_fate(pid, fate);
    writer.finish();
  }

  Script& ended(std::uint32_t pid, const stream::Fate& fate) {
    fates_[pid] = fate;
    return *this;
  }

 private:
  stream::Fates fates_;

  struct Line {
    samples::Sample sample;
    const Stack* stack;
  };

  static samples::Sample by_kernel(std::string_view name, Kind kind, const Payload& fields) {
    samples::Sample sample = samples::sample_of(
        {.name = std::string(name), .kind = kind, .has_stack = kind == Kind::sample}, fields);
    sample.origin.channel = model::kKernelChannel;
    return sample;
  }

  static Payload lock_fields(const std::string& name) {
    return Payload().pointer("lock", std::hash<std::string>{}(name)).text("lock_name", name);
  }

  Script& add_wait(Duration from, std::optional<Duration> until, std::string_view name,
                   const Payload& fields, const std::vector<std::string>& functions) {
    EventType type{.name = std::string(name), .kind = Kind::end, .pairing = Pairing::thread};
    samples::Sample end = samples::sample_of(type, Payload().number("result", 0));
    type.kind = Kind::begin;
    type.has_stack = true;
    samples::Sample begin = samples::sample_of(type, fields);
    begin.span = end.span = ++spans_;
    add(from, begin, stack_of(functions));
    return until ? add(*until, end) : *this;
  }
  // `functions` has the innermost first.
  static const Stack* stack_of(const std::vector<std::string>& functions) {
    const Stack* stack = nullptr;
    for (auto name = functions.rbegin(); name != functions.rend(); ++name) {
      const Frame frame{
          .function = *name, .file = "server.cpp", .line = 7, .module = "/bin/server"};
      stack = &intern(Stack{.frame = &intern(frame), .caller = stack});
    }
    return stack;
  }

  std::vector<Line> lines_;
  Origin origin_{.pid = 41, .tid = 43, .process = "server", .thread = "worker"};
  std::uint64_t spans_ = 0;
};

class Answers : public EndToEnd {
 protected:
  void save(const Script& script, const std::string& name = "trace") const {
    script.write(work_folder() / name);
  }

  // What `lookback ARGUMENTS` writes. It must succeed.
  [[nodiscard]] std::string text_of(const Arguments& arguments) const {
    const Outcome outcome = lookback(arguments);
    EXPECT_EQ(outcome.status, 0) << outcome;
    return outcome.out;
  }
  [[nodiscard]] Json json_of(const Arguments& arguments) const {
    return parse_json(text_of(join(arguments, {"--json"})));
  }

  void expect_refusal(const Arguments& arguments, int status, const std::string& cause) const {
    const Outcome outcome = lookback(arguments);
    EXPECT_EQ(outcome.status, status) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }

  // Flips a byte in the middle of the trace's largest file.
  void damage(const std::string& name = "trace") const {
    std::filesystem::path largest;
    for (const auto& entry : std::filesystem::directory_iterator(work_folder() / name)) {
      if (entry.is_regular_file() && (largest.empty() || entry.file_size() > file_size(largest))) {
        largest = entry.path();
      }
    }
    std::string bytes = read_file(largest);
    bytes[bytes.size() / 2] ^= 0x55;
    write_file(largest, bytes);
  }
};

// Spans named "job", one a millisecond, of 1us, 2us and so on.
inline Script rising_jobs(int count) {
  Script script;
  for (int id = 1; id <= count; ++id) {
    script.span(id * 1ms, id * 1ms + id * 1us, "job",
                Payload().number("id", id).text("customer", id % 4 == 0 ? "birch" : "alder"));
  }
  return script;
}

// Each member of `expected`, which is JSON, is in `actual` with the same value.
inline void expect_members(const Json& actual, std::string_view expected) {
  const Json members = parse_json(expected);
  for (auto member = members.begin(); member != members.end(); ++member) {
    EXPECT_EQ(actual.value(member.key(), Json()), member.value()) << member.key();
  }
}

inline void expect_safe_on_a_terminal(const std::string& text) {
  EXPECT_EQ(text.find_first_of(std::string("\x1b\r\0\xff", 4)), std::string::npos) << text;
}

}  // namespace lookback::testing
