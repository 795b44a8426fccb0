#include "sources/perf/perf_messages.hpp"

#include <algorithm>
#include <bit>

#include "base/bytes.hpp"

namespace lookback::sources {
namespace {

// Past the end it gives zeros, and remembers.
class MessageReader {
 public:
  explicit MessageReader(ByteView bytes) : rest_(bytes) {}

  [[nodiscard]] bool is_sound() const { return sound_; }

  ByteView bytes(std::size_t size) {
    if (size > rest_.size()) {
      sound_ = false;
      return {};
    }
    const ByteView taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }

  template <typename T>
  T take() {
    const ByteView taken = bytes(sizeof(T));
    return taken.empty() ? T{} : base::load<T>(taken.data());
  }
  std::uint32_t u32() { return take<std::uint32_t>(); }
  std::uint64_t u64() { return take<std::uint64_t>(); }

  std::string text() {
    const std::string_view padded = base::text_of(rest_);
    return std::string(padded.substr(0, padded.find('\0')));
  }

 private:
  ByteView rest_;
  bool sound_ = true;
};

void take_thread(MessageReader& in, PerfMessage& message) {
  message.pid = in.u32();
  message.tid = in.u32();
}

std::vector<std::uint64_t> take_registers(MessageReader& in, std::uint64_t mask) {
  const std::uint64_t abi = in.u64();
  if (abi == PERF_SAMPLE_REGS_ABI_NONE) return {};
  std::vector<std::uint64_t> registers(static_cast<std::size_t>(std::popcount(mask)));
  for (std::uint64_t& value : registers) value = in.u64();
  if (abi != PERF_SAMPLE_REGS_ABI_64) return {};
  return registers;
}

std::vector<std::byte> take_stack(MessageReader& in) {
  const ByteView room = in.bytes(in.u64());
  if (room.empty()) return {};
  const ByteView filled = room.first(std::min<std::size_t>(in.u64(), room.size()));
  return {filled.begin(), filled.end()};
}

// The chain's part in user space is a marker, the instruction's address, and then these.
std::vector<std::uint64_t> take_return_addresses(MessageReader& in) {
  std::vector<std::uint64_t> chain;
  for (std::uint64_t left = in.u64(); left != 0 && in.is_sound(); --left) chain.push_back(in.u64());
  const auto marker = std::ranges::find(chain, std::uint64_t{PERF_CONTEXT_USER});
  if (chain.end() - marker < 2) return {};
  return {marker + 2, chain.end()};
}

BranchKind branch_kind_of(std::uint64_t type) {
  if (type == PERF_BR_COND || type == PERF_BR_UNCOND || type == PERF_BR_IND)
    return BranchKind::jump;
  if (type == PERF_BR_CALL || type == PERF_BR_IND_CALL || type == PERF_BR_COND_CALL) {
    return BranchKind::call;
  }
  return type == PERF_BR_RET || type == PERF_BR_COND_RET ? BranchKind::ret : BranchKind::unknown;
}

// The kernel gives the newest first.
std::vector<PerfBranch> take_branches(MessageReader& in) {
  std::vector<PerfBranch> branches;
  for (std::uint64_t left = in.u64(); left != 0 && in.is_sound(); --left) {
    const auto entry = in.take<perf_branch_entry>();
    branches.push_back({entry.from, entry.to, branch_kind_of(entry.type)});
  }
  std::ranges::reverse(branches);
  return branches;
}

bool uses_branch_store(const perf_event_attr& attributes) {
  return attributes.type == PERF_TYPE_HARDWARE &&
         attributes.config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS;
}

void take_trace(MessageReader& in, const perf_event_attr& attributes, PerfMessage& message) {
  in.u64();  // the instruction
  take_thread(in, message);
  message.time = in.take<std::int64_t>();
  in.u64();  // the address
  message.cpu = static_cast<std::uint32_t>(in.u64());
  in.u64();  // the period
  if ((attributes.sample_type & PERF_SAMPLE_READ) != 0)
    in.bytes(sizeof(std::uint64_t) * (attributes.read_format != 0 ? 2 : 1));
  const ByteView raw = in.bytes(in.u32());
  const bool has_registers = (attributes.sample_type & PERF_SAMPLE_REGS_USER) != 0;
  message.what.emplace<PerfTrace>(raw, has_registers && in.u64() == PERF_SAMPLE_REGS_ABI_32);
}

void take_sample(MessageReader& in, std::uint16_t misc, const perf_event_attr& attributes,
                 PerfMessage& message) {
  const auto has = [&](std::uint64_t part) { return (attributes.sample_type & part) != 0; };
  if (has(PERF_SAMPLE_RAW) && !has(PERF_SAMPLE_STACK_USER))
    return take_trace(in, attributes, message);
  PerfSample& sample = message.what.emplace<PerfSample>();
  sample.in_kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
  sample.is_precise = (misc & PERF_RECORD_MISC_EXACT_IP) != 0;
  sample.ip = in.u64();
  take_thread(in, message);
  message.time = in.take<std::int64_t>();
  sample.address = in.u64();
  message.cpu = static_cast<std::uint32_t>(in.u64());
  sample.period = has(PERF_SAMPLE_PERIOD) ? in.u64() : attributes.sample_period;
  if (has(PERF_SAMPLE_CALLCHAIN)) sample.return_addresses = take_return_addresses(in);
  if (has(PERF_SAMPLE_RAW)) {
    const ByteView raw = in.bytes(in.u32());
    sample.raw.assign(raw.begin(), raw.end());
  }
  if (has(PERF_SAMPLE_BRANCH_STACK)) sample.branches = take_branches(in);
  if (uses_branch_store(attributes)) sample.branches = {{sample.ip, sample.address}};
  if (has(PERF_SAMPLE_REGS_USER)) {
    sample.user_registers = take_registers(in, attributes.sample_regs_user);
  }
  if (has(PERF_SAMPLE_STACK_USER)) sample.stack = take_stack(in);
  if (has(PERF_SAMPLE_REGS_INTR)) {
    sample.event_registers = take_registers(in, attributes.sample_regs_intr);
  }
}

PerfMapping take_mapping(MessageReader& in, std::uint16_t misc) {
  constexpr std::size_t kBuildIdRoom = 20;
  PerfMapping mapping{.start = in.u64(), .size = in.u64(), .file_offset = in.u64()};
  if ((misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0) {
    const std::size_t size = in.u32() & 0xFF;
    const ByteView room = in.bytes(kBuildIdRoom);
    const ByteView id = room.first(std::min(size, room.size()));
    mapping.build_id.assign(id.begin(), id.end());
  } else {
    in.u64();  // the device, which an overlay file system reports otherwise than stat does
    mapping.inode = in.u64();
    in.u64();  // the inode's generation
  }
  in.u64();  // protection and flags
  mapping.path = in.text();
  return mapping;
}

bool take_body(MessageReader& in, const perf_event_header& header,
               const perf_event_attr& attributes, PerfMessage& message) {
  const auto has = [&](int flag) { return (header.misc & flag) != 0; };
  switch (header.type) {
    case PERF_RECORD_MMAP2:
      take_thread(in, message);
      message.what = take_mapping(in, header.misc);
      return true;
    case PERF_RECORD_COMM:
      take_thread(in, message);
      message.what = PerfName{in.text(), has(PERF_RECORD_MISC_COMM_EXEC)};
      return true;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT: {
      PerfFork fork;
      message.pid = in.u32();
      fork.parent_pid = in.u32();
      message.tid = in.u32();
      fork.parent_tid = in.u32();
      if (header.type == PERF_RECORD_FORK) message.what = fork;
      return true;
    }
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
      message.what =
          PerfSwitch{has(PERF_RECORD_MISC_SWITCH_OUT), has(PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)};
      return true;
    case PERF_RECORD_LOST:
      in.u64();  // the event's id
      [[fallthrough]];
    case PERF_RECORD_LOST_SAMPLES:
      message.what = loss_of_event(attributes, in.u64(), message.time);
      return true;
    case PERF_RECORD_THROTTLE:
      message.what = PerfThrottle{};
      return true;
    default:
      return false;
  }
}

}  // namespace

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only what is copied in is read.
PerfTrace::PerfTrace(ByteView raw, bool is_32_bit) : is_32_bit_(is_32_bit) {
  if (raw.size() > small_.size()) {
    large_.assign(raw.begin(), raw.end());
  } else {
    size_ = static_cast<std::uint8_t>(raw.size());
    base::copy_bytes(small_.data(), raw);
  }
}

PerfLost loss_of_event(const perf_event_attr& attributes, std::uint64_t count, std::int64_t since) {
  return {count, since, attributes.mmap != 0, uses_branch_store(attributes)};
}

std::optional<PerfMessage> decode_message(ByteView bytes, const perf_event_attr& attributes) {
  constexpr std::size_t kTrailerSize = 24;
  MessageReader in(bytes);
  const auto header = in.take<perf_event_header>();
  PerfMessage message;
  if (header.type == PERF_RECORD_SAMPLE) {
    take_sample(in, header.misc, attributes, message);
  } else {
    if (bytes.size() < sizeof header + kTrailerSize) return std::nullopt;
    MessageReader trailer(bytes.last(kTrailerSize));
    take_thread(trailer, message);
    message.time = trailer.take<std::int64_t>();
    message.cpu = trailer.u32();
    if (!take_body(in, header, attributes, message)) return std::nullopt;
  }
  if (!in.is_sound()) return std::nullopt;
  return message;
}

}  // namespace lookback::sources
