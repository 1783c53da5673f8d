// What __half and __nv_bfloat16 have in common, as macros: their functions must not be templates,
// because callers rely on implicit conversions.
#pragma once

#include "atomics.h"
#include "float16_formats.h"
#include "float_math.h"
#include "integer_math.h"

#define INDEX64_FLOAT16_MEMBERS(T, Format)                                            \
  unsigned short __x;                                                                 \
  T() = default;                                                                      \
  constexpr T(const T##_raw& raw) : __x(raw.x) {}                                     \
  T(float value) : __x(Format::narrow(value)) {}                                      \
  template <typename Number, std::enable_if_t<std::is_arithmetic_v<Number>, int> = 0> \
  T(Number value) : T(index64::host::round_to_odd(value)) {}                          \
  constexpr operator T##_raw() const { return {__x}; }                                \
  operator float() const { return Format::widen(__x); }

// A float holds twice the digits of either format, so rounding again gives the exact result's.
#define INDEX64_FLOAT16_ARITHMETIC(T, op)                                       \
  inline T operator op(const T& a, const T& b) { return float(a) op float(b); } \
  inline T& operator op## = (T & a, const T& b) { return a = a op b; }
#define INDEX64_FLOAT16_COMPARISON(T, op) \
  inline bool operator op(const T& a, const T& b) { return float(a) op float(b); }
#define INDEX64_FLOAT16_STEP(T, op, step)              \
  inline T& operator op(T& a) { return a += T(step); } \
  inline T operator op(T& a, int) {                    \
    const T old = a;                                   \
    op a;                                              \
    return old;                                        \
  }

#define INDEX64_FLOAT16_OPERATORS(T)           \
  INDEX64_FLOAT16_ARITHMETIC(T, +)             \
  INDEX64_FLOAT16_ARITHMETIC(T, -)             \
  INDEX64_FLOAT16_ARITHMETIC(T, *)             \
  INDEX64_FLOAT16_ARITHMETIC(T, /)             \
  INDEX64_FLOAT16_COMPARISON(T, ==)            \
  INDEX64_FLOAT16_COMPARISON(T, !=)            \
  INDEX64_FLOAT16_COMPARISON(T, <)             \
  INDEX64_FLOAT16_COMPARISON(T, <=)            \
  INDEX64_FLOAT16_COMPARISON(T, >)             \
  INDEX64_FLOAT16_COMPARISON(T, >=)            \
  INDEX64_FLOAT16_STEP(T, ++, 1.0f)            \
  INDEX64_FLOAT16_STEP(T, --, -1.0f)           \
  inline T operator+(const T& a) { return a; } \
  inline T operator-(const T& a) { return -float(a); }

// `name` is the type as the intrinsics spell it: half or bfloat16.
#define INDEX64_FLOAT16_FROM(mode, T, name, Source, source)                         \
  inline T __##source##2##name##_##mode(Source value) {                             \
    return index64::host::redirect(T(value), value, index64::host::Rounding::mode); \
  }
#define INDEX64_FLOAT16_TO_AND_FROM(mode, T, name, Integer, integer)                        \
  INDEX64_FLOAT16_FROM(mode, T, name, Integer, integer)                                     \
  inline Integer __##name##2##integer##_##mode(T value) {                                   \
    return index64::host::to_integer<Integer>(float(value), index64::host::Rounding::mode); \
  }

#define INDEX64_FLOAT16_CONVERSIONS(T, name)                                                    \
  inline float __##name##2float(T value) { return value; }                                      \
  inline T __float2##name(float value) { return value; }                                        \
  inline T __float2##name##_rn(float value) { return value; }                                   \
  inline T __double2##name(double value) { return value; }                                      \
  inline unsigned short __##name##_as_ushort(T value) { return value.__x; }                     \
  inline short __##name##_as_short(T value) { return static_cast<short>(value.__x); }           \
  inline T __ushort_as_##name(unsigned short bits) { return T##_raw{bits}; }                    \
  inline T __short_as_##name(short bits) { return T##_raw{static_cast<unsigned short>(bits)}; } \
  INDEX64_FLOAT16_FROM(rz, T, name, float, float)                                               \
  INDEX64_FLOAT16_FROM(ru, T, name, float, float)                                               \
  INDEX64_FLOAT16_FROM(rd, T, name, float, float)                                               \
  INDEX64_EACH_ROUNDING(INDEX64_FLOAT16_TO_AND_FROM, T, name, short, short)                     \
  INDEX64_EACH_ROUNDING(INDEX64_FLOAT16_TO_AND_FROM, T, name, unsigned short, ushort)           \
  INDEX64_EACH_ROUNDING(INDEX64_FLOAT16_TO_AND_FROM, T, name, int, int)                         \
  INDEX64_EACH_ROUNDING(INDEX64_FLOAT16_TO_AND_FROM, T, name, unsigned, uint)                   \
  INDEX64_EACH_ROUNDING(INDEX64_FLOAT16_TO_AND_FROM, T, name, long long, ll)                    \
  INDEX64_EACH_ROUNDING(INDEX64_FLOAT16_TO_AND_FROM, T, name, unsigned long long, ull)

// Each table gives a function's name and its result in terms of the floats `a` and `b`.
#define INDEX64_FLOAT16_MATH(X, T) \
  X(T, ceil, ceilf(a))             \
  X(T, floor, floorf(a))           \
  X(T, rint, rintf(a))             \
  X(T, trunc, truncf(a))           \
  X(T, rcp, 1 / a)                 \
  X(T, sqrt, sqrtf(a))             \
  X(T, rsqrt, rsqrtf(a))           \
  X(T, exp, expf(a))               \
  X(T, exp2, exp2f(a))             \
  X(T, exp10, exp10f(a))           \
  X(T, log, logf(a))               \
  X(T, log2, log2f(a))             \
  X(T, log10, log10f(a))           \
  X(T, sin, sinf(a))               \
  X(T, cos, cosf(a))

#define INDEX64_FLOAT16_BINARY(X, T)                    \
  X(T, add, , a + b)                                    \
  X(T, sub, , a - b)                                    \
  X(T, mul, , (a * b))                                  \
  X(T, add, _rn, a + b)                                 \
  X(T, sub, _rn, a - b)                                 \
  X(T, mul, _rn, (a * b))                               \
  X(T, add, _sat, __saturatef(a + b))                   \
  X(T, sub, _sat, __saturatef(a - b))                   \
  X(T, mul, _sat, __saturatef(a* b))                    \
  X(T, max, , ::max(a, b))                              \
  X(T, min, , ::min(a, b))                              \
  X(T, max, _nan, a != a || b != b ? NAN : ::max(a, b)) \
  X(T, min, _nan, a != a || b != b ? NAN : ::min(a, b))

#define INDEX64_FLOAT16_TESTS(X, T) \
  X(T, eq, a == b)                  \
  X(T, ne, a < b || b < a)          \
  X(T, lt, a < b)                   \
  X(T, le, a <= b)                  \
  X(T, gt, a > b)                   \
  X(T, ge, a >= b)                  \
  X(T, equ, !(a < b || b < a))      \
  X(T, neu, a != b)                 \
  X(T, ltu, !(a >= b))              \
  X(T, leu, !(a > b))               \
  X(T, gtu, !(a <= b))              \
  X(T, geu, !(a < b))

#define INDEX64_SCALAR_MATH(T, name, result) \
  inline T h##name(T operand) {              \
    const float a = operand;                 \
    return result;                           \
  }
#define INDEX64_SCALAR_BINARY(T, name, suffix, result) \
  inline T __h##name##suffix(T left, T right) {        \
    const float a = left, b = right;                   \
    return result;                                     \
  }
#define INDEX64_SCALAR_TEST(T, name, result) \
  inline bool __h##name(T left, T right) {   \
    const float a = left, b = right;         \
    return result;                           \
  }

#define INDEX64_FLOAT16_FUNCTIONS(T)                                                \
  INDEX64_FLOAT16_MATH(INDEX64_SCALAR_MATH, T)                                      \
  INDEX64_FLOAT16_BINARY(INDEX64_SCALAR_BINARY, T)                                  \
  INDEX64_FLOAT16_TESTS(INDEX64_SCALAR_TEST, T)                                     \
  INDEX64_SCALAR_BINARY(T, div, , a / b)                                            \
  INDEX64_ATOMIC(atomicAdd, T, float(old) + float(value))                           \
  inline T __hneg(T a) { return -float(a); }                                        \
  inline T __habs(T a) { return fabsf(a); }                                         \
  inline bool __hisnan(T a) { return __builtin_isnan(float(a)); }                   \
  inline int __hisinf(T a) { return __builtin_isinf_sign(float(a)); }               \
  inline T __hfma(T a, T b, T c) { return double{float(a)} * float(b) + float(c); } \
  inline T __hfma_sat(T a, T b, T c) { return __saturatef(__hfma(a, b, c)); }       \
  inline T __hfma_relu(T a, T b, T c) { return __hmax_nan(__hfma(a, b, c), T(0.0f)); }
