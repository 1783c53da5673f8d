// Arithmetic on floats and conversions, each with its rounding and its flags.
#pragma once

#include <fenv.h>

#include <cmath>

#include "bits.h"

namespace index64::ptx {

enum class Rounding { rn = FE_TONEAREST, rz = FE_TOWARDZERO, rp = FE_UPWARD, rm = FE_DOWNWARD };
enum Flag { kFtz = 1, kSat = 2, kRelu = 4, kSatfinite = 8 };

// Returns a float that rounds to 16 bits as `value` does: an inexact result gets an odd last bit.
template <typename T>
INDEX64_INLINE float round_to_odd(T value) {
  const float nearest = static_cast<float>(value);
  if constexpr (std::is_same_v<T, float>) {
    return value;
  } else if constexpr (std::is_integral_v<T>) {
    return std::fabs(nearest) < 0x1p24f ? nearest : round_to_odd(static_cast<long double>(value));
  } else {
    const uint32_t bits = __builtin_bit_cast(uint32_t, nearest);
    if (nearest == value || value != value || (bits & 1)) return nearest;
    const bool too_far = value > 0 ? nearest > value : nearest < value;
    return __builtin_bit_cast(float, too_far ? bits - 1 : bits + 1);
  }
}

// Returns the neighbour of `nearest` that a directed rounding of `exact` gives.
template <typename T>
T redirected(T nearest, long double exact, Rounding rounding) {
  const long double rounded = number(nearest);
  if (rounding == Rounding::rz) rounding = exact < 0 ? Rounding::rp : Rounding::rm;
  if (!(rounding == Rounding::rp ? rounded < exact : rounded > exact)) return nearest;
  const auto bits = as<Bits<sizeof(T)>>(nearest);
  return as<T>(std::fabs(rounded) > std::fabs(exact) ? bits - 1 : bits + 1);
}

template <int Flags, typename T>
INDEX64_INLINE auto flushed(T operand) {
  const auto value = number(operand);
  if constexpr ((Flags & kFtz) != 0 && sizeof value == 4) {
    const float least = std::is_same_v<T, Half> ? 0x1p-14f : 0x1p-126f;
    if (value < least && value > -least) return decltype(value)(value * 0);
  }
  return value;
}

// Returns a result in its own type, after the flags.
template <typename To, Rounding Mode, int Flags, typename From>
INDEX64_INLINE To rounded(From value) {
  if constexpr ((Flags & kSat) != 0) value = value > 1 ? 1 : value > 0 ? value : 0;
  if constexpr ((Flags & kRelu) != 0) value = value < 0 ? 0 : value;
  if constexpr (std::is_same_v<To, Tf32>) {
    const uint32_t half = Mode == Rounding::rn ? 0x1000 : 0;
    return {(as<uint32_t>(static_cast<float>(value)) + half) & ~0x1fffu};
  } else if constexpr (std::is_floating_point_v<To>) {
    To result = static_cast<To>(value);
    if constexpr (Mode != Rounding::rn) result = redirected(result, value, Mode);
    return flushed<Flags>(result);
  } else {
    To result{To::Format::narrow(round_to_odd(value))};
    if constexpr (Mode != Rounding::rn) result = redirected(result, value, Mode);
    if constexpr ((Flags & kSatfinite) != 0 && sizeof(To) == 2) {
      if (std::isinf(number(result))) result.bits = (result.bits & 0x8000) | To::kLargest;
    }
    if constexpr ((Flags & kFtz) != 0) result.bits = To::Format::narrow(flushed<Flags>(result));
    return result;
  }
}

// The volatile copies keep the compiler from moving the arithmetic across fesetround.
template <Rounding Mode, typename Formula, typename T>
INDEX64_INLINE T computed(Formula formula, T a, T b, T c) {
  if constexpr (Mode == Rounding::rn) return formula(a, b, c);
  const volatile T operands[] = {a, b, c};
  fesetround(static_cast<int>(Mode));
  const volatile T result = formula(operands[0], operands[1], operands[2]);
  fesetround(FE_TONEAREST);
  return result;
}

// A float has enough bits that a 16-bit result rounds as if once, but for a fused one.
template <Rounding Mode, int Flags, bool IsFused, typename Formula, typename T>
INDEX64_INLINE T real(Formula formula, T first, T second, T third) {
  const auto one = [=](auto a, auto b, auto c) __attribute__((always_inline)) {
    using Part = decltype(a);
    using Wide = std::conditional_t<IsFused && sizeof a == 2, double, decltype(number(a))>;
    const Wide x = flushed<Flags>(a), y = flushed<Flags>(b), z = flushed<Flags>(c);
    return rounded<Part, Rounding::rn, Flags>(computed<Mode>(formula, x, y, z));
  };
  return each_half(one, first, second, third);
}

template <Rounding Mode, typename T>
INDEX64_INLINE T whole(T value) {
  if constexpr (Mode == Rounding::rn) return __builtin_elementwise_rint(value);
  if constexpr (Mode == Rounding::rz) return __builtin_elementwise_trunc(value);
  if constexpr (Mode == Rounding::rm) return __builtin_elementwise_floor(value);
  return __builtin_elementwise_ceil(value);
}

template <typename To, Rounding Mode, int Flags, bool IsWhole, typename From>
INDEX64_INLINE To convert(From from) {
  if constexpr (kIsPair<From>) {
    return {convert<typename To::Part, Mode, Flags, IsWhole>(from.low),
            convert<typename To::Part, Mode, Flags, IsWhole>(from.high)};
  } else if constexpr (std::is_integral_v<To> && std::is_integral_v<From>) {
    if constexpr ((Flags & kSat) != 0) return clamped<To>(from);
    return static_cast<To>(from);
  } else if constexpr (std::is_integral_v<From>) {
    return rounded<To, Mode, Flags>(from);
  } else {
    auto value = flushed<Flags>(from);
    if constexpr (IsWhole) value = whole<Mode>(value);
    if constexpr (!std::is_integral_v<To>) {
      return rounded<To, Mode, Flags>(value);
    } else if constexpr (sizeof(To) < 4) {
      return clamped<To>(static_cast<int>(value));
    } else {
      return static_cast<To>(value);  // instrument/gpu_arithmetic.py makes this saturate
    }
  }
}

// The first operand goes to the upper half.
template <typename To, Rounding Mode, int Flags, bool>
INDEX64_INLINE To convert(float high, float low) {
  return {rounded<typename To::Part, Mode, Flags>(low),
          rounded<typename To::Part, Mode, Flags>(high)};
}

// Returns what `set` does: 1.0 or all ones where the test holds, in each half if there are two.
template <typename To, typename Test, typename T>
INDEX64_INLINE To set_where(Test test, T a, T b) {
  if constexpr (kIsPair<T>) {
    using Part = std::conditional_t<kIsPair<To>, typename T::Part, uint16_t>;
    return as<To>(
        Pair<Part>{set_where<Part>(test, a.low, b.low), set_where<Part>(test, a.high, b.high)});
  } else if constexpr (std::is_integral_v<To>) {
    return test(number(a), number(b)) ? static_cast<To>(-1) : To{0};
  } else {
    return rounded<To, Rounding::rn, 0>(test(number(a), number(b)) ? 1.0f : 0.0f);
  }
}

}  // namespace index64::ptx
