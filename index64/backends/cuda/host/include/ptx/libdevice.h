// The functions of libdevice that are neither PTX instructions nor the C library's.
#pragma once

#include <math.h>

#include "registers.h"

namespace index64::libdevice {

inline double sinpi(double x) {
  const double turn = remainder(x, 2);
  return sin(M_PI * (fabs(turn) > 0.5 ? copysign(1, turn) - turn : turn));
}
inline double cospi(double x) { return sin(M_PI * (0.5 - fabs(remainder(x, 2)))); }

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

inline double norm3d(double x, double y, double z) { return hypot(hypot(x, y), z); }
inline double norm4d(double x, double y, double z, double w) { return hypot(norm3d(x, y, z), w); }
inline double rhypot(double x, double y) { return 1 / hypot(x, y); }
inline double rnorm3d(double x, double y, double z) { return 1 / norm3d(x, y, z); }
inline double rnorm4d(double x, double y, double z, double w) { return 1 / norm4d(x, y, z, w); }
inline double powi(double x, int power) { return pow(x, power); }
inline double cyl_bessel_i0(double x) { return x == x ? std::cyl_bessel_i(0, fabs(x)) : x; }
inline double cyl_bessel_i1(double x) {
  return x == x ? copysign(std::cyl_bessel_i(1, fabs(x)), x) : x;
}

}  // namespace index64::libdevice

namespace index64::ptx {

// The IR's pointers have no type, so one becomes whichever a C function takes.
struct AnyPointer {
  void* address;
  template <typename T>
  INDEX64_INLINE operator T*() const {
    return static_cast<T*>(address);
  }
};
INDEX64_INLINE AnyPointer passed(void* address) { return {address}; }
INDEX64_INLINE int passed(uint32_t value) { return value; }
INDEX64_INLINE float passed(float value) { return value; }
INDEX64_INLINE double passed(double value) { return value; }

[[noreturn]] inline void assertion_failed(const char* condition, const char* file, int line) {
  char text[512];
  __builtin_snprintf(text, sizeof text, "assertion failed: %s", condition);
  host::trap(text, file, line);
}

}  // namespace index64::ptx
