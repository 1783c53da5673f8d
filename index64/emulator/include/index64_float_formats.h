// The bits of half, bfloat16 and the 8-bit floats. Every conversion rounds once.
#pragma once

#include <cstdint>

namespace index64::host {

constexpr unsigned short kNan16 = 0x7fff;  // the NaN that a GPU gives, in both formats

struct HalfFormat {
#if defined(__F16C__) && defined(__clang__)
  static float widen(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }

  static unsigned short narrow(float value) {
    if (__builtin_expect(value != value, 0)) return kNan16;
    return __builtin_bit_cast(unsigned short, static_cast<_Float16>(value));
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

// These saturate, as all of a GPU's conversions to them do.
template <int kFractionBits, int kBias, uint8_t kLargest>
struct ByteFormat {
  static float widen(uint8_t bits) {
    const int magnitude = bits & 0x7f, exponent = magnitude >> kFractionBits;
    const int significand = magnitude - (exponent ? exponent - 1 : 0) * (1 << kFractionBits);
    float value = __builtin_ldexpf(significand, (exponent ? exponent : 1) - kBias - kFractionBits);
    if (magnitude > kLargest)
      value = magnitude % (1 << kFractionBits) ? __builtin_nanf("") : __builtin_inff();
    return bits & 0x80 ? -value : value;
  }

  static uint8_t narrow(float value) {
    if (value != value) return 0x7f;
    const float magnitude = __builtin_fminf(__builtin_fabsf(value), widen(kLargest));
    const int exponent = __builtin_ilogbf(__builtin_fmaxf(magnitude, widen(1 << kFractionBits)));
    const float units = __builtin_rintf(__builtin_ldexpf(magnitude, kFractionBits - exponent));
    const int bits = ((exponent + kBias - 1) << kFractionBits) + static_cast<int>(units);
    return static_cast<uint8_t>(__builtin_signbit(value) ? bits | 0x80 : bits);
  }
};
using E4M3Format = ByteFormat<3, 7, 0x7e>;
using E5M2Format = ByteFormat<2, 15, 0x7b>;

}  // namespace index64::host
