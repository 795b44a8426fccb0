/* Every macro of a provider, in the spelling of LTTng-UST 2.13. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER modern
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "./modern.h"

#if !defined(TESTS_LTTNG_MODERN_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define TESTS_LTTNG_MODERN_H

#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_ENUM(modern, state,
  LTTNG_UST_TP_ENUM_VALUES(
    lttng_ust_field_enum_value("idle", 0)
    lttng_ust_field_enum_auto("next")
    lttng_ust_field_enum_range("busy", 2, 9)
    lttng_ust_field_enum_range("busy and warm", 8, 10)))

LTTNG_UST_TRACEPOINT_EVENT(modern, fields,
  LTTNG_UST_TP_ARGS(int, n, const char*, text, const int16_t*, numbers),
  LTTNG_UST_TP_FIELDS(
    lttng_ust_field_integer(int8_t, i8, -n)
    lttng_ust_field_integer(uint8_t, u8, 255)
    lttng_ust_field_integer(int16_t, i16, -300)
    lttng_ust_field_integer(uint16_t, u16, 65535)
    lttng_ust_field_integer(int, i32, INT32_MIN)
    lttng_ust_field_integer(unsigned, u32, UINT32_MAX)
    lttng_ust_field_integer(int64_t, i64, INT64_MIN)
    lttng_ust_field_integer(uint64_t, u64, UINT64_MAX)
    lttng_ust_field_integer(bool, truth, n)
    lttng_ust_field_integer(char, letter, text[0])
    lttng_ust_field_integer_hex(int, hex, -n)
    lttng_ust_field_integer_hex(void*, pointer, (void*)0x1230)
    lttng_ust_field_integer_network(uint16_t, port, 0x5000)
    lttng_ust_field_integer_network(int64_t, wide, n)
    lttng_ust_field_integer_network_hex(uint32_t, address, 0x0100007F)
    lttng_ust_field_integer_nowrite(int, hidden, n * 10)
    lttng_ust_field_float(float, single, 1.5F)
    lttng_ust_field_float(double, real, n / 3.0)
    lttng_ust_field_float_nowrite(double, hidden_real, 0.25)
    lttng_ust_field_string(string, text)
    lttng_ust_field_string(null, (const char*)NULL)
    lttng_ust_field_string_nowrite(hidden_text, text)
    lttng_ust_field_array(int16_t, a, numbers, 3)
    lttng_ust_field_array_hex(int16_t, a_hex, numbers, 3)
    lttng_ust_field_array_nowrite(int16_t, a_nowrite, numbers, 3)
    lttng_ust_field_array_nowrite_hex(int16_t, a_nowrite_hex, numbers, 3)
    lttng_ust_field_array_network(int16_t, a_network, numbers, 3)
    lttng_ust_field_array_network_hex(int16_t, a_network_hex, numbers, 3)
    lttng_ust_field_array_network_nowrite(int16_t, a_network_nowrite, numbers, 3)
    lttng_ust_field_array_network_nowrite_hex(int16_t, a_network_nowrite_hex, numbers, 3)
    lttng_ust_field_array_text(char, a_text, text, 3)
    lttng_ust_field_array_text_nowrite(char, a_text_nowrite, text, 3)
    lttng_ust_field_sequence(int16_t, s, numbers, size_t, (size_t)n)
    lttng_ust_field_sequence_hex(int16_t, s_hex, numbers, size_t, (size_t)n)
    lttng_ust_field_sequence_nowrite(int16_t, s_nowrite, numbers, size_t, (size_t)n)
    lttng_ust_field_sequence_nowrite_hex(int16_t, s_nowrite_hex, numbers, size_t, (size_t)n)
    lttng_ust_field_sequence_network(int16_t, s_network, numbers, size_t, (size_t)n)
    lttng_ust_field_sequence_network_hex(int16_t, s_network_hex, numbers, size_t, (size_t)n)
    lttng_ust_field_sequence_network_nowrite(int16_t, s_network_nowrite, numbers, size_t, (size_t)n)
    lttng_ust_field_sequence_network_nowrite_hex(int16_t, s_network_nowrite_hex, numbers,
      size_t, (size_t)n)
    lttng_ust_field_sequence_text(char, s_text, text, size_t, (size_t)n)
    lttng_ust_field_sequence_text_nowrite(char, s_text_nowrite, text, size_t, (size_t)n)
    lttng_ust_field_array_text(char, padded, "ab\0cd", 5)
    lttng_ust_field_sequence(uint8_t, bytes, text, uint8_t, 2)
    lttng_ust_field_enum(modern, state, int, state, n - 1)
    lttng_ust_field_enum(modern, state, uint8_t, small_state, n * 4)
    lttng_ust_field_enum_nowrite(modern, state, int, hidden_state, n)
    lttng_ust_field_unused(n)))
LTTNG_UST_TRACEPOINT_LOGLEVEL(modern, fields, LTTNG_UST_TRACEPOINT_LOGLEVEL_WARNING)

LTTNG_UST_TRACEPOINT_EVENT(LTTNG_UST_TRACEPOINT_PROVIDER, nothing,
      LTTNG_UST_TP_ARGS(), LTTNG_UST_TP_FIELDS())

LTTNG_UST_TRACEPOINT_EVENT_CLASS(modern, pair,
  LTTNG_UST_TP_ARGS(int, key, bool, flag),
  LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int, key, key)
    lttng_ust_field_integer(int, flag, flag)
    lttng_ust_field_integer_nowrite(int, twice, key * 2)
    lttng_ust_field_sequence_hex(int, keys, &key, unsigned, flag)))
LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(modern, pair, modern, first,
      LTTNG_UST_TP_ARGS(int, key, bool, flag))
LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(modern, pair, modern, second,
      LTTNG_UST_TP_ARGS(int, key, bool, flag))
LTTNG_UST_TRACEPOINT_LOGLEVEL(modern, first, LTTNG_UST_TRACEPOINT_LOGLEVEL_CRIT)
LTTNG_UST_TRACEPOINT_LOGLEVEL(modern, second, LTTNG_UST_TRACEPOINT_LOGLEVEL_NOTICE)
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
