// What the C++ macros call. `Tag` is a local class that one call site declares to describe itself.
#pragma once

#include <cstddef>
#include <cstdint>

#include <lookback/detail/site_table.h>
#include <lookback/detail/capture_standard.hpp>
#include <lookback/detail/copy_run.hpp>
#include <lookback/detail/log_format.hpp>

namespace lookback::detail {

struct Description {
  const char* text;
  const char* file;
  std::uint32_t line;
  std::uint8_t kind;
  std::uint8_t level;
};

template <class... Values>
struct Signature {};

// Only its type is used: a site is described before its arguments are evaluated.
template <bool kInLog, class... Arguments>
auto signature(int /*comma*/, const Arguments&... arguments)
    -> Signature<decltype(capture_argument<kInLog>(arguments))...>* {
  return nullptr;
}

constexpr const char* after_name(const char* text) {
  while (*text != '\0') ++text;
  return text + 1;
}

template <class Tag, class... Values>
constexpr lookback_v1_site describe() {
  constexpr Description kSite = Tag::lookback_site();
  if constexpr (kSite.kind == LOOKBACK_KIND_LOG) {
    constexpr FormatFault kFault =
        check_format(after_name(kSite.text), TypeList<Values...>::kTypes, sizeof...(Values));
    static_assert(kFault != FormatFault::braces,
                  "Lookback: the log format has a stray or unclosed brace; write {{ or }} for one");
    static_assert(kFault != FormatFault::too_few_arguments,
                  "Lookback: the log format needs more arguments");
    static_assert(kFault != FormatFault::too_many_arguments,
                  "Lookback: the log has more arguments than its format uses");
    static_assert(kFault != FormatFault::specification,
                  "Lookback: a {:specification} in the log format doesn't suit its argument");
  } else if constexpr (kSite.kind == LOOKBACK_KIND_COUNTER) {
    static_assert(((Values::type().code <= LOOKBACK_TYPE_DURATION) && ...),
                  "Lookback: a counter's value must be a number");
    static_assert(((Values::type().flags & LOOKBACK_DETAIL_OR_TEXT) + ... + 0) == 0,
                  "Lookback: a counter's value is not optional and has at most 64 bits; cast it");
  }
  return {&lookback_detail_unset,
          kSite.text,
          kSite.file,
          TypeList<Values...>::kTypes,
          kSite.line,
          kSite.kind,
          kSite.level,
          sizeof...(Values)};
}

// Hidden, so that each module has its own sites, as it may have its own copy of the library.
template <class Tag, class... Values>
struct LOOKBACK_DETAIL_HIDDEN Site {
  static inline lookback_v1_site site = describe<Tag, Values...>();
};

template <class Tag, class... Values>
LOOKBACK_DETAIL_INLINE bool is_on(Signature<Values...>* /*types*/) noexcept {
  using Ours = Site<Tag, Values...>;
  LOOKBACK_DETAIL_LIST_SITE(Ours::site);
  return lookback_detail_is_on(&Ours::site) != 0;
}

struct Measure {
  template <class T>
  LOOKBACK_DETAIL_INLINE void scalar(T /*value*/) {
    fixed += sizeof(T);
  }
  LOOKBACK_DETAIL_INLINE void run(Part part) {
    fixed += LOOKBACK_DETAIL_LENGTH_SIZE;
    varying += lookback_detail_varying(part);
  }
  // Too long for any path but the library's.
  LOOKBACK_DETAIL_INLINE void unusual(Part /*part*/) { varying += 1U << 30; }
  std::size_t fixed;
  std::size_t varying;
};

template <class T>
LOOKBACK_DETAIL_INLINE std::uint64_t bits_of(T value) {
  std::uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  return bits;
}

struct Store {
  template <class T>
  LOOKBACK_DETAIL_INLINE void scalar(T value) {
    out = lookback_detail_store_bits(out, bits_of(value), sizeof value);
  }
  LOOKBACK_DETAIL_INLINE void run(Part part) {
    scalar(part.size);
    copy_run(out, static_cast<const unsigned char*>(part.as.data), part.size);
    out += part.size;
  }
  LOOKBACK_DETAIL_INLINE void unusual(Part /*part*/) {}
  unsigned char* out;
};

struct Collect {
  template <class T>
  LOOKBACK_DETAIL_INLINE void scalar(T value) {
    *out++ = lookback_detail_scalar(bits_of(value), sizeof value);
  }
  LOOKBACK_DETAIL_INLINE void run(Part part) { *out++ = part; }
  LOOKBACK_DETAIL_INLINE void unusual(Part part) {
    *out++ = part;
    write = lookback_v2_write;
  }
  Part* out;
  decltype(&lookback_v1_write) write = lookback_v1_write;
};

template <class... Values>
LOOKBACK_DETAIL_APART bool write_in_library(lookback_v1_site* site, Values... values,
                                            const void* caller) noexcept {
#ifndef LOOKBACK_DETAIL_NO_INLINE_PATH
  Measure size{0, 0};
  (values.each_part(size), ...);
  if (const std::uint32_t word = lookback_detail_switch(site);
      lookback_detail_has_thread() != 0 && (word & 0xF0000) != 0 && size.varying <= word >> 20) {
    if (const Store start{
            lookback_v1_reserve(word, static_cast<std::uint32_t>(size.fixed + size.varying))};
        start.out != nullptr) {
      [[maybe_unused]] Store store = start;
      (values.each_part(store), ...);
      lookback_v1_commit(start.out);
      return true;
    }
  }
#endif
  constexpr std::size_t kCount = Group<Values...>::kPartCount;
  static_assert(kCount <= LOOKBACK_DETAIL_MAX_PARTS, "Lookback: an event has at most 128 values");
  Part parts[kCount + 1];
  Collect collect{parts};
  (values.each_part(collect), ...);
  return collect.write(site, kCount != 0 ? parts : nullptr, kCount, caller) != 0;
}

template <bool kTimed, class... Values>
LOOKBACK_DETAIL_INLINE bool write_in_own_lane(const lookback_v1_site* site,
                                              Values... values) noexcept {
  Measure size{0, 0};
  (values.each_part(size), ...);
  lookback_detail_record record;
  if (LOOKBACK_DETAIL_RARELY(
          !lookback_detail_open_as(kTimed, &record, site, size.fixed, size.varying))) {
    return false;
  }
  [[maybe_unused]] Store store{record.out};
  (values.each_part(store), ...);
  lookback_detail_close(&record);
  return true;
}

// One copy for each list of types is nearly as fast as one in each site, and keeps sites small and
// quick to compile.
template <class... Values>
LOOKBACK_DETAIL_APART __attribute__((aligned(64))) bool write_values(lookback_v1_site* site,
                                                                     Values... values) noexcept {
  if (LOOKBACK_DETAIL_RARELY(!detail::write_in_own_lane<true>(site, values...))) {
    return detail::write_in_library<Values...>(site, values..., __builtin_return_address(0));
  }
  return true;
}

template <class... Values>
LOOKBACK_DETAIL_APART __attribute__((cold)) void write_untimed_slowly(lookback_v1_site* site,
                                                                      Values... values) noexcept {
  detail::write_in_library<Values...>(site, values..., __builtin_return_address(0));
}

// In the site itself: with no reading of the clock to hide it, a call would add a quarter.
template <class... Values>
LOOKBACK_DETAIL_INLINE void write_untimed(lookback_v1_site* site, Values... values) noexcept {
  if (LOOKBACK_DETAIL_RARELY(!detail::write_in_own_lane<false>(site, values...))) {
    detail::write_untimed_slowly(site, values...);
    __asm__ volatile("");  // as in write()
  }
}

// Returns false if the site turned out to be off or filtered out.
template <class... Values>
LOOKBACK_DETAIL_INLINE bool write(lookback_v1_site* site, Values... values) noexcept {
  const bool written = detail::write_values(site, values...);
  __asm__ volatile("");  // a tail call would hide this site from the `caller` context
  return written;
}

template <class Tag, bool kInLog, class... Arguments>
LOOKBACK_DETAIL_INLINE void emit(int /*comma*/, const Arguments&... arguments) {
  using Ours = Site<Tag, decltype(capture_argument<kInLog>(arguments))...>;
  if constexpr (Tag::lookback_site().kind == LOOKBACK_DETAIL_UNTIMED) {
    detail::write_untimed(&Ours::site, capture_argument<kInLog>(arguments)...);
  } else {
    detail::write(&Ours::site, capture_argument<kInLog>(arguments)...);
  }
}

template <class Id>
LOOKBACK_DETAIL_INLINE std::uint64_t id_of(const Id& id) {
  static_assert(
      (std::is_integral_v<Id> || std::is_enum_v<Id> || std::is_pointer_v<Id>)&&sizeof(Id) <= 8,
      "Lookback: a span's id is a pointer or an integer of at most 64 bits");
  if constexpr (std::is_pointer_v<Id>) {
    return reinterpret_cast<std::uintptr_t>(id);
  } else {
    return static_cast<std::uint64_t>(id);
  }
}

template <class Tag, class Id, class... Arguments>
LOOKBACK_DETAIL_INLINE void emit_with_id(const Id& id, const Arguments&... arguments) {
  detail::write(&Site<Tag, decltype(detail::capture(arguments))...>::site,
                Scalar<std::uint64_t>{detail::id_of(id)}, detail::capture(arguments)...);
}

// Returns the span's number, or 0 if it isn't recorded.
template <class Tag, class... Arguments>
LOOKBACK_DETAIL_INLINE std::uint32_t begin_span(int /*comma*/, const Arguments&... arguments) {
  const Scalar<std::uint32_t> number{lookback_detail_next_span()};
  return detail::write(&Site<Tag, decltype(detail::capture(arguments))...>::site, number,
                       detail::capture(arguments)...)
             ? number.value
             : 0;
}

template <class Tag>
struct EndOf {
  static constexpr Description lookback_site() {
    Description end = Tag::lookback_site();
    end.kind = LOOKBACK_DETAIL_SPAN_END;
    return end;
  }
};

// A scope's object keeps its number in memory, because in a register it would draw -Wclobbered in a
// function that calls setjmp. The member itself can't be volatile in a constexpr function.
template <class T>
LOOKBACK_DETAIL_INLINE T from_memory(const T& kept) noexcept {
  return *static_cast<const volatile T*>(&kept);
}

template <class Tag>
LOOKBACK_DETAIL_INLINE void end_span(const std::uint32_t& kept) noexcept {
  const std::uint32_t number = detail::from_memory(kept);
  if (number != 0) detail::write(&Site<EndOf<Tag>>::site, Scalar<std::uint32_t>{number});
}

template <class Tag, class Argument>
std::uint64_t push_context(std::uintptr_t scope, const Argument& argument) {
  using Value = decltype(detail::capture(argument));
  const Value value = detail::capture(argument);
  Part parts[Value::kPartCount + 1];
  Collect collect{parts};
  value.each_part(collect);
  if constexpr ((Value::type().flags & LOOKBACK_DETAIL_OR_TEXT) != 0) {
    if ((parts[0].unit & LOOKBACK_DETAIL_AS_TEXT) != 0) {
      return lookback_v2_push_context(&Site<Tag, Text>::site, parts, 1, scope);
    }
  }
  return lookback_v2_push_context(&Site<Tag, Value>::site, parts, Value::kPartCount, scope);
}

class TraceScope {
 public:
  TraceScope(std::uintptr_t scope, std::nullptr_t) noexcept
      : trace_(lookback_v2_begin_trace(nullptr, 0, scope)) {}
  template <class Header>
  TraceScope(std::uintptr_t scope, const Header& header) noexcept {
    using Value = decltype(detail::capture(header));
    static_assert(Value::type().code == LOOKBACK_TYPE_TEXT, "Lookback: a traceparent is text");
    const Value value = detail::capture(header);
    Part parts[Value::kPartCount + 1];
    Collect collect{parts};
    value.each_part(collect);
    const bool is_plain = (parts[0].unit & LOOKBACK_DETAIL_GATHERED) == 0;
    trace_ = lookback_v2_begin_trace(is_plain ? parts[0].as.data : nullptr, parts[0].size, scope);
  }
  TraceScope(const TraceScope&) = delete;
  TraceScope& operator=(const TraceScope&) = delete;
  ~TraceScope() { lookback_v2_end_trace(from_memory(trace_.mark), from_memory(trace_.span)); }

 private:
  lookback_v2_trace trace_{};
};

}  // namespace lookback::detail
