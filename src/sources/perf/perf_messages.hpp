// What the kernel writes into the ring of a perf event, decoded.
#pragma once

#include <linux/perf_event.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <lookback/branch.hpp>
#include <lookback/record.hpp>

namespace lookback::sources {

// Every event asks for these, and so every message other than a sample ends in the same way.
inline constexpr std::uint64_t kCommonSampleType =
    PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU;

#if defined(__aarch64__)
inline constexpr std::uint64_t kRegisterMask = 0x1'FFFF'FFFF;  // x0 to x30, sp, pc
#else
inline constexpr std::uint64_t kRegisterMask = 0xFF'01FF;  // ax bx cx dx si di bp sp ip, r8 to r15
#endif

struct PerfBranch {
  std::uint64_t from = 0;
  std::uint64_t to = 0;
  BranchKind kind = BranchKind::unknown;

  bool operator==(const PerfBranch&) const = default;
};

struct PerfSample {
  std::uint64_t ip = 0;
  std::uint64_t address = 0;
  std::uint64_t period = 0;
  bool in_kernel = false;
  bool is_precise = false;
  std::vector<std::uint64_t> user_registers{};  // empty unless the thread runs 64-bit code
  std::vector<std::uint64_t> event_registers{};
  std::vector<std::byte> stack{};
  std::vector<std::uint64_t> return_addresses{};  // by frame pointer, innermost first
  std::vector<PerfBranch> branches{};             // oldest first
  std::vector<std::byte> raw{};                   // of a tracepoint
};

// The fields of a tracepoint, as its format lays them out. There may be millions a second, so the
// usual ones take no allocation.
class PerfTrace {
 public:
  PerfTrace(ByteView raw, bool is_32_bit);

  [[nodiscard]] ByteView raw() const {
    return large_.empty() ? ByteView(small_).first(size_) : large_;
  }
  [[nodiscard]] bool is_32_bit() const { return is_32_bit_; }  // known with the user's registers

 private:
  std::array<std::byte, 72> small_;
  std::uint8_t size_ = 0;
  bool is_32_bit_;
  std::vector<std::byte> large_;
};

struct PerfMapping {
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::uint64_t file_offset = 0;
  std::uint64_t inode = 0;  // the kernel gives this or the build id
  std::vector<std::byte> build_id{};
  std::string path{};
};

struct PerfName {
  std::string name;
  bool by_exec = false;
};

struct PerfFork {
  std::uint32_t parent_pid = 0;
  std::uint32_t parent_tid = 0;
};

struct PerfExit {};

struct PerfSwitch {
  bool out = false;
  bool preempted = false;
};

struct PerfLost {
  std::uint64_t count = 0;
  std::int64_t since = 0;     // the time of the message before
  bool of_processes = false;  // mappings may be among them
  bool in_batches = false;    // each may be thousands of branches, from the branch trace store
};

struct PerfThrottle {};

struct PerfMessage {
  std::int64_t time = 0;  // of CLOCK_MONOTONIC
  std::uint32_t pid = 0;  // 0 for the idle task, and for one outside this pid namespace
  std::uint32_t tid = 0;
  std::uint32_t cpu = 0;
  std::variant<PerfExit, PerfSample, PerfMapping, PerfName, PerfFork, PerfSwitch, PerfLost,
               PerfThrottle, PerfTrace>
      what{};
  std::uint16_t feed = 0;  // see KernelTracer
};

// Of `count` messages that found the ring of such an event full.
PerfLost loss_of_event(const perf_event_attr& attributes, std::uint64_t count, std::int64_t since);

// `bytes` start with the header. Nothing for a message that is malformed or of no interest.
std::optional<PerfMessage> decode_message(ByteView bytes, const perf_event_attr& attributes);

}  // namespace lookback::sources
