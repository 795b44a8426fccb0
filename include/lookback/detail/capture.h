/* Turns a C value into what a record stores. */
#ifndef LOOKBACK_DETAIL_CAPTURE_H
#define LOOKBACK_DETAIL_CAPTURE_H

#include <lookback/detail/fast_path.h>

/* A wrapper's result is a pointer to an array of parts, of which only the first exists. The
 * array's length carries the code, and for an array field the element's code, to _Generic. */
#define LOOKBACK_DETAIL_WRAPPED(tag) struct lookback_v1_part(*)[tag]
#define LOOKBACK_DETAIL_WRAP(tag, part) \
  ((LOOKBACK_DETAIL_WRAPPED(tag))(void*)(struct lookback_v1_part[1]){part})
#define LOOKBACK_DETAIL_ARRAY_OF(code) (32 + (code))

#define LOOKBACK_DETAIL_CHAR_CODE ((char)-1 < 0 ? LOOKBACK_TYPE_I8 : LOOKBACK_TYPE_U8)

/* clang-format off */
#define LOOKBACK_DETAIL_NUMBERS(f)                                                                \
  f(_Bool, LOOKBACK_TYPE_BOOL, unsigned)           f(char, LOOKBACK_DETAIL_CHAR_CODE, signed)     \
  f(unsigned char, LOOKBACK_TYPE_U8, unsigned)     f(signed char, LOOKBACK_TYPE_I8, signed)       \
  f(unsigned short, LOOKBACK_TYPE_U16, unsigned)   f(short, LOOKBACK_TYPE_I16, signed)            \
  f(unsigned, LOOKBACK_TYPE_U32, unsigned)         f(int, LOOKBACK_TYPE_I32, signed)              \
  f(unsigned long, LOOKBACK_TYPE_U64, unsigned)    f(long, LOOKBACK_TYPE_I64, signed)             \
  f(unsigned long long, LOOKBACK_TYPE_U64, unsigned) f(long long, LOOKBACK_TYPE_I64, signed)      \
  f(float, LOOKBACK_TYPE_F32, float)               f(double, LOOKBACK_TYPE_F64, double)

#define LOOKBACK_DETAIL_CODE_CASE(type, code, reader) type: (code),
#define LOOKBACK_DETAIL_READER_CASE(type, code, reader) type: lookback_detail_from_##reader,
#define LOOKBACK_DETAIL_WRAPPED_CODE_CASE(tag) LOOKBACK_DETAIL_WRAPPED(tag): (tag),
#define LOOKBACK_DETAIL_WRAPPED_READER_CASE(tag) \
  LOOKBACK_DETAIL_WRAPPED(tag): lookback_detail_from_wrapper,

#define LOOKBACK_DETAIL_WRAPPERS(f)                                                            \
  f(LOOKBACK_TYPE_DURATION) f(LOOKBACK_TYPE_TEXT) f(LOOKBACK_TYPE_BYTES)                       \
  f(33) f(34) f(35) f(36) f(37) f(38) f(39) f(40) f(41) f(42) f(43)

/* What is left is a pointer, or a bit-field, which GCC gives a type of its own. */
#define LOOKBACK_DETAIL_IS_POINTER(value) (__builtin_classify_type(value) == 5)
#define LOOKBACK_DETAIL_IS_INTEGER(value) (__builtin_classify_type(value) == 1)

/* Anything but an integer of over 64 bits. The plus lets sizeof take a bit-field. */
#define LOOKBACK_DETAIL_IS_NARROW(value) \
  (sizeof(+__builtin_choose_expr(LOOKBACK_DETAIL_IS_INTEGER(value), (value), 0)) <= 8)

/* How far text may reach, or 0 for as far as its NUL. An array may be full, with no NUL. The type doesn't give the size of a
 * flexible or variable array, nor of one that stands in for it with 0 or 1 elements, so there the
 * compiler is asked what it knows of the object. Neither evaluates the value. */
#if defined(__clang__) ? __clang_major__ >= 9 : __GNUC__ >= 12
#define LOOKBACK_DETAIL_OBJECT_SIZE __builtin_dynamic_object_size
#else
#define LOOKBACK_DETAIL_OBJECT_SIZE __builtin_object_size
#endif
#define LOOKBACK_DETAIL_HAS_TYPE(text, type) __builtin_types_compatible_p(__typeof__(text), type)
#define LOOKBACK_DETAIL_ROOM(value, tag)                                                       \
  LOOKBACK_DETAIL_ROOM_OF(__builtin_choose_expr((tag) == LOOKBACK_TYPE_TEXT, (value), (char*)0))
#define LOOKBACK_DETAIL_ROOM_OF(text)                                                          \
  __builtin_choose_expr(LOOKBACK_DETAIL_HAS_TYPE(text, char[]),                                \
    lookback_detail_room(                                                                      \
      sizeof(__builtin_choose_expr(LOOKBACK_DETAIL_HAS_TYPE(text, char[0]), (char)0, text)),   \
      LOOKBACK_DETAIL_OBJECT_SIZE(text, 1)),                                                   \
    0)

#define LOOKBACK_DETAIL_TAG(value) _Generic((value),                                           \
  LOOKBACK_DETAIL_NUMBERS(LOOKBACK_DETAIL_CODE_CASE)                                           \
  LOOKBACK_DETAIL_WRAPPERS(LOOKBACK_DETAIL_WRAPPED_CODE_CASE)                                  \
  char*: LOOKBACK_TYPE_TEXT, const char*: LOOKBACK_TYPE_TEXT,                                  \
  default: LOOKBACK_DETAIL_IS_POINTER(value) ? LOOKBACK_TYPE_POINTER                           \
           : LOOKBACK_DETAIL_IS_INTEGER(value) && LOOKBACK_DETAIL_IS_NARROW(value)             \
           ? LOOKBACK_TYPE_I64 : 0)

/* A reader gets the value and its tag, or for text its room. A value of the wrong type has been
 * reported already, and is passed over. */
#define LOOKBACK_DETAIL_PART(value, tag) __extension__ _Generic((value),                       \
  LOOKBACK_DETAIL_NUMBERS(LOOKBACK_DETAIL_READER_CASE)                                         \
  LOOKBACK_DETAIL_WRAPPERS(LOOKBACK_DETAIL_WRAPPED_READER_CASE)                                \
  char*: lookback_detail_from_text, const char*: lookback_detail_from_text,                    \
  default: __builtin_choose_expr(LOOKBACK_DETAIL_IS_POINTER(value),                            \
                                 lookback_detail_from_pointer,                                 \
                                 lookback_detail_from_signed))(                                \
  __builtin_choose_expr((tag) != 0, (value), 0),                                               \
  __builtin_choose_expr((tag) == LOOKBACK_TYPE_TEXT, LOOKBACK_DETAIL_ROOM(value, tag), (tag)))

#define LOOKBACK_DETAIL_ELEMENT_CODE(data) \
  _Generic(*(data), LOOKBACK_DETAIL_NUMBERS(LOOKBACK_DETAIL_CODE_CASE) default: 0)
/* clang-format on */

/* One hexadecimal digit for each code, from the right. 0 is for a value whose size varies. */
#define LOOKBACK_DETAIL_NUMBER_SIZE(tag) \
  ((tag) < 16 ? (int)(0x0088848421842110 >> (tag) % 16 * 4 & 15) : 0)

#define LOOKBACK_DETAIL_TYPE(tag)                                                                  \
  {                                                                                                \
    (tag) > 32 ? LOOKBACK_TYPE_ARRAY : (tag), (tag) > 32 ? (tag) % 32 : 0, 0, 0, NULL, NULL, NULL, \
        NULL                                                                                       \
  }

static LOOKBACK_DETAIL_INLINE struct lookback_v1_part lookback_detail_from_unsigned(uint64_t value,
                                                                                    size_t code) {
  return lookback_detail_scalar(
      value, code == LOOKBACK_TYPE_BOOL ? 1U : 1U << ((code - LOOKBACK_TYPE_U8) % 4));
}

static LOOKBACK_DETAIL_INLINE struct lookback_v1_part lookback_detail_from_signed(int64_t value,
                                                                                  size_t code) {
  return lookback_detail_from_unsigned((uint64_t)value, code);
}

static LOOKBACK_DETAIL_INLINE struct lookback_v1_part lookback_detail_from_float(float value,
                                                                                 size_t code) {
  uint32_t bits;
  (void)code;
  __builtin_memcpy(&bits, &value, sizeof bits);
  return lookback_detail_scalar(bits, sizeof bits);
}

static LOOKBACK_DETAIL_INLINE struct lookback_v1_part lookback_detail_from_double(double value,
                                                                                  size_t code) {
  uint64_t bits;
  (void)code;
  __builtin_memcpy(&bits, &value, sizeof bits);
  return lookback_detail_scalar(bits, sizeof bits);
}

static LOOKBACK_DETAIL_INLINE struct lookback_v1_part lookback_detail_from_pointer(
    const volatile void* value, size_t code) {
  (void)code;
  return lookback_detail_scalar((uintptr_t)value, sizeof value);
}

static LOOKBACK_DETAIL_INLINE size_t lookback_detail_room(size_t of_type, size_t of_object) {
  return of_type > 1 ? of_type : of_object != SIZE_MAX ? of_object : 0;
}

static LOOKBACK_DETAIL_INLINE struct lookback_v1_part lookback_detail_from_text(const char* value,
                                                                                size_t room) {
  const char* end;
  if (room == 0) return lookback_detail_c_string(value);
  end = (const char*)__builtin_memchr(value, 0, room);
  return lookback_detail_run(value, end ? (size_t)(end - value) : room, 1);
}

static LOOKBACK_DETAIL_INLINE struct lookback_v1_part lookback_detail_from_wrapper(
    const void* value, size_t code) {
  (void)code;
  return *(const struct lookback_v1_part*)value;
}

#endif
