// The device math functions that the C library lacks.
#pragma once

#include "qualifiers.h"

// glibc declares these names for its own use and does not export them.
extern "C" {
inline float __expf(float x) noexcept { return expf(x); }
inline float __exp10f(float x) noexcept { return exp10f(x); }
inline float __logf(float x) noexcept { return logf(x); }
inline float __log2f(float x) noexcept { return log2f(x); }
inline float __log10f(float x) noexcept { return log10f(x); }
inline float __powf(float x, float y) noexcept { return powf(x, y); }
inline float __sinf(float x) noexcept { return sinf(x); }
inline float __cosf(float x) noexcept { return cosf(x); }
inline float __tanf(float x) noexcept { return tanf(x); }
inline float __tanhf(float x) noexcept { return tanhf(x); }
inline void __sincosf(float x, float* sine, float* cosine) noexcept { sincosf(x, sine, cosine); }
}

inline float __fdividef(float x, float y) { return x / y; }
inline float fdividef(float x, float y) { return x / y; }
inline float __saturatef(float x) { return x > 1 ? 1 : x > 0 ? x : 0; }
inline float __frsqrt_rn(float x) { return static_cast<float>(1 / sqrt(double{x})); }
inline void sincos(float x, float* sine, float* cosine) { sincosf(x, sine, cosine); }

// Later versions of glibc have these, from C23.
#if !__GLIBC_PREREQ(2, 42)
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
#endif
#if !__GLIBC_PREREQ(2, 41)
inline double sinpi(double x) {
  const double turn = remainder(x, 2);
  return sin(M_PI * (fabs(turn) > 0.5 ? copysign(1, turn) - turn : turn));
}
inline double cospi(double x) { return sin(M_PI * (0.5 - fabs(remainder(x, 2)))); }
inline float sinpif(float x) { return static_cast<float>(sinpi(double{x})); }
inline float cospif(float x) { return static_cast<float>(cospi(double{x})); }
#endif
inline float rsqrt(float x) { return rsqrtf(x); }
inline float sinpi(float x) { return sinpif(x); }
inline float cospi(float x) { return cospif(x); }

inline void sincospi(double x, double* sine, double* cosine) {
  *sine = sinpi(x);
  *cosine = cospi(x);
}
inline void sincospif(float x, float* sine, float* cosine) {
  *sine = sinpif(x);
  *cosine = cospif(x);
}
inline void sincospi(float x, float* sine, float* cosine) { sincospif(x, sine, cosine); }

inline double erfcinv(double y) {
  if (y > 1) return -erfcinv(2 - y);
  if (y == 0) return INFINITY;
  // Newton's method on log(erfc), which is concave, from a start above the root.
  double x = sqrt(-log(y));
  for (int step = 0; step < 8; ++step) {
    x += log(erfc(x) / y) * erfc(x) * exp(x * x) / M_2_SQRTPI;
  }
  return x;
}

inline double erfinv(double y) {
  if (!(fabs(y) < 0.5)) return copysign(erfcinv(1 - fabs(y)), y);
  double x = y / M_2_SQRTPI;
  for (int step = 0; step < 5; ++step) x -= (erf(x) - y) * exp(x * x) / M_2_SQRTPI;
  return x;
}

inline double erfcx(double x) {
  if (x < 100) return static_cast<double>(expl(powl(x, 2)) * erfcl(x));
  const double term = 0.5 / (x * x);  // of the asymptotic series
  return M_2_SQRTPI / (2 * x) * (1 - term * (1 - 3 * term * (1 - 5 * term)));
}

inline double normcdf(double x) { return erfc(-x * M_SQRT1_2) / 2; }
inline double normcdfinv(double y) { return -M_SQRT2 * erfcinv(2 * y); }
inline double rcbrt(double x) { return 1 / cbrt(x); }

#define INDEX64_FLOAT_FORMS(name)                                               \
  inline float name##f(float x) { return static_cast<float>(name(double{x})); } \
  inline float name(float x) { return name##f(x); }
INDEX64_FLOAT_FORMS(erfcinv)
INDEX64_FLOAT_FORMS(erfinv)
INDEX64_FLOAT_FORMS(erfcx)
INDEX64_FLOAT_FORMS(normcdf)
INDEX64_FLOAT_FORMS(normcdfinv)
INDEX64_FLOAT_FORMS(rcbrt)
#undef INDEX64_FLOAT_FORMS

inline double rhypot(double x, double y) { return 1 / hypot(x, y); }
inline float rhypotf(float x, float y) { return 1 / hypotf(x, y); }
inline double norm3d(double x, double y, double z) { return hypot(hypot(x, y), z); }
inline float norm3df(float x, float y, float z) { return hypotf(hypotf(x, y), z); }
inline double rnorm3d(double x, double y, double z) { return 1 / norm3d(x, y, z); }
inline float rnorm3df(float x, float y, float z) { return 1 / norm3df(x, y, z); }
