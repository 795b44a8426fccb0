/* Takes apart a tracepoint's arguments: `(type, name, type, name)`, `(void)` or `()`. */
#ifndef LOOKBACK_LTTNG_ARGUMENTS_H
#define LOOKBACK_LTTNG_ARGUMENTS_H

#define LOOKBACK_LTTNG_JOIN(a, b) LOOKBACK_LTTNG_JOIN_NOW(a, b)
#define LOOKBACK_LTTNG_JOIN_NOW(a, b) a##b
#define LOOKBACK_LTTNG_QUOTE(...) LOOKBACK_LTTNG_QUOTE_NOW(__VA_ARGS__)
#define LOOKBACK_LTTNG_QUOTE_NOW(...) #__VA_ARGS__
#define LOOKBACK_LTTNG_OPEN(...) __VA_ARGS__

/* The symbol of one `role` of an event, a class or an enumeration. */
#define LOOKBACK_LTTNG_NAME(role, provider, name) \
  LOOKBACK_LTTNG_NAME_NOW(_##role##_, provider, name)
#define LOOKBACK_LTTNG_NAME_NOW(role, provider, name) lookback_lttng_v1##role##provider##___##name

#define LOOKBACK_LTTNG_PICK(t1, n1, t2, n2, t3, n3, t4, n4, t5, n5, t6, n6, t7, n7, t8, n8, t9, \
                            n9, t10, n10, count, ...)                                           \
  count
#define LOOKBACK_LTTNG_PAIRS(...)                                                              \
  LOOKBACK_LTTNG_PICK(__VA_ARGS__, 10, odd, 9, odd, 8, odd, 7, odd, 6, odd, 5, odd, 4, odd, 3, \
                      odd, 2, odd, 1, 0, ~)
#define LOOKBACK_LTTNG_EACH(f, ...) \
  LOOKBACK_LTTNG_JOIN(LOOKBACK_LTTNG_EACH_, LOOKBACK_LTTNG_PAIRS(__VA_ARGS__))(f, __VA_ARGS__)

#define LOOKBACK_LTTNG_EACH_0(f, nothing)
#define LOOKBACK_LTTNG_EACH_1(f, type, name) f(type, name)
#define LOOKBACK_LTTNG_EACH_2(f, type, name, ...) \
  f(type, name) LOOKBACK_LTTNG_EACH_1(f, __VA_ARGS__)
#define LOOKBACK_LTTNG_EACH_3(f, type, name, ...) \
  f(type, name) LOOKBACK_LTTNG_EACH_2(f, __VA_ARGS__)
#define LOOKBACK_LTTNG_EACH_4(f, type, name, ...) \
  f(type, name) LOOKBACK_LTTNG_EACH_3(f, __VA_ARGS__)
#define LOOKBACK_LTTNG_EACH_5(f, type, name, ...) \
  f(type, name) LOOKBACK_LTTNG_EACH_4(f, __VA_ARGS__)
#define LOOKBACK_LTTNG_EACH_6(f, type, name, ...) \
  f(type, name) LOOKBACK_LTTNG_EACH_5(f, __VA_ARGS__)
#define LOOKBACK_LTTNG_EACH_7(f, type, name, ...) \
  f(type, name) LOOKBACK_LTTNG_EACH_6(f, __VA_ARGS__)
#define LOOKBACK_LTTNG_EACH_8(f, type, name, ...) \
  f(type, name) LOOKBACK_LTTNG_EACH_7(f, __VA_ARGS__)
#define LOOKBACK_LTTNG_EACH_9(f, type, name, ...) \
  f(type, name) LOOKBACK_LTTNG_EACH_8(f, __VA_ARGS__)
#define LOOKBACK_LTTNG_EACH_10(f, type, name, ...) \
  f(type, name) LOOKBACK_LTTNG_EACH_9(f, __VA_ARGS__)

/* Each item of these lists ends in a comma. */
#define LOOKBACK_LTTNG_PARAMETERS(arguments) \
  LOOKBACK_LTTNG_EACH(LOOKBACK_LTTNG_ONE_PARAMETER, LOOKBACK_LTTNG_OPEN arguments)
#define LOOKBACK_LTTNG_TYPES(arguments) \
  LOOKBACK_LTTNG_EACH(LOOKBACK_LTTNG_ONE_TYPE, LOOKBACK_LTTNG_OPEN arguments)
#define LOOKBACK_LTTNG_NAMES(arguments) \
  LOOKBACK_LTTNG_EACH(LOOKBACK_LTTNG_ONE_NAME, LOOKBACK_LTTNG_OPEN arguments)

/* Text such as ", int, char*", which may be read from its third character on. */
#define LOOKBACK_LTTNG_SIGNATURE(arguments) \
  LOOKBACK_LTTNG_EACH(LOOKBACK_LTTNG_ONE_SPELLING, LOOKBACK_LTTNG_OPEN arguments) "\0\0"

#define LOOKBACK_LTTNG_ONE_PARAMETER(type, name) type name __attribute__((unused)),
#define LOOKBACK_LTTNG_ONE_NAME(type, name) name,
#define LOOKBACK_LTTNG_ONE_TYPE(type, name) type,
#define LOOKBACK_LTTNG_ONE_SPELLING(type, name) ", " #type

#endif
