/* GCC lets a goto or a case label in C jump into the scope of a variable with a cleanup, which then
 * runs on garbage. It does refuse to jump into the scope of a variably modified type. So each such
 * declaration gets a second declarator, of a pointer to an array of variable length, which costs
 * nothing. Clang refuses by itself. */
#ifndef LOOKBACK_DETAIL_NO_JUMP_H
#define LOOKBACK_DETAIL_NO_JUMP_H

#ifdef __clang__
#define LOOKBACK_DETAIL_NO_JUMP(n)
#else
/* For -Wvla, which no pragma can switch off in the middle of a declaration. GCC reports it at the
 * latest name of a struct, so the length has one. */
#pragma GCC system_header
#define LOOKBACK_DETAIL_NO_JUMP(n)                                                       \
  , *(*lookback_needs_braces_to_jump_past_##n)[((void)sizeof(struct lookback_value), 1)] \
    __attribute__((unused))
#endif

#endif
