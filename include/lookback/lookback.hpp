// Recording from C++17 and later. The macros are listed in <lookback/detail/macros.h>.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include <lookback/api.h>
#include <lookback/detail/macros.h>
#include <lookback/detail/capture.hpp>
#include <lookback/level.hpp>

namespace lookback {

enum class Mode : std::uint32_t { overwrite, discard, block };
enum class Lanes : std::uint32_t { own, cpu, global };
enum class Keep : std::uint32_t { failure, crash, always };

// Zero or null means the default. The name "default" changes the default channel.
struct Channel {
  const char* name = nullptr;
  const char* events = nullptr;  // globs of the sites that write here
  std::uint64_t size = 0;
  Mode mode = Mode::overwrite;
  Lanes lanes = Lanes::own;
  const char* context = nullptr;  // built-in contexts, such as "cpu,errno"
  std::uint32_t sub_buffer_size = 0;
  std::uint32_t max_field = 0;   // longer text, bytes and arrays are cut
  std::uint32_t watershed = 0;   // per cent of the ring that wakes the recorder
  std::uint64_t timeout_ns = 0;  // the longest wait in block mode
};

class Channels {
 public:
  Channels() = default;
  Channels(std::initializer_list<Channel> channels) noexcept {
    for (const Channel& channel : channels) add(channel);
  }

  void add(const Channel& from) noexcept {
    if (size_ == kRoom) return;
    list_[size_++] = {sizeof(lookback_channel),
                      from.name,
                      from.events,
                      from.context,
                      from.size,
                      from.timeout_ns,
                      from.sub_buffer_size,
                      from.max_field,
                      from.watershed,
                      static_cast<std::uint32_t>(from.mode),
                      static_cast<std::uint32_t>(from.lanes)};
  }

  [[nodiscard]] const lookback_channel* data() const noexcept { return list_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

 private:
  // One more than start() accepts, so that it can refuse too many.
  static constexpr std::size_t kRoom = 16;

  lookback_channel list_[kRoom] = {};
  std::size_t size_ = 0;
};

// Each member is overridden by the LOOKBACK_ variable of its name.
struct Options {
  const char* dir = nullptr;
  std::uint64_t size = 0;
  const char* enable = nullptr;
  const char* context = nullptr;
  Keep keep = Keep::failure;
  std::uint32_t panic = 0;
  bool prefault = false;
  Channels channels{};
};

// Sets up now. Returns 0 or an errno value: see lookback_start.
inline int start(const Options& options = {}) noexcept {
  const lookback_options plain = {sizeof plain,
                                  options.dir,
                                  options.enable,
                                  options.context,
                                  options.channels.data(),
                                  options.channels.size(),
                                  options.size,
                                  static_cast<std::uint32_t>(options.keep),
                                  options.panic,
                                  options.prefault ? 1U : 0U};
  return lookback_start(&plain);
}

// Copies this process's history to a buffer file. Returns 0 or an errno value.
inline int snapshot(const char* path) noexcept { return lookback_snapshot(path); }

template <class Path>
auto snapshot(const Path& path) noexcept -> decltype(snapshot(path.c_str())) {
  return snapshot(path.c_str());
}

}  // namespace lookback

// So that code shared with C can use C's wrappers.
#define LOOKBACK_BOOL(value) static_cast<bool>(value)
#define LOOKBACK_BYTES(data, size) ::lookback::bytes(data, size)
#define LOOKBACK_ARRAY(data, count) ::lookback::detail::capture_range(data, count)
#define LOOKBACK_TEXT(data, size) ::lookback::detail::capture_range<char>(data, size)
#define LOOKBACK_NANOSECONDS(count)                                  \
  (::lookback::detail::Scalar<std::int64_t, LOOKBACK_TYPE_DURATION>{ \
      static_cast<std::int64_t>(count)})

#ifndef LOOKBACK_DISABLE

#include <lookback/detail/site.hpp>

#define LOOKBACK_DETAIL_DESCRIBE(kind, level, text)                  \
  static constexpr ::lookback::detail::Description lookback_site() { \
    return {text, __FILE__, __LINE__, kind, level};                  \
  }

#define LOOKBACK_DETAIL_IS_ON(tag, in_log, each, ...) \
  ::lookback::detail::is_on<tag>(                     \
      true ? nullptr                                  \
           : ::lookback::detail::signature<in_log>(0 each(LOOKBACK_DETAIL_VALUE, __VA_ARGS__)))

#define LOOKBACK_DETAIL_EMIT(kind, level, text, each, ...)                                      \
  do {                                                                                          \
    struct LookbackSite {                                                                       \
      LOOKBACK_DETAIL_DESCRIBE(kind, level, text)                                               \
    };                                                                                          \
    if (LOOKBACK_DETAIL_IS_ON(LookbackSite, +(kind) == LOOKBACK_KIND_LOG, each, __VA_ARGS__)) { \
      ::lookback::detail::emit<LookbackSite, +(kind) == LOOKBACK_KIND_LOG>(                     \
          0 each(LOOKBACK_DETAIL_VALUE, __VA_ARGS__));                                          \
    }                                                                                           \
  } while (false)

#define LOOKBACK_DETAIL_EMIT_WITH_ID(kind, level, text, ...)                              \
  do {                                                                                    \
    struct LookbackSite {                                                                 \
      LOOKBACK_DETAIL_DESCRIBE(kind, level, text)                                         \
    };                                                                                    \
    if (LOOKBACK_DETAIL_IS_ON(LookbackSite, false, LOOKBACK_DETAIL_PAIRS, __VA_ARGS__)) { \
      ::lookback::detail::emit_with_id<LookbackSite>(LOOKBACK_DETAIL_FIRST(               \
          __VA_ARGS__) LOOKBACK_DETAIL_PAIRS(LOOKBACK_DETAIL_VALUE, __VA_ARGS__));        \
    }                                                                                     \
  } while (false)

#define LOOKBACK_DETAIL_EMIT_PRINTF(level, text, ...)                                       \
  do {                                                                                      \
    struct LookbackSite {                                                                   \
      LOOKBACK_DETAIL_DESCRIBE(LOOKBACK_DETAIL_PRINTF, level, text)                         \
    };                                                                                      \
    if (::lookback::detail::is_on<LookbackSite>(::lookback::detail::signature<false>(0))) { \
      lookback_v1_printf(&::lookback::detail::Site<LookbackSite>::site, __VA_ARGS__);       \
    }                                                                                       \
  } while (false)

// One declaration of both a class and its object, so that it is one statement. Its member is
// volatile because in a register it would draw -Wclobbered in a function that calls setjmp.
#define LOOKBACK_DETAIL_SPAN(n, level, text, ...)                \
  LOOKBACK_DETAIL_SPAN_AS(LOOKBACK_DETAIL_JOIN(LookbackSpan, n), \
                          LOOKBACK_DETAIL_JOIN(lookback_span_, n), level, text, __VA_ARGS__)
#define LOOKBACK_DETAIL_SPAN_AS(tag, object, level, text, ...)                            \
  const struct tag {                                                                      \
    LOOKBACK_DETAIL_DESCRIBE(LOOKBACK_DETAIL_SPAN_BEGIN, level, text)                     \
    LOOKBACK_DETAIL_INLINE ~tag() { ::lookback::detail::end_span<tag>(lookback_number); } \
    volatile std::uint32_t lookback_number;                                               \
  } object {                                                                              \
    LOOKBACK_DETAIL_IS_ON(tag, false, LOOKBACK_DETAIL_PAIRS, __VA_ARGS__)                 \
    ? ::lookback::detail::begin_span<tag>(                                                \
          0 LOOKBACK_DETAIL_PAIRS(LOOKBACK_DETAIL_VALUE, __VA_ARGS__))                    \
    : 0U                                                                                  \
  }

#define LOOKBACK_DETAIL_SCOPED_CONTEXT(n, text, value)                 \
  LOOKBACK_DETAIL_CONTEXT_AS(LOOKBACK_DETAIL_JOIN(LookbackContext, n), \
                             LOOKBACK_DETAIL_JOIN(lookback_context_, n), text, value)
#define LOOKBACK_DETAIL_CONTEXT_AS(tag, object, text, value)                     \
  const struct tag {                                                             \
    LOOKBACK_DETAIL_DESCRIBE(LOOKBACK_DETAIL_CONTEXT, LOOKBACK_LEVEL_INFO, text) \
    LOOKBACK_DETAIL_INLINE ~tag() { lookback_v1_pop_context(lookback_mark); }    \
    volatile std::uint32_t lookback_mark;                                        \
  } object {                                                                     \
    ::lookback::detail::push_context<tag>(value)                                 \
  }

#endif
