/* The field macros that a provider's header uses, in both spellings. */
#ifndef LOOKBACK_LTTNG_FIELD_NAMES_H
#define LOOKBACK_LTTNG_FIELD_NAMES_H

#include <lttng/lookback/fields.h>
#include <lttng/lookback/levels.h>

/* NOLINTBEGIN(readability-identifier-naming) */

#define lttng_ust_field_integer(type, key, value) \
  LOOKBACK_LTTNG_INTEGER(type, key, value, 0, LOOKBACK_LTTNG_HOST)
#define lttng_ust_field_integer_hex(type, key, value) \
  LOOKBACK_LTTNG_INTEGER(type, key, value, LOOKBACK_DETAIL_HEX, LOOKBACK_LTTNG_HOST)
#define lttng_ust_field_integer_nowrite(type, key, value) \
  LOOKBACK_LTTNG_INTEGER(type, key, value, LOOKBACK_DETAIL_UNWRITTEN, LOOKBACK_LTTNG_HOST)
#define lttng_ust_field_integer_network(type, key, value) \
  LOOKBACK_LTTNG_INTEGER(type, key, value, 0, LOOKBACK_LTTNG_NETWORK)
#define lttng_ust_field_integer_network_hex(type, key, value) \
  LOOKBACK_LTTNG_INTEGER(type, key, value, LOOKBACK_DETAIL_HEX, LOOKBACK_LTTNG_NETWORK)
#define lttng_ust_field_enum(provider, name, type, key, value) \
  LOOKBACK_LTTNG_ENUM(LOOKBACK_LTTNG_NAME(labels, provider, name), type, key, value, 0)
#define lttng_ust_field_enum_nowrite(provider, name, type, key, value)               \
  LOOKBACK_LTTNG_ENUM(LOOKBACK_LTTNG_NAME(labels, provider, name), type, key, value, \
                      LOOKBACK_DETAIL_UNWRITTEN)
#define lttng_ust_field_float(type, key, value) LOOKBACK_LTTNG_REAL(type, key, value, 0)
#define lttng_ust_field_float_nowrite(type, key, value) \
  LOOKBACK_LTTNG_REAL(type, key, value, LOOKBACK_DETAIL_UNWRITTEN)
#define lttng_ust_field_string(key, value) LOOKBACK_LTTNG_STRING(key, value, 0)
#define lttng_ust_field_string_nowrite(key, value) \
  LOOKBACK_LTTNG_STRING(key, value, LOOKBACK_DETAIL_UNWRITTEN)

#define lttng_ust_field_array(type, key, data, count) \
  LOOKBACK_LTTNG_ARRAY(type, key, data, count, 0, LOOKBACK_LTTNG_HOST)
#define lttng_ust_field_array_hex(type, key, data, count) \
  LOOKBACK_LTTNG_ARRAY(type, key, data, count, LOOKBACK_DETAIL_HEX, LOOKBACK_LTTNG_HOST)
#define lttng_ust_field_array_nowrite(type, key, data, count) \
  LOOKBACK_LTTNG_ARRAY(type, key, data, count, LOOKBACK_DETAIL_UNWRITTEN, LOOKBACK_LTTNG_HOST)
#define lttng_ust_field_array_nowrite_hex(type, key, data, count) \
  LOOKBACK_LTTNG_ARRAY(type, key, data, count, LOOKBACK_DETAIL_UNWRITTEN, LOOKBACK_LTTNG_HOST)
#define lttng_ust_field_array_network(type, key, data, count) \
  LOOKBACK_LTTNG_ARRAY(type, key, data, count, 0, LOOKBACK_LTTNG_NETWORK)
#define lttng_ust_field_array_network_hex(type, key, data, count) \
  LOOKBACK_LTTNG_ARRAY(type, key, data, count, LOOKBACK_DETAIL_HEX, LOOKBACK_LTTNG_NETWORK)
#define lttng_ust_field_array_network_nowrite(type, key, data, count) \
  LOOKBACK_LTTNG_ARRAY(type, key, data, count, LOOKBACK_DETAIL_UNWRITTEN, LOOKBACK_LTTNG_NETWORK)
#define lttng_ust_field_array_network_nowrite_hex(type, key, data, count) \
  LOOKBACK_LTTNG_ARRAY(type, key, data, count, LOOKBACK_DETAIL_UNWRITTEN, LOOKBACK_LTTNG_NETWORK)
#define lttng_ust_field_array_text(type, key, data, count) \
  LOOKBACK_LTTNG_ARRAY_TEXT(key, data, count, 0)
#define lttng_ust_field_array_text_nowrite(type, key, data, count) \
  LOOKBACK_LTTNG_ARRAY_TEXT(key, data, count, LOOKBACK_DETAIL_UNWRITTEN)

#define lttng_ust_field_sequence(type, key, data, count_type, count) \
  LOOKBACK_LTTNG_SEQUENCE(type, key, data, count_type, count, 0, LOOKBACK_LTTNG_HOST)
#define lttng_ust_field_sequence_hex(type, key, data, count_type, count)           \
  LOOKBACK_LTTNG_SEQUENCE(type, key, data, count_type, count, LOOKBACK_DETAIL_HEX, \
                          LOOKBACK_LTTNG_HOST)
#define lttng_ust_field_sequence_nowrite(type, key, data, count_type, count)             \
  LOOKBACK_LTTNG_SEQUENCE(type, key, data, count_type, count, LOOKBACK_DETAIL_UNWRITTEN, \
                          LOOKBACK_LTTNG_HOST)
#define lttng_ust_field_sequence_nowrite_hex(type, key, data, count_type, count)         \
  LOOKBACK_LTTNG_SEQUENCE(type, key, data, count_type, count, LOOKBACK_DETAIL_UNWRITTEN, \
                          LOOKBACK_LTTNG_HOST)
#define lttng_ust_field_sequence_network(type, key, data, count_type, count) \
  LOOKBACK_LTTNG_SEQUENCE(type, key, data, count_type, count, 0, LOOKBACK_LTTNG_NETWORK)
#define lttng_ust_field_sequence_network_hex(type, key, data, count_type, count)   \
  LOOKBACK_LTTNG_SEQUENCE(type, key, data, count_type, count, LOOKBACK_DETAIL_HEX, \
                          LOOKBACK_LTTNG_NETWORK)
#define lttng_ust_field_sequence_network_nowrite(type, key, data, count_type, count)     \
  LOOKBACK_LTTNG_SEQUENCE(type, key, data, count_type, count, LOOKBACK_DETAIL_UNWRITTEN, \
                          LOOKBACK_LTTNG_NETWORK)
#define lttng_ust_field_sequence_network_nowrite_hex(type, key, data, count_type, count) \
  LOOKBACK_LTTNG_SEQUENCE(type, key, data, count_type, count, LOOKBACK_DETAIL_UNWRITTEN, \
                          LOOKBACK_LTTNG_NETWORK)
#define lttng_ust_field_sequence_text(type, key, data, count_type, count) \
  LOOKBACK_LTTNG_SEQUENCE_TEXT(key, data, count_type, count, 0)
#define lttng_ust_field_sequence_text_nowrite(type, key, data, count_type, count) \
  LOOKBACK_LTTNG_SEQUENCE_TEXT(key, data, count_type, count, LOOKBACK_DETAIL_UNWRITTEN)

/* As in LTTng's own CTF 1.8 traces, a blob is an array of bytes without its media type. */
#define lttng_ust_field_fixed_length_blob(key, data, size, media_type) \
  lttng_ust_field_array(uint8_t, key, data, size)
#define lttng_ust_field_fixed_length_blob_nowrite(key, data, size, media_type) \
  lttng_ust_field_array_nowrite(uint8_t, key, data, size)
#define lttng_ust_field_variable_length_blob(key, data, size_type, size, media_type) \
  lttng_ust_field_sequence(uint8_t, key, data, size_type, size)
#define lttng_ust_field_variable_length_blob_nowrite(key, data, size_type, size, media_type) \
  lttng_ust_field_sequence_nowrite(uint8_t, key, data, size_type, size)

#define lttng_ust_field_unused(value)
#define lttng_ust_field_unused_nowrite(value)

/* See LOOKBACK_DETAIL_RANGES. */
#define lttng_ust_field_enum_range(label, first, last) \
  {label, (int64_t)(first)}, {NULL, (int64_t)(last)},
#define lttng_ust_field_enum_value(label, value) lttng_ust_field_enum_range(label, value, value)
#define lttng_ust_field_enum_auto(label) {label, 0}, {"", 0},

#if LTTNG_UST_COMPAT_API(0)
#define ctf_integer lttng_ust_field_integer
#define ctf_integer_hex lttng_ust_field_integer_hex
#define ctf_integer_nowrite lttng_ust_field_integer_nowrite
#define ctf_integer_network lttng_ust_field_integer_network
#define ctf_integer_network_hex lttng_ust_field_integer_network_hex
#define ctf_enum lttng_ust_field_enum
#define ctf_enum_nowrite lttng_ust_field_enum_nowrite
#define ctf_float lttng_ust_field_float
#define ctf_float_nowrite lttng_ust_field_float_nowrite
#define ctf_string lttng_ust_field_string
#define ctf_string_nowrite lttng_ust_field_string_nowrite
#define ctf_array lttng_ust_field_array
#define ctf_array_hex lttng_ust_field_array_hex
#define ctf_array_nowrite lttng_ust_field_array_nowrite
#define ctf_array_nowrite_hex lttng_ust_field_array_nowrite_hex
#define ctf_array_network lttng_ust_field_array_network
#define ctf_array_network_hex lttng_ust_field_array_network_hex
#define ctf_array_network_nowrite lttng_ust_field_array_network_nowrite
#define ctf_array_network_nowrite_hex lttng_ust_field_array_network_nowrite_hex
#define ctf_array_text lttng_ust_field_array_text
#define ctf_array_text_nowrite lttng_ust_field_array_text_nowrite
#define ctf_sequence lttng_ust_field_sequence
#define ctf_sequence_hex lttng_ust_field_sequence_hex
#define ctf_sequence_nowrite lttng_ust_field_sequence_nowrite
#define ctf_sequence_nowrite_hex lttng_ust_field_sequence_nowrite_hex
#define ctf_sequence_network lttng_ust_field_sequence_network
#define ctf_sequence_network_hex lttng_ust_field_sequence_network_hex
#define ctf_sequence_network_nowrite lttng_ust_field_sequence_network_nowrite
#define ctf_sequence_network_nowrite_hex lttng_ust_field_sequence_network_nowrite_hex
#define ctf_sequence_text lttng_ust_field_sequence_text
#define ctf_sequence_text_nowrite lttng_ust_field_sequence_text_nowrite
#define ctf_unused lttng_ust_field_unused
#define ctf_unused_nowrite lttng_ust_field_unused_nowrite
#define ctf_enum_range lttng_ust_field_enum_range
#define ctf_enum_value lttng_ust_field_enum_value
#define ctf_enum_auto lttng_ust_field_enum_auto
#endif

/* NOLINTEND(readability-identifier-naming) */

#endif
