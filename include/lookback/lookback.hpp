// Recording from C++17 and later. The macros are listed in <lookback/detail/macros.h>.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include <lookback/api.h>
#include <lookback/detail/macros.h>
#include <lookback/detail/capture_standard.hpp>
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
  const char* profile = nullptr;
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
                                  options.prefault ? 1U : 0U,
                                  0,
                                  options.profile};
  return lookback_start(&plain);
}

// Copies this process's history to a buffer file. Returns 0 or an errno value.
inline int snapshot(const char* path) noexcept { return lookback_snapshot(path); }

template <class Path>
auto snapshot(const Path& path) noexcept -> decltype(snapshot(path.c_str())) {
  return snapshot(path.c_str());
}

// A piece of work that has its own scoped contexts: see lookback_create_task. It starts with those
// in force where it is made. A copy is a new task, which starts with those of the original.
class Task {
 public:
  Task() noexcept { lookback_create_task(&handle_); }
  Task(const Task& other) noexcept {
    lookback_task* const before = lookback_switch_task(other.handle_);
    if (other.handle_ != nullptr) lookback_create_task(&handle_);
    lookback_switch_task(before);
  }
  Task(Task&& other) noexcept : handle_(other.handle_) { other.handle_ = nullptr; }
  Task& operator=(Task other) noexcept {
    lookback_task* const old = handle_;
    handle_ = other.handle_;
    other.handle_ = old;
    return *this;
  }
  ~Task() { lookback_destroy_task(handle_); }

  // Null if it was moved from, or if there was no memory.
  [[nodiscard]] lookback_task* handle() const noexcept { return handle_; }

 private:
  lookback_task* handle_ = nullptr;
};

// The 55 characters of a W3C `traceparent`. A view of them lasts as long as this object.
class Traceparent {
 public:
  explicit Traceparent(const lookback_trace_header& header) noexcept : header_(header) {}

  [[nodiscard]] const char* data() const noexcept { return header_.text; }
  [[nodiscard]] const char* c_str() const noexcept { return header_.text; }
  [[nodiscard]] std::size_t size() const noexcept {
    return header_.text[0] != '\0' ? sizeof header_.text - 1 : 0;
  }
  [[nodiscard]] const char* begin() const noexcept { return data(); }
  [[nodiscard]] const char* end() const noexcept { return data() + size(); }

  // To std::string_view, whose header would double the time that this one takes to compile.
  template <class View, class = decltype(View().remove_prefix(0)),
            class = std::enable_if_t<std::is_constructible_v<View, const char*, std::size_t>>>
  operator View() const noexcept {
    return View(data(), size());
  }

 private:
  lookback_trace_header header_;
};

// For one call to another service: see lookback_traceparent.
inline Traceparent traceparent() noexcept { return Traceparent(lookback_traceparent()); }

namespace detail {

class TaskScope {
 public:
  explicit TaskScope(lookback_task* task) noexcept : before_(lookback_switch_task(task)) {}
  explicit TaskScope(const Task& task) noexcept : TaskScope(task.handle()) {}
  TaskScope(const TaskScope&) = delete;
  TaskScope& operator=(const TaskScope&) = delete;
  ~TaskScope() { lookback_switch_task(before_); }

 private:
  lookback_task* volatile before_;  // in a register it would draw -Wclobbered
};

}  // namespace detail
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

// Declares the local class `tag`, as far as its last member. Inside it __func__ would be another
// function's, so a name that is apart is first given to a constant.
#define LOOKBACK_DETAIL_TAG(tag, specifier, kind, level, text) \
  LOOKBACK_DETAIL_TAG_FROM(tag, specifier, kind, level, LOOKBACK_DETAIL_SPREAD text)
#define LOOKBACK_DETAIL_SPREAD(...) __VA_ARGS__
#define LOOKBACK_DETAIL_TAG_FROM(...) LOOKBACK_DETAIL_TAG_OF(__VA_ARGS__)
#define LOOKBACK_DETAIL_TAG_OF(tag, specifier, kind, level, apart, name, rest) \
  LOOKBACK_DETAIL_KEEP_NAME_##apart(tag##Name, name) specifier struct tag {    \
    static constexpr ::lookback::detail::Description lookback_site() {         \
      return {LOOKBACK_DETAIL_TEXT_AND_FILE_##apart(                           \
                  LOOKBACK_DETAIL_KEPT_NAME_##apart(tag##Name, name), rest),   \
              LOOKBACK_DETAIL_LINE_##apart, kind, level};                      \
    }
#define LOOKBACK_DETAIL_KEEP_NAME_0(constant, name)
#define LOOKBACK_DETAIL_KEEP_NAME_1(constant, name) constexpr const char* constant = name;
#define LOOKBACK_DETAIL_KEPT_NAME_0(constant, name) name
#define LOOKBACK_DETAIL_KEPT_NAME_1(constant, name) constant

#define LOOKBACK_DETAIL_IS_ON(tag, in_log, each, ...) \
  ::lookback::detail::is_on<tag>(                     \
      true ? nullptr                                  \
           : ::lookback::detail::signature<in_log>(0 each(LOOKBACK_DETAIL_VALUE, __VA_ARGS__)))

#define LOOKBACK_DETAIL_EMIT(kind, level, text, each, ...)                                    \
  do {                                                                                        \
    LOOKBACK_DETAIL_TAG(LookbackSite, , kind, level, text)                                    \
  };                                                                                          \
  if (LOOKBACK_DETAIL_IS_ON(LookbackSite, +(kind) == LOOKBACK_KIND_LOG, each, __VA_ARGS__)) { \
    ::lookback::detail::emit<LookbackSite, +(kind) == LOOKBACK_KIND_LOG>(                     \
        0 each(LOOKBACK_DETAIL_VALUE, __VA_ARGS__));                                          \
  }                                                                                           \
  }                                                                                           \
  while (false)

#define LOOKBACK_DETAIL_EMIT_WITH_ID(kind, level, text, ...)                            \
  do {                                                                                  \
    LOOKBACK_DETAIL_TAG(LookbackSite, , kind, level, text)                              \
  };                                                                                    \
  if (LOOKBACK_DETAIL_IS_ON(LookbackSite, false, LOOKBACK_DETAIL_PAIRS, __VA_ARGS__)) { \
    ::lookback::detail::emit_with_id<LookbackSite>(LOOKBACK_DETAIL_FIRST(               \
        __VA_ARGS__) LOOKBACK_DETAIL_PAIRS(LOOKBACK_DETAIL_VALUE, __VA_ARGS__));        \
  }                                                                                     \
  }                                                                                     \
  while (false)

#define LOOKBACK_DETAIL_EMIT_PRINTF(level, text, ...)                                     \
  do {                                                                                    \
    LOOKBACK_DETAIL_TAG(LookbackSite, , LOOKBACK_DETAIL_PRINTF, level, text)              \
  };                                                                                      \
  if (::lookback::detail::is_on<LookbackSite>(::lookback::detail::signature<false>(0))) { \
    lookback_v1_printf(&::lookback::detail::Site<LookbackSite>::site, __VA_ARGS__);       \
  }                                                                                       \
  }                                                                                       \
  while (false)

// With a destructor that is constexpr, a scope's object may be in a constexpr function, in a branch
// that is only taken at run time.
#if __cpp_constexpr >= 201907L
#define LOOKBACK_DETAIL_AT_END(tag, action)         \
  LOOKBACK_DETAIL_INLINE constexpr ~tag() {         \
    if (!__builtin_is_constant_evaluated()) action; \
  }
#else
#define LOOKBACK_DETAIL_AT_END(tag, action) \
  LOOKBACK_DETAIL_INLINE ~tag() { action; }
#endif

// One declaration of both a class and its object, so that it is one statement.
#define LOOKBACK_DETAIL_SPAN(n, level, text, ...)                \
  LOOKBACK_DETAIL_SPAN_AS(LOOKBACK_DETAIL_JOIN(LookbackSpan, n), \
                          LOOKBACK_DETAIL_JOIN(lookback_span_, n), level, text, __VA_ARGS__)
#define LOOKBACK_DETAIL_SPAN_AS(tag, object, level, text, ...)                    \
  LOOKBACK_DETAIL_TAG(tag, const, LOOKBACK_DETAIL_SPAN_BEGIN, level, text)        \
  LOOKBACK_DETAIL_AT_END(tag, ::lookback::detail::end_span<tag>(lookback_number)) \
  std::uint32_t lookback_number;                                                  \
  }                                                                               \
  object {                                                                        \
    LOOKBACK_DETAIL_IS_ON(tag, false, LOOKBACK_DETAIL_PAIRS, __VA_ARGS__)         \
    ? ::lookback::detail::begin_span<tag>(                                        \
          0 LOOKBACK_DETAIL_PAIRS(LOOKBACK_DETAIL_VALUE, __VA_ARGS__))            \
    : 0U                                                                          \
  }

// The object of a coroutine is off the stack. With SafeStack, so would every other be.
#ifdef __has_feature
#if __has_feature(safe_stack)
#define LOOKBACK_DETAIL_SCOPE(object) 0
#endif
#endif
#ifndef LOOKBACK_DETAIL_SCOPE
#if defined(__cpp_impl_coroutine) || defined(__cpp_coroutines)
#define LOOKBACK_DETAIL_SCOPE(object) reinterpret_cast<std::uintptr_t>(&(object))
#else
#define LOOKBACK_DETAIL_SCOPE(object) 0
#endif
#endif

#define LOOKBACK_DETAIL_SCOPED_CONTEXT(n, text, value)                 \
  LOOKBACK_DETAIL_CONTEXT_AS(LOOKBACK_DETAIL_JOIN(LookbackContext, n), \
                             LOOKBACK_DETAIL_JOIN(lookback_context_, n), text, value)
#define LOOKBACK_DETAIL_CONTEXT_AS(tag, object, text, value)                                      \
  LOOKBACK_DETAIL_TAG(tag, const, LOOKBACK_DETAIL_CONTEXT, LOOKBACK_LEVEL_INFO, text)             \
  LOOKBACK_DETAIL_AT_END(tag,                                                                     \
                         lookback_v2_pop_context(::lookback::detail::from_memory(lookback_mark))) \
  std::uint64_t lookback_mark;                                                                    \
  }                                                                                               \
  object { ::lookback::detail::push_context<tag>(LOOKBACK_DETAIL_SCOPE(object), value) }

#define LOOKBACK_DETAIL_ID(id) ::lookback::detail::id_of(id)

#define LOOKBACK_DETAIL_TRACE(n, header) \
  LOOKBACK_DETAIL_TRACE_AS(LOOKBACK_DETAIL_JOIN(lookback_trace_, n), header)
#define LOOKBACK_DETAIL_TRACE_AS(object, header) \
  const ::lookback::detail::TraceScope object { LOOKBACK_DETAIL_SCOPE(object), header }

#define LOOKBACK_DETAIL_TASK(n, task) \
  const ::lookback::detail::TaskScope LOOKBACK_DETAIL_JOIN(lookback_task_, n) { task }

#endif
