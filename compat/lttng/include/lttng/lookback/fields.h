/* Turns a class's fields into its types and its probe. Each field macro gives one tuple,
 *
 *   (shape, number, flags, value, types...)
 *
 * where the shape is PLAIN for one stored value, or COUNTED for a count and then the data. */
#ifndef LOOKBACK_LTTNG_FIELDS_H
#define LOOKBACK_LTTNG_FIELDS_H

#include <lttng/lookback/linking.h>

struct lookback_lttng_value {
  struct lookback_v1_part count; /* of no size unless the shape is COUNTED */
  struct lookback_v1_part data;
};

enum { LOOKBACK_LTTNG_HOST = 0, LOOKBACK_LTTNG_NETWORK = LOOKBACK_DETAIL_SWAPPED };

static LOOKBACK_DETAIL_INLINE struct lookback_lttng_value lookback_lttng_plain(
    struct lookback_v1_part data) {
  struct lookback_lttng_value value;
  value.count = lookback_detail_scalar(0, 0);
  value.data = data;
  return value;
}

static LOOKBACK_DETAIL_INLINE struct lookback_lttng_value lookback_lttng_integer(uint64_t bits,
                                                                                 uint32_t size,
                                                                                 uint32_t order) {
  if (order == LOOKBACK_LTTNG_NETWORK) bits = __builtin_bswap64(bits) >> (64 - 8 * size);
  return lookback_lttng_plain(lookback_detail_scalar(bits, size));
}

static LOOKBACK_DETAIL_INLINE struct lookback_lttng_value lookback_lttng_float(float value) {
  uint32_t bits;
  __builtin_memcpy(&bits, &value, sizeof bits);
  return lookback_lttng_plain(lookback_detail_scalar(bits, sizeof bits));
}

static LOOKBACK_DETAIL_INLINE struct lookback_lttng_value lookback_lttng_double(double value) {
  uint64_t bits;
  __builtin_memcpy(&bits, &value, sizeof bits);
  return lookback_lttng_plain(lookback_detail_scalar(bits, sizeof bits));
}

/* `count_size` is 0 for an array, whose count isn't stored. */
static LOOKBACK_DETAIL_INLINE struct lookback_lttng_value lookback_lttng_numbers(
    const void* data, uint64_t count, uint32_t count_size, uint32_t unit, uint32_t order) {
  struct lookback_lttng_value value;
  value.count = lookback_detail_scalar(count, count_size);
  value.data = lookback_detail_range(data, count, unit);
  value.data.unit |= order;
  return value;
}

/* The text ends at its first NUL, if it has one. */
static LOOKBACK_DETAIL_INLINE struct lookback_lttng_value lookback_lttng_text(const void* data,
                                                                              uint64_t count,
                                                                              uint32_t count_size) {
  const void* const end = data ? __builtin_memchr(data, 0, count) : data;
  struct lookback_lttng_value value;
  value.count = lookback_detail_scalar(count, count_size);
  value.data = lookback_detail_range(data, end ? (uintptr_t)end - (uintptr_t)data : count, 1);
  return value;
}

static LOOKBACK_DETAIL_INLINE void lookback_lttng_measure(size_t* fixed, size_t* varying,
                                                          struct lookback_lttng_value value) {
  const size_t too_long_for_inline = 1U << 30;
  *fixed += value.count.size + lookback_detail_fixed(value.data);
  *varying += value.data.unit > LOOKBACK_DETAIL_SWAPPED ? too_long_for_inline
                                                        : lookback_detail_varying(value.data);
}

/* clang-format off */

/* The type may be a pointer, which can't be compared in a constant. */
#define LOOKBACK_LTTNG_IS_SIGNED(type)                                                             \
  (__builtin_classify_type((type)0) != 5 && (type)-1 < (type)1)
#define LOOKBACK_LTTNG_UNSIGNED_CODE(type)                                                         \
  (sizeof(type) == 1 ? LOOKBACK_TYPE_U8 : sizeof(type) == 2 ? LOOKBACK_TYPE_U16 :                  \
   sizeof(type) == 4 ? LOOKBACK_TYPE_U32 : LOOKBACK_TYPE_U64)
#define LOOKBACK_LTTNG_SIZE(type) (sizeof(type) < 8 ? sizeof(type) : 8)
#define LOOKBACK_LTTNG_CODE(type)                                                                  \
  (uint8_t)(LOOKBACK_LTTNG_UNSIGNED_CODE(type) +                                                   \
            (LOOKBACK_LTTNG_IS_SIGNED(type) ? LOOKBACK_TYPE_I8 - LOOKBACK_TYPE_U8 : 0))

#define LOOKBACK_LTTNG_TYPE(key, code, element, flags, count, labels)                              \
  {code, element, (flags) | LOOKBACK_DETAIL_KEYED, (uint32_t)(count), key, NULL, NULL, labels}
#define LOOKBACK_LTTNG_SIMPLE_TYPE(key, code, flags)                                               \
  LOOKBACK_LTTNG_TYPE(key, code, 0, flags, 0, NULL)
#define LOOKBACK_LTTNG_COUNT_TYPE(key, type, flags)                                                \
  LOOKBACK_LTTNG_SIMPLE_TYPE("_" key "_length", LOOKBACK_LTTNG_UNSIGNED_CODE(type),                \
                             (flags) & LOOKBACK_DETAIL_UNWRITTEN)

#define LOOKBACK_LTTNG_INTEGER(type, key, value, flags, order)                                     \
  (LOOKBACK_LTTNG_PLAIN, __COUNTER__, flags,                                                       \
   lookback_lttng_integer((uint64_t)(type)(value), LOOKBACK_LTTNG_SIZE(type), order),              \
   LOOKBACK_LTTNG_SIMPLE_TYPE(#key, LOOKBACK_LTTNG_CODE(type), flags))

/* The labels end in an odd entry, since C has no empty array. */
#define LOOKBACK_LTTNG_ENUM(labels, type, key, value, flags)                                       \
  (LOOKBACK_LTTNG_PLAIN, __COUNTER__, flags,                                                       \
   lookback_lttng_integer((uint64_t)(type)(value), LOOKBACK_LTTNG_SIZE(type),                      \
                          LOOKBACK_LTTNG_HOST),                                                    \
   LOOKBACK_LTTNG_TYPE(#key, LOOKBACK_LTTNG_CODE(type), 0, (flags) | LOOKBACK_DETAIL_RANGES,       \
                       sizeof labels / sizeof *labels - 1, labels))

#define LOOKBACK_LTTNG_REAL(type, key, value, flags)                                               \
  (LOOKBACK_LTTNG_PLAIN, __COUNTER__, flags,                                                       \
   (sizeof(type) == 4 ? lookback_lttng_float((float)(value))                                       \
                      : lookback_lttng_double((double)(value))),                                   \
   LOOKBACK_LTTNG_SIMPLE_TYPE(#key, sizeof(type) == 4 ? LOOKBACK_TYPE_F32 : LOOKBACK_TYPE_F64,     \
                              flags))

#define LOOKBACK_LTTNG_STRING(key, value, flags)                                                   \
  (LOOKBACK_LTTNG_PLAIN, __COUNTER__, flags,                                                       \
   lookback_lttng_plain(lookback_detail_c_string((const char*)(value))),                           \
   LOOKBACK_LTTNG_SIMPLE_TYPE(#key, LOOKBACK_TYPE_TEXT, flags))

#define LOOKBACK_LTTNG_ARRAY(type, key, data, count, flags, order)                                 \
  (LOOKBACK_LTTNG_PLAIN, __COUNTER__, flags,                                                       \
   lookback_lttng_numbers((const void*)(data), (uint64_t)(count), 0,                               \
                          LOOKBACK_LTTNG_SIZE(type), order),                                       \
   LOOKBACK_LTTNG_TYPE(#key, LOOKBACK_TYPE_ARRAY, LOOKBACK_LTTNG_CODE(type),                       \
                       (flags) | LOOKBACK_DETAIL_FIXED, count, NULL))

#define LOOKBACK_LTTNG_ARRAY_TEXT(key, data, count, flags)                                         \
  (LOOKBACK_LTTNG_PLAIN, __COUNTER__, flags,                                                       \
   lookback_lttng_text((const void*)(data), (uint64_t)(count), 0),                                 \
   LOOKBACK_LTTNG_SIMPLE_TYPE(#key, LOOKBACK_TYPE_TEXT, flags))

#define LOOKBACK_LTTNG_SEQUENCE(type, key, data, count_type, count, flags, order)                  \
  (LOOKBACK_LTTNG_COUNTED, __COUNTER__, flags,                                                     \
   lookback_lttng_numbers((const void*)(data), (uint64_t)(count_type)(count),                      \
                          sizeof(count_type), LOOKBACK_LTTNG_SIZE(type), order),                   \
   LOOKBACK_LTTNG_COUNT_TYPE(#key, count_type, flags),                                             \
   LOOKBACK_LTTNG_TYPE(#key, LOOKBACK_TYPE_ARRAY, LOOKBACK_LTTNG_CODE(type),                       \
                       (flags) | LOOKBACK_DETAIL_COUNTED, 0, NULL))

#define LOOKBACK_LTTNG_SEQUENCE_TEXT(key, data, count_type, count, flags)                          \
  (LOOKBACK_LTTNG_COUNTED, __COUNTER__, flags,                                                     \
   lookback_lttng_text((const void*)(data), (uint64_t)(count_type)(count), sizeof(count_type)),    \
   LOOKBACK_LTTNG_COUNT_TYPE(#key, count_type, flags),                                             \
   LOOKBACK_LTTNG_SIMPLE_TYPE(#key, LOOKBACK_TYPE_TEXT, flags))

#define LOOKBACK_LTTNG_PLAIN(value) value.data,
#define LOOKBACK_LTTNG_COUNTED(value) value.count, value.data,

/* Applies a step to each tuple. A step's _A and _B take one tuple each and name the other; the name
 * that is left over gets _END, and vanishes. */
#define LOOKBACK_LTTNG_FOR_FIELDS(step, fields) LOOKBACK_LTTNG_FINISH(step##_A fields)
#define LOOKBACK_LTTNG_FINISH(...) LOOKBACK_LTTNG_FINISH_NOW(__VA_ARGS__)
#define LOOKBACK_LTTNG_FINISH_NOW(...) __VA_ARGS__##_END

#define LOOKBACK_LTTNG_DESCRIBE(shape, n, flags, value, ...) __VA_ARGS__,
#define LOOKBACK_LTTNG_EVALUATE(shape, n, flags, value, ...) value,
#define LOOKBACK_LTTNG_RECEIVE(shape, n, ...) const struct lookback_lttng_value lookback_value_##n,
#define LOOKBACK_LTTNG_LIST(shape, n, ...) shape(lookback_value_##n)
#define LOOKBACK_LTTNG_MEASURE(shape, n, flags, ...)                                               \
  if ((flags) & LOOKBACK_DETAIL_UNWRITTEN) {                                                       \
    lookback_writes_all = 0;                                                                       \
  } else {                                                                                         \
    lookback_lttng_measure(&lookback_fixed, &lookback_varying, lookback_value_##n);                \
  }
#define LOOKBACK_LTTNG_STORE(shape, n, flags, ...)                                                 \
  if (!((flags) & LOOKBACK_DETAIL_UNWRITTEN)) {                                                    \
    lookback_record.out = lookback_detail_store(                                                   \
        lookback_detail_store(lookback_record.out, lookback_value_##n.count),                      \
        lookback_value_##n.data);                                                                  \
  }

#define LOOKBACK_LTTNG_DESCRIBE_A(...)                                                             \
  LOOKBACK_LTTNG_DESCRIBE(__VA_ARGS__) LOOKBACK_LTTNG_DESCRIBE_B
#define LOOKBACK_LTTNG_DESCRIBE_B(...)                                                             \
  LOOKBACK_LTTNG_DESCRIBE(__VA_ARGS__) LOOKBACK_LTTNG_DESCRIBE_A
#define LOOKBACK_LTTNG_DESCRIBE_A_END
#define LOOKBACK_LTTNG_DESCRIBE_B_END
#define LOOKBACK_LTTNG_EVALUATE_A(...)                                                             \
  LOOKBACK_LTTNG_EVALUATE(__VA_ARGS__) LOOKBACK_LTTNG_EVALUATE_B
#define LOOKBACK_LTTNG_EVALUATE_B(...)                                                             \
  LOOKBACK_LTTNG_EVALUATE(__VA_ARGS__) LOOKBACK_LTTNG_EVALUATE_A
#define LOOKBACK_LTTNG_EVALUATE_A_END
#define LOOKBACK_LTTNG_EVALUATE_B_END
#define LOOKBACK_LTTNG_RECEIVE_A(...) LOOKBACK_LTTNG_RECEIVE(__VA_ARGS__) LOOKBACK_LTTNG_RECEIVE_B
#define LOOKBACK_LTTNG_RECEIVE_B(...) LOOKBACK_LTTNG_RECEIVE(__VA_ARGS__) LOOKBACK_LTTNG_RECEIVE_A
#define LOOKBACK_LTTNG_RECEIVE_A_END
#define LOOKBACK_LTTNG_RECEIVE_B_END
#define LOOKBACK_LTTNG_LIST_A(...) LOOKBACK_LTTNG_LIST(__VA_ARGS__) LOOKBACK_LTTNG_LIST_B
#define LOOKBACK_LTTNG_LIST_B(...) LOOKBACK_LTTNG_LIST(__VA_ARGS__) LOOKBACK_LTTNG_LIST_A
#define LOOKBACK_LTTNG_LIST_A_END
#define LOOKBACK_LTTNG_LIST_B_END
#define LOOKBACK_LTTNG_MEASURE_A(...) LOOKBACK_LTTNG_MEASURE(__VA_ARGS__) LOOKBACK_LTTNG_MEASURE_B
#define LOOKBACK_LTTNG_MEASURE_B(...) LOOKBACK_LTTNG_MEASURE(__VA_ARGS__) LOOKBACK_LTTNG_MEASURE_A
#define LOOKBACK_LTTNG_MEASURE_A_END
#define LOOKBACK_LTTNG_MEASURE_B_END
#define LOOKBACK_LTTNG_STORE_A(...) LOOKBACK_LTTNG_STORE(__VA_ARGS__) LOOKBACK_LTTNG_STORE_B
#define LOOKBACK_LTTNG_STORE_B(...) LOOKBACK_LTTNG_STORE(__VA_ARGS__) LOOKBACK_LTTNG_STORE_A
#define LOOKBACK_LTTNG_STORE_A_END
#define LOOKBACK_LTTNG_STORE_B_END

/* The values are all evaluated in one call, so that what they point to may be a C++ temporary. */
#define LOOKBACK_LTTNG_CREATE_CLASS(provider, name, arguments, fields)                             \
  static const struct lookback_v1_type LOOKBACK_LTTNG_NAME(types, provider, name)[] = {            \
      LOOKBACK_LTTNG_FOR_FIELDS(LOOKBACK_LTTNG_DESCRIBE, fields)                                   \
      LOOKBACK_LTTNG_SIMPLE_TYPE(NULL, 0, 0)};                                                     \
  enum {                                                                                           \
    LOOKBACK_LTTNG_NAME(count, provider, name) =                                                   \
        sizeof LOOKBACK_LTTNG_NAME(types, provider, name) / sizeof(struct lookback_v1_type) - 1    \
  };                                                                                               \
  LOOKBACK_LTTNG_ASSERT(+LOOKBACK_LTTNG_NAME(count, provider, name) <= +LOOKBACK_DETAIL_MAX_PARTS, \
                        "Lookback: an event has at most 128 fields");                              \
  static LOOKBACK_DETAIL_INLINE void LOOKBACK_LTTNG_NAME(write, provider, name)(                   \
      LOOKBACK_LTTNG_FOR_FIELDS(LOOKBACK_LTTNG_RECEIVE, fields)                                    \
      struct lookback_v1_site* lookback_site) {                                                    \
    size_t lookback_fixed = 0, lookback_varying = 0;                                               \
    int lookback_writes_all = 1;                                                                   \
    struct lookback_detail_record lookback_record;                                                 \
    LOOKBACK_LTTNG_FOR_FIELDS(LOOKBACK_LTTNG_MEASURE, fields)                                      \
    if (LOOKBACK_DETAIL_RARELY(!lookback_detail_open(&lookback_record, lookback_site,              \
                                                     lookback_fixed, lookback_varying))) {         \
      const struct lookback_v1_part lookback_parts[] = {                                           \
          LOOKBACK_LTTNG_FOR_FIELDS(LOOKBACK_LTTNG_LIST, fields) lookback_detail_scalar(0, 0)};    \
      if (lookback_writes_all) {                                                                   \
        lookback_v1_write(lookback_site, lookback_parts,                                           \
                          LOOKBACK_LTTNG_NAME(count, provider, name),                              \
                          __builtin_return_address(0));                                            \
      } else {                                                                                     \
        lookback_v1_write_some(lookback_site, lookback_parts, __builtin_return_address(0));        \
      }                                                                                            \
      return;                                                                                      \
    }                                                                                              \
    LOOKBACK_LTTNG_FOR_FIELDS(LOOKBACK_LTTNG_STORE, fields)                                        \
    lookback_detail_close(&lookback_record);                                                       \
  }                                                                                                \
  __attribute__((noinline, no_instrument_function))                                                \
  static void LOOKBACK_LTTNG_NAME(probe, provider, name)(                                          \
      LOOKBACK_LTTNG_PARAMETERS(arguments) struct lookback_v1_site* lookback_site) {               \
    LOOKBACK_LTTNG_NAME(write, provider, name)(                                                    \
        LOOKBACK_LTTNG_FOR_FIELDS(LOOKBACK_LTTNG_EVALUATE, fields) lookback_site);                 \
  }                                                                                                \
  LOOKBACK_LTTNG_EXTERN const struct lookback_lttng_v1_class                                       \
      LOOKBACK_LTTNG_NAME(class, provider, name);                                                  \
  const struct lookback_lttng_v1_class LOOKBACK_LTTNG_NAME(class, provider, name) = {              \
      (void (*)(void))LOOKBACK_LTTNG_NAME(probe, provider, name),                                  \
      LOOKBACK_LTTNG_NAME(types, provider, name), LOOKBACK_LTTNG_NAME(count, provider, name)};

/* clang-format on */

#ifdef __cplusplus
#define LOOKBACK_LTTNG_ASSERT static_assert
#else
#define LOOKBACK_LTTNG_ASSERT _Static_assert
#endif

#endif
