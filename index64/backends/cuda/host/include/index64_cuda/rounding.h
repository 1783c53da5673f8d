// Conversions and arithmetic with a named rounding, and casts of bits.
#pragma once

#include <fenv.h>

#include "qualifiers.h"

namespace index64::host {

enum class Rounding { rn = FE_TONEAREST, rz = FE_TOWARDZERO, ru = FE_UPWARD, rd = FE_DOWNWARD };

// Saturates, as a GPU does. NaN gives 0, or the top bit for a 64-bit source or result.
template <typename Integer, typename Real>
Integer to_integer(Real value, Rounding rounding) {
  using Unsigned = std::make_unsigned_t<Integer>;
  constexpr Unsigned kTopBit = Unsigned{1} << (8 * sizeof(Integer) - 1);
  constexpr auto kLeast = static_cast<Integer>(std::is_signed_v<Integer> ? kTopBit : 0);
  constexpr auto kMost = static_cast<Integer>(~kLeast);
  if (value != value)
    return sizeof(Integer) == 8 || sizeof(Real) == 8 ? static_cast<Integer>(kTopBit) : 0;
  if (rounding == Rounding::rn) value = rint(value);
  if (rounding == Rounding::ru) value = ceil(value);
  if (rounding == Rounding::rd) value = floor(value);
  if (value >= static_cast<Real>(kMost)) return kMost;
  return value <= static_cast<Real>(kLeast) ? kLeast : static_cast<Integer>(value);
}

// The volatile copies keep the compiler from moving the arithmetic across fesetround.
template <typename Result, typename T, typename Compute>
Result compute_rounded(Rounding rounding, T a, T b, T c, Compute compute) {
  if (rounding == Rounding::rn) return static_cast<Result>(compute(a, b, c));
  const volatile T operands[] = {a, b, c};
  fesetround(static_cast<int>(rounding));
  const volatile Result result =
      static_cast<Result>(compute(operands[0], operands[1], operands[2]));
  fesetround(FE_TONEAREST);
  return result;
}

}  // namespace index64::host

#define INDEX64_EACH_ROUNDING(X, ...) \
  X(rn, __VA_ARGS__) X(rz, __VA_ARGS__) X(ru, __VA_ARGS__) X(rd, __VA_ARGS__)

// Templates only so that the many that a file does not call cost it no compile time.
#define INDEX64_ROUNDED(mode, name, Result, T, result, ...)                      \
  template <typename R = Result>                                                 \
  R name##_##mode(__VA_ARGS__) {                                                 \
    return index64::host::compute_rounded<R, T>(                                 \
        index64::host::Rounding::mode, a, b, c,                                  \
        [](T x, [[maybe_unused]] T y, [[maybe_unused]] T z) { return result; }); \
  }
#define INDEX64_UNARY(name, Result, T, result) \
  INDEX64_EACH_ROUNDING(INDEX64_ROUNDED, name, Result, T, result, T a, T b = 0, T c = 0)
#define INDEX64_BINARY(name, T, result) \
  INDEX64_EACH_ROUNDING(INDEX64_ROUNDED, name, T, T, result, T a, T b, T c = 0)
#define INDEX64_TO_INTEGER(mode, name, Integer, Real)                          \
  template <typename R = Integer>                                              \
  R name##_##mode(Real value) {                                                \
    return index64::host::to_integer<R>(value, index64::host::Rounding::mode); \
  }

#define INDEX64_TO_AND_FROM(Real, Integer, integer)     \
  INDEX64_UNARY(__##integer##2##Real, Real, Integer, x) \
  INDEX64_EACH_ROUNDING(INDEX64_TO_INTEGER, __##Real##2##integer, Integer, Real)

#define INDEX64_ROUNDED_FAMILY(T, prefix, fma_name)                                   \
  INDEX64_BINARY(prefix##add, T, x + y)                                               \
  INDEX64_BINARY(prefix##sub, T, x - y)                                               \
  INDEX64_BINARY(prefix##mul, T, (x * y))                                             \
  INDEX64_BINARY(prefix##div, T, x / y)                                               \
  INDEX64_UNARY(prefix##rcp, T, T, 1 / x)                                             \
  INDEX64_UNARY(prefix##sqrt, T, T, sqrt(x))                                          \
  INDEX64_EACH_ROUNDING(INDEX64_ROUNDED, fma_name, T, T, fma(x, y, z), T a, T b, T c) \
  INDEX64_TO_AND_FROM(T, int, int)                                                    \
  INDEX64_TO_AND_FROM(T, unsigned, uint)                                              \
  INDEX64_TO_AND_FROM(T, long long, ll)                                               \
  INDEX64_TO_AND_FROM(T, unsigned long long, ull)

INDEX64_ROUNDED_FAMILY(float, __f, __fmaf)
INDEX64_ROUNDED_FAMILY(double, __d, __fma)
INDEX64_UNARY(__double2float, float, double, x)

#undef INDEX64_ROUNDED_FAMILY
#undef INDEX64_TO_AND_FROM
#undef INDEX64_TO_INTEGER
#undef INDEX64_BINARY
#undef INDEX64_UNARY
#undef INDEX64_ROUNDED

inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline int __double2hiint(double x) { return static_cast<int>(__double_as_longlong(x) >> 32); }
inline int __double2loint(double x) { return static_cast<int>(__double_as_longlong(x)); }
inline double __hiloint2double(int high, int low) {
  return __builtin_bit_cast(
      double, uint64_t{static_cast<unsigned>(high)} << 32 | static_cast<unsigned>(low));
}
