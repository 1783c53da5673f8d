// The bits of half and bfloat16. Every conversion rounds once.
#pragma once

#include "rounding.h"

namespace index64::host {

constexpr unsigned short kNan16 = 0x7fff;  // the NaN that a GPU gives, in both formats

struct HalfFormat {
#if defined(__F16C__) && defined(__clang__)
  static float widen(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }

  static unsigned short narrow(float value) {
    if (__builtin_expect(value != value, 0)) return kNan16;
    return __builtin_bit_cast(unsigned short, static_cast<_Float16>(value));
  }
#elif defined(__F16C__)
  using Shorts = short __attribute__((vector_size(16)));
  using Floats = float __attribute__((vector_size(16)));

  static float widen(unsigned short bits) {
    return __builtin_ia32_vcvtph2ps(Shorts{static_cast<short>(bits)})[0];
  }

  static unsigned short narrow(float value) {
    if (__builtin_expect(value != value, 0)) return kNan16;
    return static_cast<unsigned short>(__builtin_ia32_vcvtps2ph(Floats{value}, 0)[0]);
  }
#else
  static float widen(unsigned short bits) {
    const uint32_t sign = (bits & 0x8000u) << 16;
    const uint32_t magnitude = bits & 0x7fffu;
    uint32_t wide = (magnitude << 13) + ((127u - 15u) << 23);
    if (magnitude >= 0x7c00u) wide |= 0x7f800000u;
    if (magnitude < 0x0400u) {
      wide = __builtin_bit_cast(uint32_t, static_cast<float>(magnitude) * 0x1p-24f);
    }
    return __builtin_bit_cast(float, sign | wide);
  }

  static unsigned short narrow(float value) {
    const uint32_t sign = __builtin_bit_cast(uint32_t, value) >> 16 & 0x8000u;
    const uint32_t magnitude = __builtin_bit_cast(uint32_t, value) & 0x7fffffffu;
    if (magnitude > 0x7f800000u) return kNan16;
    uint32_t bits = 0x7c00u;
    if (magnitude < 0x38800000u) {
      // Beside 0.5, a float's last place is that of a subnormal half, so the sum does the rounding.
      bits = __builtin_bit_cast(uint32_t, __builtin_fabsf(value) + 0.5f) - 0x3f000000u;
    } else if (magnitude < 0x47800000u) {
      bits = (magnitude - ((127u - 15u) << 23) + 0xfffu + (magnitude >> 13 & 1)) >> 13;
    }
    return static_cast<unsigned short>(sign | bits);
  }
#endif
};

struct BfloatFormat {
  static float widen(unsigned short bits) {
    return __builtin_bit_cast(float, uint32_t{bits} << 16);
  }

  static unsigned short narrow(float value) {
    if (value != value) return kNan16;
    const uint32_t bits = __builtin_bit_cast(uint32_t, value);
    return static_cast<unsigned short>((bits + 0x7fffu + (bits >> 16 & 1)) >> 16);
  }
};

// A float that rounds to 16 bits as `value` does: an inexact result gets an odd last bit.
template <typename T>
float round_to_odd(T value) {
  const float nearest = static_cast<float>(value);
  if constexpr (std::is_integral_v<T>) {
    if (__builtin_fabsf(nearest) < 0x1p24f) return nearest;
    return round_to_odd(static_cast<long double>(value));
  } else {
    const uint32_t bits = __builtin_bit_cast(uint32_t, nearest);
    if (nearest == value || value != value || (bits & 1)) return nearest;
    const bool too_far = value > 0 ? nearest > value : nearest < value;
    return __builtin_bit_cast(float, too_far ? bits - 1 : bits + 1);
  }
}

// The neighbour of `nearest` that a directed rounding of `exact` gives.
template <typename T>
T redirect(T nearest, long double exact, Rounding rounding) {
  const long double rounded = float(nearest);
  if (rounding == Rounding::rz) rounding = exact < 0 ? Rounding::ru : Rounding::rd;
  const bool wrong_side = rounding == Rounding::ru ? rounded < exact : rounded > exact;
  if (rounding != Rounding::rn && wrong_side) {
    nearest.__x =
        static_cast<unsigned short>(nearest.__x + (fabsl(rounded) > fabsl(exact) ? -1 : 1));
  }
  return nearest;
}

}  // namespace index64::host
