/* Turns a site's name into the members of its lookback_v1_site.
 *
 * The macros pass a site's text around as (apart, name, format and keys). A literal is joined with
 * the rest. A name such as __func__ is no literal and can't be, so it is kept apart. */
#ifndef LOOKBACK_DETAIL_NAMES_H
#define LOOKBACK_DETAIL_NAMES_H

#include <lookback/detail/each.h>

#define LOOKBACK_DETAIL_NAMED(name, rest) (LOOKBACK_DETAIL_IS_APART(name), name, rest)

/* A test that succeeds expands to two arguments, which moves the answer into second place. */
#define LOOKBACK_DETAIL_SECOND(...) LOOKBACK_DETAIL_SECOND_OF(__VA_ARGS__, ~)
#define LOOKBACK_DETAIL_SECOND_OF(first, second, ...) second
#define LOOKBACK_DETAIL_IN_PARENTHESES(...) ~, LOOKBACK_DETAIL_YES
#define LOOKBACK_DETAIL_YES(name) 1
#define LOOKBACK_DETAIL_IS_APART(name) \
  LOOKBACK_DETAIL_SECOND(LOOKBACK_DETAIL_IN_PARENTHESES name, LOOKBACK_DETAIL_IS_FUNCTION)(name)

/* Only C++ lets a suffix be pasted to a literal. */
#ifdef __cplusplus
#define LOOKBACK_DETAIL_IS_FUNCTION(name) LOOKBACK_DETAIL_SECOND(name##_LOOKBACK, 0)
/* NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier) */
#define __func___LOOKBACK ~, 1
#define __FUNCTION___LOOKBACK ~, 1
#define __PRETTY_FUNCTION___LOOKBACK ~, 1
/* NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier) */
#else
#define LOOKBACK_DETAIL_IS_FUNCTION(name) 0
#endif

#define LOOKBACK_DETAIL_TEXT_AND_FILE(apart, name, rest) \
  LOOKBACK_DETAIL_TEXT_AND_FILE_##apart(name, rest)
#define LOOKBACK_DETAIL_TEXT_AND_FILE_0(name, rest) "" name "\0" rest, __FILE__
#define LOOKBACK_DETAIL_TEXT_AND_FILE_1(name, rest) name, __FILE__ "\0" rest
#define LOOKBACK_DETAIL_LINE(apart, name, rest) LOOKBACK_DETAIL_LINE_##apart
#define LOOKBACK_DETAIL_LINE_0 __LINE__
#define LOOKBACK_DETAIL_LINE_1 (__LINE__ | LOOKBACK_DETAIL_NAMED_APART)

#endif
