/* Every macro of a provider, in the spelling of LTTng-UST 2.12 and earlier. */
#undef TRACEPOINT_PROVIDER
#define TRACEPOINT_PROVIDER classic
#undef TRACEPOINT_INCLUDE
#define TRACEPOINT_INCLUDE "./classic.h"

#if !defined(TESTS_LTTNG_CLASSIC_H) || defined(TRACEPOINT_HEADER_MULTI_READ)
#define TESTS_LTTNG_CLASSIC_H

#include <lttng/tracepoint.h>

/* clang-format off */
TRACEPOINT_ENUM(classic, state,
  TP_ENUM_VALUES(
    ctf_enum_value("idle", 0)
    ctf_enum_auto("next")
    ctf_enum_range("busy", 2, 9)
    ctf_enum_range("busy and warm", 8, 10)))

TRACEPOINT_EVENT(classic, fields,
  TP_ARGS(int, n, const char*, text, const int16_t*, numbers),
  TP_FIELDS(
    ctf_integer(int8_t, i8, -n)
    ctf_integer(uint8_t, u8, 255)
    ctf_integer(int16_t, i16, -300)
    ctf_integer(uint16_t, u16, 65535)
    ctf_integer(int, i32, INT32_MIN)
    ctf_integer(unsigned, u32, UINT32_MAX)
    ctf_integer(int64_t, i64, INT64_MIN)
    ctf_integer(uint64_t, u64, UINT64_MAX)
    ctf_integer(bool, truth, n)
    ctf_integer(char, letter, text[0])
    ctf_integer_hex(int, hex, -n)
    ctf_integer_hex(void*, pointer, (void*)0x1230)
    ctf_integer_network(uint16_t, port, 0x5000)
    ctf_integer_network(int64_t, wide, n)
    ctf_integer_network_hex(uint32_t, address, 0x0100007F)
    ctf_integer_nowrite(int, hidden, n * 10)
    ctf_float(float, single, 1.5F)
    ctf_float(double, real, n / 3.0)
    ctf_float_nowrite(double, hidden_real, 0.25)
    ctf_string(string, text)
    ctf_string(null, (const char*)NULL)
    ctf_string_nowrite(hidden_text, text)
    ctf_array(int16_t, a, numbers, 3)
    ctf_array_hex(int16_t, a_hex, numbers, 3)
    ctf_array_nowrite(int16_t, a_nowrite, numbers, 3)
    ctf_array_nowrite_hex(int16_t, a_nowrite_hex, numbers, 3)
    ctf_array_network(int16_t, a_network, numbers, 3)
    ctf_array_network_hex(int16_t, a_network_hex, numbers, 3)
    ctf_array_network_nowrite(int16_t, a_network_nowrite, numbers, 3)
    ctf_array_network_nowrite_hex(int16_t, a_network_nowrite_hex, numbers, 3)
    ctf_array_text(char, a_text, text, 3)
    ctf_array_text_nowrite(char, a_text_nowrite, text, 3)
    ctf_sequence(int16_t, s, numbers, size_t, (size_t)n)
    ctf_sequence_hex(int16_t, s_hex, numbers, size_t, (size_t)n)
    ctf_sequence_nowrite(int16_t, s_nowrite, numbers, size_t, (size_t)n)
    ctf_sequence_nowrite_hex(int16_t, s_nowrite_hex, numbers, size_t, (size_t)n)
    ctf_sequence_network(int16_t, s_network, numbers, size_t, (size_t)n)
    ctf_sequence_network_hex(int16_t, s_network_hex, numbers, size_t, (size_t)n)
    ctf_sequence_network_nowrite(int16_t, s_network_nowrite, numbers, size_t, (size_t)n)
    ctf_sequence_network_nowrite_hex(int16_t, s_network_nowrite_hex, numbers, size_t, (size_t)n)
    ctf_sequence_text(char, s_text, text, size_t, (size_t)n)
    ctf_sequence_text_nowrite(char, s_text_nowrite, text, size_t, (size_t)n)
    ctf_array_text(char, padded, "ab\0cd", 5)
    ctf_sequence(uint8_t, bytes, text, uint8_t, 2)
    ctf_enum(classic, state, int, state, n - 1)
    ctf_enum(classic, state, uint8_t, small_state, n * 4)
    ctf_enum_nowrite(classic, state, int, hidden_state, n)
    ctf_unused(n)))
TRACEPOINT_LOGLEVEL(classic, fields, TRACE_WARNING)

TRACEPOINT_EVENT(TRACEPOINT_PROVIDER, nothing, TP_ARGS(void), TP_FIELDS())

TRACEPOINT_EVENT_CLASS(classic, pair,
  TP_ARGS(int, key, bool, flag),
  TP_FIELDS(ctf_integer(int, key, key) ctf_integer(int, flag, flag)
    ctf_integer_nowrite(int, twice, key * 2) ctf_sequence_hex(int, keys, &key, unsigned, flag)))
TRACEPOINT_EVENT_INSTANCE(classic, pair, first, TP_ARGS(int, key, bool, flag))
TRACEPOINT_EVENT_INSTANCE(classic, pair, second, TP_ARGS(int, key, bool, flag))
TRACEPOINT_LOGLEVEL(classic, first, TRACE_CRIT)
TRACEPOINT_LOGLEVEL(classic, second, TRACE_NOTICE)
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
