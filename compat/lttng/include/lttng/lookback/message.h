/* Records the formatted text of tracef and tracelog. Unlike a log site of Lookback's own, it is
 * formatted at once: readers of LTTng's traces expect the field `msg`. */
#ifndef LOOKBACK_LTTNG_MESSAGE_H
#define LOOKBACK_LTTNG_MESSAGE_H

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <lookback/detail/fast_path.h>
#include <lttng/lookback/levels.h>

#ifdef LOOKBACK_DISABLE

/* The arguments still count as used, but are never evaluated. */
#define LOOKBACK_LTTNG_MESSAGE(write, site, ...)                   \
  do {                                                             \
    if (0) write(site, __LINE__, __FILE__, __func__, __VA_ARGS__); \
  } while (0)

#else

#define LOOKBACK_LTTNG_MESSAGE(write, site, ...)                               \
  do {                                                                         \
    struct lookback_v1_site* const lookback_message_site = site;               \
    if (lookback_detail_is_on(lookback_message_site)) {                        \
      write(lookback_message_site, __LINE__, __FILE__, __func__, __VA_ARGS__); \
      __asm__ volatile(""); /* no tail call, for the `ip` context */           \
    }                                                                          \
  } while (0)

#endif

#define LOOKBACK_LTTNG_MESSAGE_TYPE(code)                                            \
  {                                                                                  \
    code, 0, 0, 0, LOOKBACK_DETAIL_NULL, LOOKBACK_DETAIL_NULL, LOOKBACK_DETAIL_NULL, \
        LOOKBACK_DETAIL_NULL                                                         \
  }

/* Those of tracelog. tracef has the last two. */
static const struct lookback_v1_type lookback_lttng_message_types[] __attribute__((unused)) = {
    LOOKBACK_LTTNG_MESSAGE_TYPE(LOOKBACK_TYPE_I32), LOOKBACK_LTTNG_MESSAGE_TYPE(LOOKBACK_TYPE_TEXT),
    LOOKBACK_LTTNG_MESSAGE_TYPE(LOOKBACK_TYPE_TEXT), LOOKBACK_LTTNG_MESSAGE_TYPE(LOOKBACK_TYPE_U32),
    LOOKBACK_LTTNG_MESSAGE_TYPE(LOOKBACK_TYPE_TEXT)};

static LOOKBACK_DETAIL_INLINE __attribute__((format(printf, 5, 0))) void lookback_lttng_format(
    struct lookback_v1_site* site, int line, const char* file, const char* function,
    const char* format, va_list arguments, va_list again) {
  const int error_number = errno;
  char small[1024];
  const int whole = vsnprintf(small, sizeof small, format, arguments);
  size_t size = whole > 0 ? LOOKBACK_DETAIL_CAST(size_t, whole) : 0;
  char* const large =
      size < sizeof small ? LOOKBACK_DETAIL_NULL : LOOKBACK_DETAIL_CAST(char*, malloc(size + 1));
  struct lookback_v1_part parts[5];
  parts[0] = lookback_detail_scalar(LOOKBACK_DETAIL_CAST(uint32_t, line), 4);
  parts[1] = lookback_detail_c_string(file);
  parts[2] = lookback_detail_c_string(function);
  parts[3] = lookback_detail_scalar(size, 4);
  errno = error_number; /* for %m */
  if (large) {
    vsnprintf(large, size + 1, format, again);
  } else if (size >= sizeof small) {
    size = sizeof small - 1;
  }
  parts[4] = lookback_detail_run(large ? large : small, size, 1);
#ifndef LOOKBACK_DISABLE
  lookback_v1_write(site, parts + 5 - site->count, site->count, __builtin_return_address(0));
#else
  (void)site, (void)parts;
#endif
  free(large);
  errno = error_number;
}

__attribute__((noinline, no_instrument_function, unused, format(printf, 5, 0))) static void
lookback_lttng_vprint(struct lookback_v1_site* site, int line, const char* file,
                      const char* function, const char* format, va_list arguments) {
  va_list again;
  va_copy(again, arguments);
  lookback_lttng_format(site, line, file, function, format, arguments, again);
  va_end(again);
}

__attribute__((noinline, no_instrument_function, unused, format(printf, 5, 6))) static void
lookback_lttng_print(struct lookback_v1_site* site, int line, const char* file,
                     const char* function, const char* format, ...) {
  va_list arguments;
  va_list again;
  va_start(arguments, format);
  va_start(again, format);
  lookback_lttng_format(site, line, file, function, format, arguments, again);
  va_end(again);
  va_end(arguments);
}

#endif
