// What __half2 and __nv_bfloat162 have in common. `P` is a pair of `T`.
#pragma once

#include "float16_scalars.h"
#include "vector_types.h"

#define INDEX64_PAIR_MEMBERS(T, P)                                          \
  T x, y;                                                                   \
  P() = default;                                                            \
  constexpr P(const T& low, const T& high) : x(low), y(high) {}             \
  constexpr P(const P##_raw& raw) : x(T##_raw{raw.x}), y(T##_raw{raw.y}) {} \
  constexpr operator P##_raw() const { return {x.__x, y.__x}; }

#define INDEX64_PAIR_CONVERSIONS(T, P, name)                                    \
  inline P make_##name##2(T low, T high) { return {low, high}; }                \
  inline P __halves2##name##2(T low, T high) { return {low, high}; }            \
  inline P __##name##2##name##2(T both) { return {both, both}; }                \
  inline P __float2##name##2_rn(float both) { return {both, both}; }            \
  inline P __floats2##name##2_rn(float low, float high) { return {low, high}; } \
  inline P __float22##name##2_rn(float2 pair) { return {pair.x, pair.y}; }      \
  inline float2 __##name##22float2(P pair) { return {pair.x, pair.y}; }         \
  inline float __low2float(P pair) { return pair.x; }                           \
  inline float __high2float(P pair) { return pair.y; }                          \
  inline T __low2##name(P pair) { return pair.x; }                              \
  inline T __high2##name(P pair) { return pair.y; }                             \
  inline P __low2##name##2(P pair) { return {pair.x, pair.x}; }                 \
  inline P __high2##name##2(P pair) { return {pair.y, pair.y}; }                \
  inline P __lows2##name##2(P a, P b) { return {a.x, b.x}; }                    \
  inline P __highs2##name##2(P a, P b) { return {a.y, b.y}; }                   \
  inline P __lowhigh2highlow(P pair) { return {pair.y, pair.x}; }

#define INDEX64_PAIR_MATH(P, name, result) \
  inline P h2##name(P a) { return {h##name(a.x), h##name(a.y)}; }
#define INDEX64_PAIR_BINARY(P, name, suffix, result)                   \
  inline P __h##name##2##suffix(P a, P b) {                            \
    return {__h##name##suffix(a.x, b.x), __h##name##suffix(a.y, b.y)}; \
  }
#define INDEX64_PAIR_TEST(P, name, result)                                                   \
  inline P __h##name##2(P a, P b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; }     \
  inline bool __hb##name##2(P a, P b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); } \
  inline unsigned __h##name##2_mask(P a, P b) {                                              \
    return (__h##name(a.x, b.x) ? 0xffffu : 0) | (__h##name(a.y, b.y) ? 0xffff0000u : 0);    \
  }
#define INDEX64_PAIR_FMA(P, suffix)                                        \
  inline P __hfma2##suffix(P a, P b, P c) {                                \
    return {__hfma##suffix(a.x, b.x, c.x), __hfma##suffix(a.y, b.y, c.y)}; \
  }

#define INDEX64_PAIR_FUNCTIONS(P)                                             \
  INDEX64_FLOAT16_MATH(INDEX64_PAIR_MATH, P)                                  \
  INDEX64_FLOAT16_BINARY(INDEX64_PAIR_BINARY, P)                              \
  INDEX64_FLOAT16_TESTS(INDEX64_PAIR_TEST, P)                                 \
  INDEX64_PAIR_FMA(P, )                                                       \
  INDEX64_PAIR_FMA(P, _sat)                                                   \
  INDEX64_PAIR_FMA(P, _relu)                                                  \
  INDEX64_ATOMIC(atomicAdd, P, __hadd2(old, value))                           \
  inline P __h2div(P a, P b) { return {__hdiv(a.x, b.x), __hdiv(a.y, b.y)}; } \
  inline P __hneg2(P a) { return {__hneg(a.x), __hneg(a.y)}; }                \
  inline P __habs2(P a) { return {__habs(a.x), __habs(a.y)}; }                \
  inline P __hisnan2(P a) { return {__hisnan(a.x), __hisnan(a.y)}; }

#define INDEX64_PAIR_ARITHMETIC(P, op, function)                          \
  inline P operator op(const P& a, const P& b) { return function(a, b); } \
  inline P& operator op## = (P & a, const P& b) { return a = function(a, b); }
#define INDEX64_PAIR_COMPARISON(P, op, function) \
  inline bool operator op(const P& a, const P& b) { return function(a, b); }

#define INDEX64_PAIR_OPERATORS(P)              \
  INDEX64_PAIR_ARITHMETIC(P, +, __hadd2)       \
  INDEX64_PAIR_ARITHMETIC(P, -, __hsub2)       \
  INDEX64_PAIR_ARITHMETIC(P, *, __hmul2)       \
  INDEX64_PAIR_ARITHMETIC(P, /, __h2div)       \
  INDEX64_PAIR_COMPARISON(P, ==, __hbeq2)      \
  INDEX64_PAIR_COMPARISON(P, !=, __hbneu2)     \
  INDEX64_PAIR_COMPARISON(P, <, __hblt2)       \
  INDEX64_PAIR_COMPARISON(P, <=, __hble2)      \
  INDEX64_PAIR_COMPARISON(P, >, __hbgt2)       \
  INDEX64_PAIR_COMPARISON(P, >=, __hbge2)      \
  inline P operator+(const P& a) { return a; } \
  inline P operator-(const P& a) { return __hneg2(a); }
