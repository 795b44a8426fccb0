/* Preprocessor loops over a call site's arguments. The first argument is never part of the loop,
 * so that the list is never empty, which standard C and C++17 require. */
#ifndef LOOKBACK_DETAIL_EACH_H
#define LOOKBACK_DETAIL_EACH_H

#define LOOKBACK_DETAIL_JOIN(a, b) LOOKBACK_DETAIL_JOIN_NOW(a, b)
#define LOOKBACK_DETAIL_JOIN_NOW(a, b) a##b
#define LOOKBACK_DETAIL_FIRST(...) LOOKBACK_DETAIL_FIRST_OF(__VA_ARGS__, ~)
#define LOOKBACK_DETAIL_FIRST_OF(first, ...) first

/* f(key, value, n) for each pair after the first argument; n counts down to 1. */
#define LOOKBACK_DETAIL_PAIRS(f, ...) \
  LOOKBACK_DETAIL_JOIN(LOOKBACK_DETAIL_P, LOOKBACK_DETAIL_PAIR_COUNT(__VA_ARGS__))(f, __VA_ARGS__)

/* The same for single values, whose key is their own source text. */
#define LOOKBACK_DETAIL_SINGLES(f, ...) \
  LOOKBACK_DETAIL_JOIN(LOOKBACK_DETAIL_S, LOOKBACK_DETAIL_SINGLE_COUNT(__VA_ARGS__))(f, __VA_ARGS__)

/* The empty strings make anything but a literal an error. */
#define LOOKBACK_DETAIL_KEY(key, value, n) "" key "\0"
#define LOOKBACK_DETAIL_VALUE(key, value, n) , value

#define LOOKBACK_DETAIL_PICK(                                                                      \
    a0, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15, a16, a17, a18, a19, a20, \
    a21, a22, a23, a24, a25, a26, a27, a28, a29, a30, a31, a32, a33, a34, a35, a36, a37, a38, a39, \
    a40, a41, a42, a43, a44, a45, a46, a47, a48, a49, a50, a51, a52, a53, a54, a55, a56, a57, a58, \
    a59, a60, a61, a62, a63, a64, a65, a66, a67, a68, a69, a70, a71, n, ...)                       \
  n
#define LOOKBACK_DETAIL_PAIR_COUNT(...)                                                            \
  LOOKBACK_DETAIL_PICK(__VA_ARGS__, X, X, X, X, X, X, X, 32, X, 31, X, 30, X, 29, X, 28, X, 27, X, \
                       26, X, 25, X, 24, X, 23, X, 22, X, 21, X, 20, X, 19, X, 18, X, 17, X, 16,   \
                       X, 15, X, 14, X, 13, X, 12, X, 11, X, 10, X, 9, X, 8, X, 7, X, 6, X, 5, X,  \
                       4, X, 3, X, 2, X, 1, X, 0, ~)
#define LOOKBACK_DETAIL_SINGLE_COUNT(...)                                                          \
  LOOKBACK_DETAIL_PICK(__VA_ARGS__, X, X, X, X, X, X, X, X, X, X, X, X, X, X, X, X, X, X, X, X, X, \
                       X, X, X, X, X, X, X, X, X, X, X, X, X, X, X, X, X, X, 32, 31, 30, 29, 28,   \
                       27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9,  \
                       8, 7, 6, 5, 4, 3, 2, 1, 0, ~)

#define LOOKBACK_DETAIL_PX(f, ...) \
  _Pragma("GCC error \"Lookback: fields are up to 32 pairs of a key and a value\"")
#define LOOKBACK_DETAIL_SX(f, ...) _Pragma("GCC error \"Lookback: a log has up to 32 arguments\"")

#define LOOKBACK_DETAIL_P0(f, h)
#define LOOKBACK_DETAIL_P1(f, h, k, v) f(k, v, 1)
#define LOOKBACK_DETAIL_P2(f, h, k, v, ...) f(k, v, 2) LOOKBACK_DETAIL_P1(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P3(f, h, k, v, ...) f(k, v, 3) LOOKBACK_DETAIL_P2(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P4(f, h, k, v, ...) f(k, v, 4) LOOKBACK_DETAIL_P3(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P5(f, h, k, v, ...) f(k, v, 5) LOOKBACK_DETAIL_P4(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P6(f, h, k, v, ...) f(k, v, 6) LOOKBACK_DETAIL_P5(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P7(f, h, k, v, ...) f(k, v, 7) LOOKBACK_DETAIL_P6(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P8(f, h, k, v, ...) f(k, v, 8) LOOKBACK_DETAIL_P7(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P9(f, h, k, v, ...) f(k, v, 9) LOOKBACK_DETAIL_P8(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P10(f, h, k, v, ...) f(k, v, 10) LOOKBACK_DETAIL_P9(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P11(f, h, k, v, ...) f(k, v, 11) LOOKBACK_DETAIL_P10(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P12(f, h, k, v, ...) f(k, v, 12) LOOKBACK_DETAIL_P11(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P13(f, h, k, v, ...) f(k, v, 13) LOOKBACK_DETAIL_P12(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P14(f, h, k, v, ...) f(k, v, 14) LOOKBACK_DETAIL_P13(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P15(f, h, k, v, ...) f(k, v, 15) LOOKBACK_DETAIL_P14(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P16(f, h, k, v, ...) f(k, v, 16) LOOKBACK_DETAIL_P15(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P17(f, h, k, v, ...) f(k, v, 17) LOOKBACK_DETAIL_P16(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P18(f, h, k, v, ...) f(k, v, 18) LOOKBACK_DETAIL_P17(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P19(f, h, k, v, ...) f(k, v, 19) LOOKBACK_DETAIL_P18(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P20(f, h, k, v, ...) f(k, v, 20) LOOKBACK_DETAIL_P19(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P21(f, h, k, v, ...) f(k, v, 21) LOOKBACK_DETAIL_P20(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P22(f, h, k, v, ...) f(k, v, 22) LOOKBACK_DETAIL_P21(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P23(f, h, k, v, ...) f(k, v, 23) LOOKBACK_DETAIL_P22(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P24(f, h, k, v, ...) f(k, v, 24) LOOKBACK_DETAIL_P23(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P25(f, h, k, v, ...) f(k, v, 25) LOOKBACK_DETAIL_P24(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P26(f, h, k, v, ...) f(k, v, 26) LOOKBACK_DETAIL_P25(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P27(f, h, k, v, ...) f(k, v, 27) LOOKBACK_DETAIL_P26(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P28(f, h, k, v, ...) f(k, v, 28) LOOKBACK_DETAIL_P27(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P29(f, h, k, v, ...) f(k, v, 29) LOOKBACK_DETAIL_P28(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P30(f, h, k, v, ...) f(k, v, 30) LOOKBACK_DETAIL_P29(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P31(f, h, k, v, ...) f(k, v, 31) LOOKBACK_DETAIL_P30(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_P32(f, h, k, v, ...) f(k, v, 32) LOOKBACK_DETAIL_P31(f, h, __VA_ARGS__)

#define LOOKBACK_DETAIL_S0(f, h)
#define LOOKBACK_DETAIL_S1(f, h, v) f(#v, v, 1)
#define LOOKBACK_DETAIL_S2(f, h, v, ...) f(#v, v, 2) LOOKBACK_DETAIL_S1(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S3(f, h, v, ...) f(#v, v, 3) LOOKBACK_DETAIL_S2(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S4(f, h, v, ...) f(#v, v, 4) LOOKBACK_DETAIL_S3(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S5(f, h, v, ...) f(#v, v, 5) LOOKBACK_DETAIL_S4(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S6(f, h, v, ...) f(#v, v, 6) LOOKBACK_DETAIL_S5(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S7(f, h, v, ...) f(#v, v, 7) LOOKBACK_DETAIL_S6(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S8(f, h, v, ...) f(#v, v, 8) LOOKBACK_DETAIL_S7(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S9(f, h, v, ...) f(#v, v, 9) LOOKBACK_DETAIL_S8(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S10(f, h, v, ...) f(#v, v, 10) LOOKBACK_DETAIL_S9(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S11(f, h, v, ...) f(#v, v, 11) LOOKBACK_DETAIL_S10(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S12(f, h, v, ...) f(#v, v, 12) LOOKBACK_DETAIL_S11(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S13(f, h, v, ...) f(#v, v, 13) LOOKBACK_DETAIL_S12(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S14(f, h, v, ...) f(#v, v, 14) LOOKBACK_DETAIL_S13(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S15(f, h, v, ...) f(#v, v, 15) LOOKBACK_DETAIL_S14(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S16(f, h, v, ...) f(#v, v, 16) LOOKBACK_DETAIL_S15(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S17(f, h, v, ...) f(#v, v, 17) LOOKBACK_DETAIL_S16(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S18(f, h, v, ...) f(#v, v, 18) LOOKBACK_DETAIL_S17(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S19(f, h, v, ...) f(#v, v, 19) LOOKBACK_DETAIL_S18(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S20(f, h, v, ...) f(#v, v, 20) LOOKBACK_DETAIL_S19(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S21(f, h, v, ...) f(#v, v, 21) LOOKBACK_DETAIL_S20(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S22(f, h, v, ...) f(#v, v, 22) LOOKBACK_DETAIL_S21(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S23(f, h, v, ...) f(#v, v, 23) LOOKBACK_DETAIL_S22(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S24(f, h, v, ...) f(#v, v, 24) LOOKBACK_DETAIL_S23(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S25(f, h, v, ...) f(#v, v, 25) LOOKBACK_DETAIL_S24(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S26(f, h, v, ...) f(#v, v, 26) LOOKBACK_DETAIL_S25(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S27(f, h, v, ...) f(#v, v, 27) LOOKBACK_DETAIL_S26(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S28(f, h, v, ...) f(#v, v, 28) LOOKBACK_DETAIL_S27(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S29(f, h, v, ...) f(#v, v, 29) LOOKBACK_DETAIL_S28(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S30(f, h, v, ...) f(#v, v, 30) LOOKBACK_DETAIL_S29(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S31(f, h, v, ...) f(#v, v, 31) LOOKBACK_DETAIL_S30(f, h, __VA_ARGS__)
#define LOOKBACK_DETAIL_S32(f, h, v, ...) f(#v, v, 32) LOOKBACK_DETAIL_S31(f, h, __VA_ARGS__)

#endif
