/* The macros that users write, in terms of those that each language defines. */
#ifndef LOOKBACK_DETAIL_MACROS_H
#define LOOKBACK_DETAIL_MACROS_H

#include <lookback/api.h>
#include <lookback/detail/each.h>
#include <lookback/detail/names.h>

#define LOOKBACK_DETAIL_LEVEL_trace LOOKBACK_LEVEL_TRACE
#define LOOKBACK_DETAIL_LEVEL_debug LOOKBACK_LEVEL_DEBUG
#define LOOKBACK_DETAIL_LEVEL_info LOOKBACK_LEVEL_INFO
#define LOOKBACK_DETAIL_LEVEL_warn LOOKBACK_LEVEL_WARN
#define LOOKBACK_DETAIL_LEVEL_error LOOKBACK_LEVEL_ERROR

/* From version 22 on, Clang's -Wpedantic objects to __COUNTER__. */
#ifdef __has_warning
#if __has_warning("-Wc2y-extensions")
#define LOOKBACK_DETAIL_COUNTED(macro, ...)                                                 \
  _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Wc2y-extensions\"") \
      macro(__COUNTER__, __VA_ARGS__) _Pragma("clang diagnostic pop")
#endif
#endif
#ifndef LOOKBACK_DETAIL_COUNTED
#define LOOKBACK_DETAIL_COUNTED(macro, ...) macro(__COUNTER__, __VA_ARGS__)
#endif

/* An instant: LOOKBACK_EVENT("db.query", "table", table, "rows", rows). */
#define LOOKBACK_EVENT(...) LOOKBACK_EVENT_AT(info, __VA_ARGS__)
#define LOOKBACK_EVENT_AT(level, ...)                                      \
  LOOKBACK_DETAIL_EMIT(LOOKBACK_KIND_EVENT, LOOKBACK_DETAIL_LEVEL_##level, \
                       LOOKBACK_DETAIL_TEXT(__VA_ARGS__), LOOKBACK_DETAIL_PAIRS, __VA_ARGS__)

/* An instant for inner loops, which keeps its order on its thread but does not read the clock. */
#define LOOKBACK_UNTIMED(...) LOOKBACK_UNTIMED_AT(info, __VA_ARGS__)
#define LOOKBACK_UNTIMED_AT(level, ...)                                        \
  LOOKBACK_DETAIL_EMIT(LOOKBACK_DETAIL_UNTIMED, LOOKBACK_DETAIL_LEVEL_##level, \
                       LOOKBACK_DETAIL_TEXT(__VA_ARGS__), LOOKBACK_DETAIL_PAIRS, __VA_ARGS__)

/* From here to the end of the scope, on one thread: LOOKBACK_SPAN("db.commit", "txn", id). */
#define LOOKBACK_SPAN(...) LOOKBACK_SPAN_AT(info, __VA_ARGS__)
#define LOOKBACK_SPAN_AT(level, ...)                                           \
  LOOKBACK_DETAIL_COUNTED(LOOKBACK_DETAIL_SPAN, LOOKBACK_DETAIL_LEVEL_##level, \
                          LOOKBACK_DETAIL_TEXT(__VA_ARGS__), __VA_ARGS__)

/* A value over time. */
#define LOOKBACK_COUNTER(name, ...) LOOKBACK_COUNTER_AT(info, name, __VA_ARGS__)
#define LOOKBACK_COUNTER_AT(level, name, ...)                                                 \
  LOOKBACK_DETAIL_EMIT(LOOKBACK_KIND_COUNTER, LOOKBACK_DETAIL_LEVEL_##level,                  \
                       LOOKBACK_DETAIL_NAMED(name, "\0value\0"), LOOKBACK_DETAIL_PAIRS, name, \
                       "value", (__VA_ARGS__))

/* A message that the reader formats: LOOKBACK_LOG(warn, "retry {} of {}", attempt, limit). */
#define LOOKBACK_LOG(level, ...)                                                         \
  LOOKBACK_DETAIL_EMIT(LOOKBACK_KIND_LOG, LOOKBACK_DETAIL_LEVEL_##level,                 \
                       (0, "log." #level,                                                \
                        LOOKBACK_DETAIL_FIRST(__VA_ARGS__) "\0" LOOKBACK_DETAIL_SINGLES( \
                            LOOKBACK_DETAIL_KEY, __VA_ARGS__)),                          \
                       LOOKBACK_DETAIL_SINGLES, __VA_ARGS__)

/* The same with a printf format: LOOKBACK_PRINTF(warn, "%d of %d", a, b). */
#define LOOKBACK_PRINTF(level, ...)                                                        \
  LOOKBACK_DETAIL_EMIT_PRINTF(LOOKBACK_DETAIL_LEVEL_##level,                               \
                              (0, "log." #level, LOOKBACK_DETAIL_FIRST(__VA_ARGS__) "\0"), \
                              __VA_ARGS__)

/* A span that may end on another thread: LOOKBACK_BEGIN("request", id, "path", path). */
#define LOOKBACK_BEGIN(name, ...) LOOKBACK_BEGIN_AT(info, name, __VA_ARGS__)
#define LOOKBACK_END(name, ...) LOOKBACK_END_AT(info, name, __VA_ARGS__)
#define LOOKBACK_BEGIN_AT(level, name, ...)               \
  LOOKBACK_DETAIL_EMIT_WITH_ID(                           \
      LOOKBACK_KIND_BEGIN, LOOKBACK_DETAIL_LEVEL_##level, \
      LOOKBACK_DETAIL_NAMED(name, "\0" LOOKBACK_DETAIL_KEYS(__VA_ARGS__)), __VA_ARGS__)
#define LOOKBACK_END_AT(level, name, ...)               \
  LOOKBACK_DETAIL_EMIT_WITH_ID(                         \
      LOOKBACK_KIND_END, LOOKBACK_DETAIL_LEVEL_##level, \
      LOOKBACK_DETAIL_NAMED(name, "\0" LOOKBACK_DETAIL_KEYS(__VA_ARGS__)), __VA_ARGS__)

/* Until the scope ends, this thread works on the span that LOOKBACK_BEGIN began with this id. */
#define LOOKBACK_RESUME(name, ...) LOOKBACK_RESUME_AT(info, name, __VA_ARGS__)
#define LOOKBACK_RESUME_AT(level, name, ...) \
  LOOKBACK_SPAN_AT(level, name ".resume", "resumed_id", (LOOKBACK_DETAIL_ID((__VA_ARGS__))))

/* Until the scope ends, spans and events belong to the trace of this W3C `traceparent`. An empty or
 * malformed one starts a new trace. */
#define LOOKBACK_TRACE(...) LOOKBACK_DETAIL_COUNTED(LOOKBACK_DETAIL_TRACE, (__VA_ARGS__))

/* In place of a name: that of the enclosing function. C++ can also write __func__. */
#define LOOKBACK_FUNCTION (__func__)

/* Until the scope ends, this thread works on a task: see lookback_switch_task. */
#define LOOKBACK_TASK(...) LOOKBACK_DETAIL_COUNTED(LOOKBACK_DETAIL_TASK, (__VA_ARGS__))

/* A value on this thread's events until the scope ends. It is copied. */
#define LOOKBACK_CONTEXT(key, ...) \
  LOOKBACK_DETAIL_COUNTED(LOOKBACK_DETAIL_SCOPED_CONTEXT, (0, key, "\0" key "\0"), (__VA_ARGS__))

#define LOOKBACK_DETAIL_KEYS(...) LOOKBACK_DETAIL_PAIRS(LOOKBACK_DETAIL_KEY, __VA_ARGS__)
#define LOOKBACK_DETAIL_TEXT(...) \
  LOOKBACK_DETAIL_NAMED(LOOKBACK_DETAIL_FIRST(__VA_ARGS__), "\0" LOOKBACK_DETAIL_KEYS(__VA_ARGS__))

#ifdef LOOKBACK_DISABLE

/* The arguments still count as used, but are never evaluated. */
#define LOOKBACK_DETAIL_IGNORE(key, value, n) (void)(value);
#define LOOKBACK_DETAIL_EMIT(kind, level, text, each, ...) \
  do {                                                     \
    if (0) {                                               \
      (void)(level);                                       \
      each(LOOKBACK_DETAIL_IGNORE, __VA_ARGS__)            \
    }                                                      \
  } while (0)
#define LOOKBACK_DETAIL_EMIT_WITH_ID(kind, level, text, ...) \
  LOOKBACK_DETAIL_EMIT(kind, level, text, LOOKBACK_DETAIL_PAIRS, ~, "", __VA_ARGS__)
#define LOOKBACK_DETAIL_EMIT_PRINTF(level, text, ...) \
  LOOKBACK_DETAIL_EMIT(0, level, text, LOOKBACK_DETAIL_SINGLES, __VA_ARGS__)
#define LOOKBACK_DETAIL_SPAN(n, level, text, ...) \
  LOOKBACK_DETAIL_EMIT(0, level, text, LOOKBACK_DETAIL_PAIRS, __VA_ARGS__)
#define LOOKBACK_DETAIL_SCOPED_CONTEXT(n, text, value) \
  LOOKBACK_DETAIL_EMIT(0, 0, text, LOOKBACK_DETAIL_SINGLES, ~, value)
#define LOOKBACK_DETAIL_TASK(n, task) LOOKBACK_DETAIL_SCOPED_CONTEXT(n, ~, task)
#define LOOKBACK_DETAIL_TRACE(n, header) LOOKBACK_DETAIL_SCOPED_CONTEXT(n, ~, header)
#define LOOKBACK_DETAIL_ID(id) id

#endif

#endif
