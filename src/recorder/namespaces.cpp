#include "recorder/namespaces.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <fstream>

#include <lookback/detail/addons.hpp>
#include <lookback/value.hpp>

#include "sources/perf/system.hpp"

namespace lookback::recorder {
namespace {

// 0 if it can't be told. `process` is a pid or "self".
std::uint64_t namespace_of(const std::string& process, std::string_view kind) {
  struct stat space {};
  return stat(fmt::format("/proc/{}/ns/{}", process, kind).c_str(), &space) == 0 ? space.st_ino : 0;
}

// The id that a thread has in its own namespace, which is the last on its NSpid line. 0 if it
// ended.
std::uint32_t inner_id(int tid) {
  std::ifstream status(fmt::format("/proc/{}/status", tid));
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("NSpid:\t"))
      return static_cast<std::uint32_t>(std::strtoul(&line[line.rfind('\t')], nullptr, 10));
  }
  return 0;
}

// 0 if the process has ended.
int outer_pid(const buffer::Buffer& buffer) {
  const ring::Identity& identity = buffer.identity();
  if (!buffer.is_alive()) return 0;
  if (const auto pid = buffer.found_in_pid()) return static_cast<int>(*pid);
  if (!is_in_other_pid_namespace(buffer)) return static_cast<int>(identity.pid);
  std::error_code error;
  for (std::filesystem::directory_iterator at("/proc", error), end; !error && at != end;
       at.increment(error)) {
    const std::string name = at->path().filename();
    const auto pid = static_cast<int>(std::strtol(name.c_str(), nullptr, 10));
    if (pid > 0 && namespace_of(name, "pid") == identity.pid_namespace &&
        inner_id(pid) == identity.pid) {
      return pid;
    }
  }
  return 0;
}

// From the machine's own clock. The file tells of the namespace that the process's children get.
std::optional<Duration> monotonic_offset(const std::string& process) {
  std::ifstream offsets(fmt::format("/proc/{}/timens_offsets", process));
  std::string clock;
  std::int64_t seconds = 0;
  std::int64_t nanoseconds = 0;
  if (!(offsets >> clock >> seconds >> nanoseconds) ||
      namespace_of(process, "time") != namespace_of(process, "time_for_children")) {
    return std::nullopt;
  }
  return std::chrono::seconds(seconds) + Duration(nanoseconds);
}

}  // namespace

bool is_in_other_pid_namespace(const buffer::Buffer& buffer) {
  static const std::uint64_t own = namespace_of("self", "pid");
  return own != 0 && buffer.identity().pid_namespace != 0 && buffer.identity().pid_namespace != own;
}

Duration clock_lead(const buffer::Buffer& buffer) {
  using namespace std::chrono_literals;
  // All namespaces share the wall clock. But that may have been set since the buffer was made.
  const Duration apparent =
      ring::read_clock(CLOCK_REALTIME) - ring::read_clock() - buffer.identity().epoch_offset;
  if (std::chrono::abs(apparent) < 1ms) return {};
  const auto theirs = monotonic_offset(std::to_string(outer_pid(buffer)));
  const auto ours = monotonic_offset("self");
  if (theirs && ours) return *theirs - *ours;
  // A small difference is more likely a pause between two readings of the clocks.
  if (buffer.is_alive() || std::chrono::abs(apparent) <= 500ms) return {};
  // Only a newborn is found dead. So of a lead and a step of the wall clock, it was the one that
  // makes the buffer younger, though not from the future.
  const Duration age_if_stepped = ring::read_clock() - buffer.identity().created;
  const Duration age_if_leading = age_if_stepped + apparent;
  return age_if_stepped < 0ms || (age_if_leading > -1ms && apparent < 0ms) ? apparent : Duration{};
}

OuterIds::OuterIds(const buffer::Buffer& buffer) : pid_(outer_pid(buffer)) {}

ThreadIds OuterIds::new_threads() {
  const std::vector<int> threads = sources::threads_of(pid_);
  ThreadIds fresh;
  for (const int tid : threads) {
    if (const std::uint32_t inner = known_.contains(tid) ? 0 : inner_id(tid))
      fresh[inner] = static_cast<std::uint32_t>(tid);
  }
  known_ = {threads.begin(), threads.end()};
  return fresh;
}

void IdTranslator::add(const ThreadIds& threads) {
  for (const auto& [inner, outer] : threads) threads_[inner] = outer;
}

void IdTranslator::write(const Record& record) {
  const auto outer_of = [this](std::uint32_t tid) {
    const auto known = threads_.find(tid);
    return known != threads_.end() ? known->second : tid;
  };
  if (record.origin->tid != 0 && !threads_.contains(record.origin->tid)) ++untranslated_;
  Record outer = record;
  outer.origin = &(origin_ = *record.origin);
  if (pid_ != 0) origin_.pid = pid_;
  origin_.tid = outer_of(origin_.tid);
  // A wait for a lock names the thread that holds it.
  if (record.type->file == detail::addons::kFile) {
    fields_.clear();
    for (const Value value : fields_of(record)) {
      if (value.key() == "holder_tid" && value.stored_size() == sizeof(std::uint32_t)) {
        fields_.put(outer_of(static_cast<std::uint32_t>(value.as_unsigned())));
      } else {
        fields_.append(record.fields.subspan(fields_.size(), value.stored_size()));
      }
    }
    outer.fields = fields_.bytes();
  }
  next_.write(outer);
}

}  // namespace lookback::recorder
