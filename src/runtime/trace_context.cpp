// W3C trace context: LOOKBACK_TRACE and lookback_traceparent().
//
// A trace's id is a scoped context, so tasks carry it and filters see it. Each header that is sent
// on has a parent id of its own. The sender records that in an event, and the receiver in a span,
// and by it the reader joins the two.
#include <sys/random.h>

#include "filter/quantity.hpp"
#include "filter/text.hpp"
#include "runtime/evidence.hpp"
#include "runtime/printf_format.hpp"
#include "runtime/scoped_contexts.hpp"
#include "runtime/thread.hpp"
#include "runtime/write.hpp"

namespace lookback::runtime {
namespace {

//   00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01
constexpr std::size_t kTraceIdAt = 3;
constexpr std::size_t kTraceIdSize = 32;
constexpr std::size_t kParentIdAt = 36;
constexpr std::size_t kParentIdSize = 16;
constexpr std::size_t kFlagsAt = 53;
constexpr std::size_t kHeaderSize = 55;
constexpr std::uint8_t kSampled = 1;
constexpr std::uint8_t kKnownFlags = 3;

constexpr lookback_v1_type kTraceIdType = plain_type(LOOKBACK_TYPE_TEXT);
constexpr lookback_v1_type kParentIdType{
    LOOKBACK_TYPE_U64, 0, LOOKBACK_DETAIL_HEX, 0, nullptr, nullptr, nullptr, nullptr};

constexpr Site trace_site(const char* text, std::uint8_t kind, const lookback_v1_type* type) {
  return {&lookback_detail_unset,
          text,
          nullptr,
          type,
          0,
          kind,
          LOOKBACK_LEVEL_INFO,
          static_cast<std::uint8_t>(type != nullptr ? 1 : 0)};
}

constinit Site trace_id_site =
    trace_site("trace_id\0\0trace_id", LOOKBACK_DETAIL_CONTEXT, &kTraceIdType);
constinit Site trace_begin_site =
    trace_site("lookback.trace\0\0parent_id", LOOKBACK_DETAIL_SPAN_BEGIN, &kParentIdType);
constinit Site trace_end_site = trace_site("lookback.trace\0\0", LOOKBACK_DETAIL_SPAN_END, nullptr);
constinit Site traceparent_site =
    trace_site("lookback.traceparent\0\0parent_id", LOOKBACK_KIND_EVENT, &kParentIdType);

struct TraceContext {
  char id[kTraceIdSize];
  std::uint64_t parent_id;  // 0 in a new trace
  std::uint8_t flags;
};

// The standard allows only lower case.
std::optional<std::uint64_t> hex_at(std::string_view text, std::size_t at,
                                    std::size_t size) noexcept {
  std::uint64_t number = 0;
  for (const char digit : std::string_view(text.data() + at, size)) {
    if (!filter::is_digit(digit) && (digit < 'a' || digit > 'f')) return std::nullopt;
    number = number << 4 | static_cast<unsigned>(digit <= '9' ? digit - '0' : digit - 'a' + 10);
  }
  return number;
}

void put_hex(char* out, std::size_t size, std::uint64_t number) noexcept {
  for (; size != 0; number >>= 4) out[--size] = "0123456789abcdef"[number % 16];
}

// A later version may go on after a dash.
bool parse_header(std::string_view text, TraceContext& trace) noexcept {
  if (text.size() < kHeaderSize || text[kTraceIdAt - 1] != '-' || text[kParentIdAt - 1] != '-' ||
      text[kFlagsAt - 1] != '-') {
    return false;
  }
  const auto version = hex_at(text, 0, 2);
  const auto high = hex_at(text, kTraceIdAt, kTraceIdSize / 2);
  const auto low = hex_at(text, kTraceIdAt + kTraceIdSize / 2, kTraceIdSize / 2);
  const auto parent_id = hex_at(text, kParentIdAt, kParentIdSize);
  const auto flags = hex_at(text, kFlagsAt, 2);
  if (!version || !high || !low || !parent_id || !flags || *version == 0xFF ||
      (*high | *low) == 0 || *parent_id == 0 ||
      (text.size() > kHeaderSize && (*version == 0 || text[kHeaderSize] != '-'))) {
    return false;
  }
  std::memcpy(trace.id, text.data() + kTraceIdAt, kTraceIdSize);
  trace.parent_id = *parent_id;
  trace.flags = static_cast<std::uint8_t>(*flags & kKnownFlags);
  return true;
}

// Never 0. A forked child has the same seed and count as its parent, but not the same time and tid.
std::uint64_t new_id() noexcept {
  static constinit std::atomic<std::uint64_t> seed;
  std::uint64_t id = seed.load(std::memory_order_relaxed);
  if (id == 0) {
    const ring::KeepErrno keep;
    if (!is_confined()) syscall(SYS_getrandom, &id, sizeof id, GRND_NONBLOCK);
    seed.store(id =
                   (id ^ static_cast<std::uint64_t>(ring::read_clock(CLOCK_REALTIME).count())) | 1);
  }
  Process* const process = current_process();
  const std::uint64_t tid = process != nullptr ? thread_of(*process).tid : 0;
  for (const std::uint64_t word : {lookback_detail_ticks(), tid << 32 | lookback_v2_next_span(),
                                   reinterpret_cast<std::uintptr_t>(&this_thread())}) {
    id = (id ^ word) * 0x9E37'79B9'7F4A'7C15;
    id = (id ^ id >> 32) * 0xD6E8'FEB8'6659'FD93;
    id ^= id >> 29;
  }
  return id != 0 ? id : 1;
}

void start_trace(TraceContext& trace) noexcept {
  put_hex(trace.id, kTraceIdSize / 2, new_id());
  put_hex(trace.id + kTraceIdSize / 2, kTraceIdSize / 2, new_id());
  trace.parent_id = 0;
  trace.flags = kSampled;
}

bool find_present_trace(TraceContext& trace) noexcept {
  const VisibleContexts visible(__builtin_frame_address(0));
  for (const ScopedValue* const value : visible.values()) {
    if (!value->trace_flags) continue;
    std::memcpy(trace.id, value->bytes + LOOKBACK_DETAIL_LENGTH_SIZE, kTraceIdSize);
    trace.flags = *value->trace_flags;
    return true;
  }
  return false;
}

}  // namespace
}  // namespace lookback::runtime

lookback_v2_trace lookback_v2_begin_trace(const void* header, size_t size,
                                          uintptr_t scope) noexcept {
  using namespace lookback::runtime;
  [[maybe_unused]] const lookback::ring::Uninstrumented unwatched;
  TraceContext trace{};
  if (header == nullptr ||
      !parse_header(lookback::filter::trim({static_cast<const char*>(header), size}), trace)) {
    start_trace(trace);
  }
  const std::uint64_t mark = push_trace_id(
      trace_id_site, lookback_detail_run(trace.id, kTraceIdSize, 1), trace.flags, scope);
  const std::uint32_t number = lookback_v2_next_span();
  const Part parts[] = {lookback_detail_scalar(number, sizeof number),
                        lookback_detail_scalar(trace.parent_id, sizeof trace.parent_id)};
  return {mark, write({trace_begin_site, parts, __builtin_return_address(0)}) ? number : 0};
}

void lookback_v2_end_trace(uint64_t mark, uint64_t span) noexcept {
  using namespace lookback::runtime;
  const Part number = lookback_detail_scalar(span, sizeof(std::uint32_t));
  if (span != 0) lookback_v1_write(&trace_end_site, &number, 1, __builtin_return_address(0));
  lookback_v2_pop_context(mark);
}

lookback_trace_header lookback_traceparent() noexcept {
  using namespace lookback::runtime;
  [[maybe_unused]] const lookback::ring::Uninstrumented unwatched;
  TraceContext trace{};
  if (!find_present_trace(trace)) start_trace(trace);
  const Part parent_id = lookback_detail_scalar(new_id(), sizeof(std::uint64_t));
  write({traceparent_site, {&parent_id, 1}, __builtin_return_address(0)});

  lookback_trace_header header{"00-"};
  std::memcpy(header.text + kTraceIdAt, trace.id, kTraceIdSize);
  put_hex(header.text + kParentIdAt, kParentIdSize, parent_id.as.bits);
  put_hex(header.text + kFlagsAt, 2, trace.flags);
  header.text[kParentIdAt - 1] = header.text[kFlagsAt - 1] = '-';
  return header;
}
