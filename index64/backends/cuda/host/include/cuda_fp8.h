// The 8-bit floats E4M3 and E5M2, single and in pairs.
#pragma once

#include "cuda_bf16.h"
#include "cuda_fp16.h"

using __nv_fp8_storage_t = unsigned char;
using __nv_fp8x2_storage_t = unsigned short;
using __nv_fp8x4_storage_t = unsigned;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

inline __nv_fp8_storage_t __nv_cvt_double_to_fp8(double value, __nv_saturation_t saturation,
                                                 __nv_fp8_interpretation_t format) {
  if (value != value) return 0x7f;
  const bool e4m3 = format == __NV_E4M3;
  const int digits = e4m3 ? 3 : 2, least_exponent = e4m3 ? -6 : -14, largest = e4m3 ? 0x7e : 0x7b;
  const double magnitude = min(fabs(value), 0x1p17);
  const int exponent = max(ilogb(magnitude), least_exponent);
  const int steps = static_cast<int>(rint(ldexp(magnitude, digits - exponent)));
  // After the largest finite value comes NaN in E4M3, and infinity in E5M2.
  const int bits = min(((exponent - least_exponent) << digits) + steps,
                       saturation == __NV_SATFINITE ? largest : largest + 1);
  return static_cast<__nv_fp8_storage_t>(__builtin_signbit(value) ? bits | 0x80 : bits);
}

inline __half_raw __nv_cvt_fp8_to_halfraw(__nv_fp8_storage_t bits,
                                          __nv_fp8_interpretation_t format) {
  if (format == __NV_E5M2) return {static_cast<unsigned short>(bits << 8)};
  if ((bits & 0x7f) == 0x7f) return CUDART_NAN_FP16;
  const auto moved = static_cast<unsigned short>((bits & 0x80) << 8 | (bits & 0x7f) << 7);
  return __half(float(__ushort_as_half(moved)) * 256);  // the exponent biases differ by 8
}

inline __nv_fp8_storage_t __nv_cvt_float_to_fp8(float value, __nv_saturation_t saturation,
                                                __nv_fp8_interpretation_t format) {
  return __nv_cvt_double_to_fp8(value, saturation, format);
}
inline __nv_fp8_storage_t __nv_cvt_halfraw_to_fp8(__half_raw value, __nv_saturation_t saturation,
                                                  __nv_fp8_interpretation_t format) {
  return __nv_cvt_float_to_fp8(__half(value), saturation, format);
}
inline __nv_fp8_storage_t __nv_cvt_bfloat16raw_to_fp8(__nv_bfloat16_raw value,
                                                      __nv_saturation_t saturation,
                                                      __nv_fp8_interpretation_t format) {
  return __nv_cvt_float_to_fp8(__nv_bfloat16(value), saturation, format);
}

inline __nv_fp8x2_storage_t __nv_cvt_float2_to_fp8x2(float2 pair, __nv_saturation_t saturation,
                                                     __nv_fp8_interpretation_t format) {
  return static_cast<__nv_fp8x2_storage_t>(__nv_cvt_float_to_fp8(pair.x, saturation, format) |
                                           __nv_cvt_float_to_fp8(pair.y, saturation, format) << 8);
}
inline __half2_raw __nv_cvt_fp8x2_to_halfraw2(__nv_fp8x2_storage_t pair,
                                              __nv_fp8_interpretation_t format) {
  return {__nv_cvt_fp8_to_halfraw(static_cast<__nv_fp8_storage_t>(pair), format).x,
          __nv_cvt_fp8_to_halfraw(static_cast<__nv_fp8_storage_t>(pair >> 8), format).x};
}

#define INDEX64_FP8(name, format)                                                         \
  struct __nv_fp8_##name {                                                                \
    __nv_fp8_storage_t __x;                                                               \
    __nv_fp8_##name() = default;                                                          \
    explicit __nv_fp8_##name(double value)                                                \
        : __x(__nv_cvt_double_to_fp8(value, __NV_SATFINITE, format)) {}                   \
    template <typename T, std::enable_if_t<std::is_convertible_v<float, T>, int> = 0>     \
    explicit operator T() const {                                                         \
      return static_cast<T>(float(__half(__nv_cvt_fp8_to_halfraw(__x, format))));         \
    }                                                                                     \
  };                                                                                      \
  struct __nv_fp8x2_##name {                                                              \
    __nv_fp8x2_storage_t __x;                                                             \
    __nv_fp8x2_##name() = default;                                                        \
    explicit __nv_fp8x2_##name(float2 pair)                                               \
        : __x(__nv_cvt_float2_to_fp8x2(pair, __NV_SATFINITE, format)) {}                  \
    explicit operator __half2() const { return __nv_cvt_fp8x2_to_halfraw2(__x, format); } \
    explicit operator float2() const {                                                    \
      return __half22float2(__nv_cvt_fp8x2_to_halfraw2(__x, format));                     \
    }                                                                                     \
  };
INDEX64_FP8(e4m3, __NV_E4M3)
INDEX64_FP8(e5m2, __NV_E5M2)
#undef INDEX64_FP8
