#include "runtime/usage.hpp"

#include "filter/quantity.hpp"
#include "runtime/evidence.hpp"

namespace lookback::runtime {
namespace {

using ring::Nanos;

constexpr Nanos kLongestJoined = std::chrono::milliseconds(50);
// For spans that cross threads, whose age is not known here.
constexpr Nanos kJoinedWithoutSpan = std::chrono::milliseconds(5);
// Reading the run queue's total takes ten times as long as all the rest. It is put off until the
// thread has been off the CPU for this long, which is then the most by which `queued` is too low.
constexpr Nanos kLongestUnread = std::chrono::milliseconds(10);

// getrusage() has the CPU time only as of the last tick, unless the clock was read just before.
bool read_totals(Process& process, ring::UsageHead& totals) noexcept {
  timespec cpu{};
  rusage counts{};
  if (syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &cpu) != 0) return false;
  const Nanos now = process.timeline.now().time();
  if (syscall(SYS_getrusage, RUSAGE_THREAD, &counts) != 0) return false;
  totals = {{},
            now,
            std::chrono::seconds(cpu.tv_sec) + Nanos(cpu.tv_nsec),
            std::chrono::seconds(counts.ru_stime.tv_sec) +
                std::chrono::microseconds(counts.ru_stime.tv_usec),
            {},
            static_cast<std::uint32_t>(counts.ru_nvcsw),
            static_cast<std::uint32_t>(counts.ru_nivcsw),
            static_cast<std::uint32_t>(counts.ru_minflt),
            static_cast<std::uint32_t>(counts.ru_majflt)};
  return true;
}

// The second number in the file. 0 if the kernel doesn't count it.
Nanos read_queue_total() noexcept {
  char bytes[96];
  std::string_view text = File(AT_FDCWD, "/proc/thread-self/schedstat", O_RDONLY).read(bytes);
  filter::take_while(text, filter::is_digit);
  filter::take(text, ' ');
  Nanos total{};
  for (const char digit : filter::take_while(text, filter::is_digit))
    total = total * 10 + Nanos(digit - '0');
  return total;
}

ring::UsageHead difference(const ring::UsageHead& before, const ring::UsageHead& after) noexcept {
  const Nanos cpu = std::min(after.cpu - before.cpu, after.until - before.until);
  return {before.until,
          after.until,
          cpu,
          after.system - before.system,
          {},
          after.voluntary_switches - before.voluntary_switches,
          after.involuntary_switches - before.involuntary_switches,
          after.minor_faults - before.minor_faults,
          after.major_faults - before.major_faults};
}

void join(ring::UsageHead& joined, const ring::UsageHead& gap) noexcept {
  if (joined.until == Nanos{}) joined.since = gap.since;
  joined.until = gap.until;
  joined.cpu += gap.cpu;
  joined.system += gap.system;
  joined.queued += gap.queued;
  joined.voluntary_switches += gap.voluntary_switches;
  joined.involuntary_switches += gap.involuntary_switches;
  joined.minor_faults += gap.minor_faults;
  joined.major_faults += gap.major_faults;
}

}  // namespace

void Usage::read(Process& process, const Occasion& occasion) noexcept {
  ring::UsageHead totals{};
  if (!read_totals(process, totals)) {
    process.profile().obstacles[static_cast<int>(ring::Part::usage)].store(ring::Obstacle::refused);
    process.profile().on.fetch_and(~bit_of(ring::Part::usage));
    return;
  }
  const ring::UsageHead before = std::exchange(totals_, totals);
  if (before.until == Nanos{}) {
    queue_total_ = read_queue_total();
    return;
  }
  ring::UsageHead gap = difference(before, totals);
  const bool is_long = gap.until - gap.since >= 2 * occasion.threshold;
  const bool is_wanted =
      occasion.work != Work::none &&
      (is_long || occasion.long_span_since != Nanos{} || process.open_ids.load() != nullptr);
  gap.queued = queued_in(gap, is_wanted, occasion.threshold);
  if (is_long || !is_wanted || joined_for_ != occasion.long_span_since) flush(process);
  if (!is_wanted) return;
  joined_for_ = occasion.long_span_since;
  join(joined_, gap);
  const Nanos most = joined_for_ != Nanos{}
                         ? std::min((gap.until - joined_for_) / 8, kLongestJoined)
                         : kJoinedWithoutSpan;
  if (is_long || joined_.until - joined_.since >= most) flush(process);
}

// A thread that never blocked was waiting for a CPU whenever it had none. Otherwise only the run
// queue's total tells, and some of its rise may belong to earlier gaps.
Nanos Usage::queued_in(const ring::UsageHead& gap, bool is_wanted, Nanos threshold) noexcept {
  const Nanos off = gap.until - gap.since - gap.cpu;
  const bool is_certain = gap.voluntary_switches == 0;
  const Nanos earlier = off_since_queue_read_;
  off_since_queue_read_ += off;
  Nanos least{};
  if (off_since_queue_read_ >= kLongestUnread || (is_wanted && !is_certain && off >= threshold)) {
    const Nanos total = read_queue_total();
    least = std::clamp(total - queue_total_ - earlier, {}, off);
    queue_total_ = total;
    off_since_queue_read_ = {};
  }
  return is_certain ? off : least;
}

void Usage::flush(Process& process) noexcept {
  if (joined_.until == Nanos{}) return;
  const ring::UsageHead head = std::exchange(joined_, {});
  write_evidence(process, {ring::Evidence::usage, std::as_bytes(std::span(&head, 1))});
}

}  // namespace lookback::runtime
