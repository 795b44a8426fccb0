/* Recording from C11 and later. The macros are listed in <lookback/detail/macros.h>, and the
 * functions in <lookback/api.h>. */
#ifndef LOOKBACK_LOOKBACK_H
#define LOOKBACK_LOOKBACK_H

#ifdef __cplusplus
#include <lookback/lookback.hpp>
#else

#include <lookback/api.h>
#include <lookback/detail/capture.h>
#include <lookback/detail/macros.h>
#include <lookback/detail/no_jump.h>
#include <lookback/detail/numbers.h>
#include <lookback/detail/site_table.h>

/* Wrappers, for the types that C can't tell apart. */
#define LOOKBACK_BOOL(value) ((_Bool)(value))
#define LOOKBACK_BYTES(data, size) \
  LOOKBACK_DETAIL_WRAP(LOOKBACK_TYPE_BYTES, lookback_detail_range(data, size, 1))
#define LOOKBACK_TEXT(data, size) \
  LOOKBACK_DETAIL_WRAP(LOOKBACK_TYPE_TEXT, lookback_detail_range(data, size, 1))
#define LOOKBACK_NANOSECONDS(count)            \
  LOOKBACK_DETAIL_WRAP(LOOKBACK_TYPE_DURATION, \
                       lookback_detail_scalar((uint64_t)(int64_t)(count), 8))
#define LOOKBACK_ARRAY(data, count)                                                       \
  LOOKBACK_DETAIL_WRAP(LOOKBACK_DETAIL_ELEMENT_CODE(data) != 0                            \
                           ? LOOKBACK_DETAIL_ARRAY_OF(LOOKBACK_DETAIL_ELEMENT_CODE(data)) \
                           : -1,                                                          \
                       lookback_detail_range(data, count, sizeof *(data)))

#ifndef LOOKBACK_DISABLE

/* Not an enum constant: Clang takes a compound literal in one to be at file scope. */
#define LOOKBACK_DETAIL_TAG_OF(n) ((int)sizeof(lookback_tag_##n) - 1)
#define LOOKBACK_DETAIL_DECLARE_TAG(key, value, n)                                            \
  typedef char lookback_tag_##n[LOOKBACK_DETAIL_TAG(value) + 1];                              \
  _Static_assert(LOOKBACK_DETAIL_TAG_OF(n) != 0, "Lookback cannot record the type of " key);  \
  _Static_assert(!lookback_is_counter || LOOKBACK_DETAIL_TAG_OF(n) <= LOOKBACK_TYPE_DURATION, \
                 "Lookback: the value of a counter must be a number");
#define LOOKBACK_DETAIL_DECLARE_TYPE(key, value, n) LOOKBACK_DETAIL_TYPE(LOOKBACK_DETAIL_TAG_OF(n)),
#define LOOKBACK_DETAIL_DECLARE_PART(key, value, n) \
  const struct lookback_v1_part lookback_part_##n = \
      LOOKBACK_DETAIL_PART(value, LOOKBACK_DETAIL_TAG_OF(n));
#define LOOKBACK_DETAIL_ADD_FIXED(key, value, n) +lookback_detail_fixed(lookback_part_##n)
#define LOOKBACK_DETAIL_ADD_VARYING(key, value, n) +lookback_detail_varying(lookback_part_##n)
#define LOOKBACK_DETAIL_STORE_PART(key, value, n) \
  lookback_record.out = lookback_detail_store(lookback_record.out, lookback_part_##n);
#define LOOKBACK_DETAIL_NAME_PART(key, value, n) , lookback_part_##n

#define LOOKBACK_DETAIL_SIZE_OF(n) LOOKBACK_DETAIL_NUMBER_SIZE(LOOKBACK_DETAIL_TAG_OF(n))
/* A value that no shape has counts as too many. */
#define LOOKBACK_DETAIL_COUNT_NUMBER(key, value, n) \
  +(LOOKBACK_DETAIL_SIZE_OF(n) >= 4 ? 1 : LOOKBACK_DETAIL_MAX_NUMBERS + 1)
#define LOOKBACK_DETAIL_ADD_TO_SHAPE(key, value, n) \
  +(LOOKBACK_DETAIL_SIZE_OF(n) / 8 << (lookback_numbers - (n)) % 8)
#define LOOKBACK_DETAIL_NAME_BITS(key, value, n) lookback_part_##n.as.bits,
#define LOOKBACK_DETAIL_FOUR(lead_size, ...) \
  LOOKBACK_DETAIL_FOUR_##lead_size(__VA_ARGS__, 0, 0, 0, ~)
#define LOOKBACK_DETAIL_FOUR_0(lead, a, b, c, d, ...) a, b, c, d
#define LOOKBACK_DETAIL_FOUR_4(a, b, c, d, ...) a, b, c, d
#define LOOKBACK_DETAIL_FOUR_8 LOOKBACK_DETAIL_FOUR_4

#define LOOKBACK_DETAIL_SITE(kind, level, text, each, ...)                      \
  enum { lookback_is_counter = (int)(kind) == (int)LOOKBACK_KIND_COUNTER };     \
  each(LOOKBACK_DETAIL_DECLARE_TAG,                                             \
       __VA_ARGS__) static const struct lookback_v1_type lookback_types[] = {   \
      each(LOOKBACK_DETAIL_DECLARE_TYPE, __VA_ARGS__) LOOKBACK_DETAIL_TYPE(0)}; \
  static struct lookback_v1_site lookback_site = {                              \
      &lookback_detail_unset,                                                   \
      LOOKBACK_DETAIL_TEXT_AND_FILE text,                                       \
      lookback_types,                                                           \
      LOOKBACK_DETAIL_LINE text,                                                \
      kind,                                                                     \
      level,                                                                    \
      sizeof lookback_types / sizeof *lookback_types - 1}

/* `lead` is a span's number or id, in `lead_size` bytes. Sets `written` as lookback_v1_write. */
#define LOOKBACK_DETAIL_WRITE(written, is_timed, site, lead, lead_size, each, ...)                 \
  do {                                                                                             \
    enum {                                                                                         \
      lookback_numbers = ((lead_size) != 0) each(LOOKBACK_DETAIL_COUNT_NUMBER, __VA_ARGS__),       \
      lookback_shape = (1 << lookback_numbers % 8) +                                               \
                       (lead_size) / 8 each(LOOKBACK_DETAIL_ADD_TO_SHAPE, __VA_ARGS__)             \
    };                                                                                             \
    const struct lookback_v1_part lookback_lead = lookback_detail_scalar(lead, lead_size);         \
    each(LOOKBACK_DETAIL_DECLARE_PART, __VA_ARGS__) struct lookback_detail_record lookback_record; \
    if (LOOKBACK_DETAIL_HAS_WRITERS && (is_timed) &&                                               \
        lookback_numbers <= +LOOKBACK_DETAIL_MAX_NUMBERS) {                                        \
      (written) = LOOKBACK_DETAIL_WRITER(lookback_shape)(                                          \
          site, LOOKBACK_DETAIL_FOUR(lead_size, lookback_lead.as.bits,                             \
                                     each(LOOKBACK_DETAIL_NAME_BITS, __VA_ARGS__) 0));             \
      __asm__ volatile(""); /* a tail call would hide this site from the `caller` context */       \
    } else if (lookback_detail_open_as(is_timed, &lookback_record, site,                           \
                                       (lead_size)each(LOOKBACK_DETAIL_ADD_FIXED, __VA_ARGS__),    \
                                       0 each(LOOKBACK_DETAIL_ADD_VARYING, __VA_ARGS__))) {        \
      lookback_record.out = lookback_detail_store(lookback_record.out, lookback_lead);             \
      each(LOOKBACK_DETAIL_STORE_PART, __VA_ARGS__) lookback_detail_close(&lookback_record);       \
      (written) = 1;                                                                               \
    } else {                                                                                       \
      const struct lookback_v1_part lookback_parts[] = {                                           \
          lookback_lead each(LOOKBACK_DETAIL_NAME_PART, __VA_ARGS__)};                             \
      (written) = lookback_v1_write(                                                               \
          site, lookback_parts + ((lead_size) == 0),                                               \
          sizeof lookback_parts / sizeof *lookback_parts - ((lead_size) == 0), NULL);              \
    }                                                                                              \
  } while (0)

#define LOOKBACK_DETAIL_EMIT_AFTER(lead, lead_size, kind, level, text, each, ...)          \
  do {                                                                                     \
    LOOKBACK_DETAIL_SITE(kind, level, text, each, __VA_ARGS__);                            \
    LOOKBACK_DETAIL_LIST_SITE(lookback_site);                                              \
    if (lookback_detail_is_on(&lookback_site)) {                                           \
      int lookback_written;                                                                \
      LOOKBACK_DETAIL_WRITE(lookback_written, (int)(kind) != (int)LOOKBACK_DETAIL_UNTIMED, \
                            &lookback_site, lead, lead_size, each, __VA_ARGS__);           \
      (void)lookback_written;                                                              \
    }                                                                                      \
  } while (0)

#define LOOKBACK_DETAIL_EMIT(...) LOOKBACK_DETAIL_EMIT_AFTER(0, 0, __VA_ARGS__)

#define LOOKBACK_DETAIL_EMIT_WITH_ID(kind, level, text, ...)                                   \
  do {                                                                                         \
    _Static_assert(LOOKBACK_DETAIL_IS_NARROW(LOOKBACK_DETAIL_FIRST(__VA_ARGS__)),              \
                   "Lookback: the id of a span has at most 64 bits");                          \
    LOOKBACK_DETAIL_EMIT_AFTER((uint64_t)(LOOKBACK_DETAIL_FIRST(__VA_ARGS__)), 8, kind, level, \
                               text, LOOKBACK_DETAIL_PAIRS, __VA_ARGS__);                      \
  } while (0)

#define LOOKBACK_DETAIL_EMIT_PRINTF(level, text, ...)                                           \
  do {                                                                                          \
    LOOKBACK_DETAIL_SITE(LOOKBACK_DETAIL_PRINTF, level, text, LOOKBACK_DETAIL_PAIRS, ~);        \
    LOOKBACK_DETAIL_LIST_SITE(lookback_site);                                                   \
    if (lookback_detail_is_on(&lookback_site)) lookback_v1_printf(&lookback_site, __VA_ARGS__); \
  } while (0)

/* Volatile, because in a register it would draw -Wclobbered in a function that calls setjmp. */
struct lookback_detail_span {
  struct lookback_v1_site* end;
  volatile uint32_t number; /* 0 if the span isn't recorded */
};

static LOOKBACK_DETAIL_INLINE void lookback_detail_end_span(
    const struct lookback_detail_span* span) {
  const uint32_t number = span->number;
  int written;
  if (number == 0) return;
  LOOKBACK_DETAIL_WRITE(written, 1, span->end, number, 4, LOOKBACK_DETAIL_PAIRS, ~);
  (void)written;
}

#define LOOKBACK_DETAIL_SPAN(n, level, text, ...)                                            \
  const struct lookback_detail_span LOOKBACK_DETAIL_JOIN(lookback_span_, n)                  \
      __attribute__((cleanup(lookback_detail_end_span), unused)) = __extension__({           \
        LOOKBACK_DETAIL_SITE(LOOKBACK_DETAIL_SPAN_BEGIN, level, text, LOOKBACK_DETAIL_PAIRS, \
                             __VA_ARGS__);                                                   \
        static struct lookback_v1_site lookback_end = {&lookback_detail_unset,               \
                                                       LOOKBACK_DETAIL_TEXT_AND_FILE text,   \
                                                       NULL,                                 \
                                                       LOOKBACK_DETAIL_LINE text,            \
                                                       LOOKBACK_DETAIL_SPAN_END,             \
                                                       level,                                \
                                                       0};                                   \
        struct lookback_detail_span lookback_begun = {&lookback_end, 0};                     \
        LOOKBACK_DETAIL_LIST_SITE(lookback_site);                                            \
        if (lookback_detail_is_on(&lookback_site)) {                                         \
          const uint32_t lookback_number = lookback_detail_next_span();                      \
          int lookback_written;                                                              \
          LOOKBACK_DETAIL_WRITE(lookback_written, 1, &lookback_site, lookback_number, 4,     \
                                LOOKBACK_DETAIL_PAIRS, __VA_ARGS__);                         \
          if (lookback_written) lookback_begun.number = lookback_number;                     \
        }                                                                                    \
        lookback_begun;                                                                      \
      }) LOOKBACK_DETAIL_NO_JUMP(n)

static LOOKBACK_DETAIL_INLINE void lookback_detail_end_context(const volatile uint64_t* mark) {
  lookback_v2_pop_context(*mark);
}

#define LOOKBACK_DETAIL_SCOPED_CONTEXT(n, text, value)                                \
  const volatile uint64_t LOOKBACK_DETAIL_JOIN(lookback_context_, n)                  \
      __attribute__((cleanup(lookback_detail_end_context), unused)) = __extension__({ \
        LOOKBACK_DETAIL_SITE(LOOKBACK_DETAIL_CONTEXT, LOOKBACK_LEVEL_INFO, text,      \
                             LOOKBACK_DETAIL_PAIRS, ~, "a context", value);           \
        LOOKBACK_DETAIL_DECLARE_PART(~, value, 1)                                     \
        lookback_v2_push_context(&lookback_site, &lookback_part_1, 1, 0);             \
      }) LOOKBACK_DETAIL_NO_JUMP(n)

static LOOKBACK_DETAIL_INLINE void lookback_detail_end_task(
    struct lookback_task* const volatile* before) {
  lookback_switch_task(*before);
}

#define LOOKBACK_DETAIL_TASK(n, task)                                          \
  struct lookback_task* const volatile LOOKBACK_DETAIL_JOIN(lookback_task_, n) \
      __attribute__((cleanup(lookback_detail_end_task), unused)) =             \
          lookback_switch_task(task) LOOKBACK_DETAIL_NO_JUMP(n)

/* The size of an array is negative for an id of over 64 bits. */
#define LOOKBACK_DETAIL_ID(id) \
  ((uint64_t)(id) + 0 * sizeof(char[LOOKBACK_DETAIL_IS_NARROW(id) ? 1 : -1]))

static LOOKBACK_DETAIL_INLINE void lookback_detail_end_trace(
    const volatile struct lookback_v2_trace* trace) {
  lookback_v2_end_trace(trace->mark, trace->span);
}

#define LOOKBACK_DETAIL_TRACE(n, header)                                                    \
  const volatile struct lookback_v2_trace LOOKBACK_DETAIL_JOIN(lookback_trace_, n)          \
      __attribute__((cleanup(lookback_detail_end_trace), unused)) = __extension__({         \
        enum { lookback_is_counter = 0 };                                                   \
        LOOKBACK_DETAIL_DECLARE_TAG("a header", header, 1)                                  \
        LOOKBACK_DETAIL_DECLARE_PART(~, header, 1)                                          \
        _Static_assert(LOOKBACK_DETAIL_TAG_OF(1) == (int)LOOKBACK_TYPE_TEXT ||              \
                           LOOKBACK_DETAIL_TAG_OF(1) == (int)LOOKBACK_TYPE_POINTER,         \
                       "Lookback: a traceparent is text or NULL");                          \
        lookback_v2_begin_trace(lookback_part_1.unit != 0 ? lookback_part_1.as.data : NULL, \
                                lookback_part_1.size, 0);                                   \
      }) LOOKBACK_DETAIL_NO_JUMP(n)

#endif

#endif

#endif
