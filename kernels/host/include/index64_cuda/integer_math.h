// Integer intrinsics, and min and max with CUDA's overloads.
#pragma once

#include "qualifiers.h"

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
// Templates, because callers pass ballots and a probe would report their change of sign.
template <typename T>
int __ffs(T x) {
  return __builtin_ffs(static_cast<int>(x));
}
template <typename T>
int __ffsll(T x) {
  return __builtin_ffsll(static_cast<long long>(x));
}
inline int __clz(unsigned x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(unsigned long long x) { return x ? __builtin_clzll(x) : 64; }

inline unsigned __umulhi(unsigned a, unsigned b) {
  return static_cast<unsigned>(uint64_t{a} * b >> 32);
}
inline int __mulhi(int a, int b) { return static_cast<int>(int64_t{a} * b >> 32); }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return static_cast<unsigned long long>(__uint128_t{a} * b >> 64);
}
inline long long __mul64hi(long long a, long long b) {
  return static_cast<long long>(__int128_t{a} * b >> 64);
}

// A mixed pair is compared as `Result`, so min(-1, 1u) is 1, as it is on a GPU.
#define INDEX64_MIN_MAX(min_name, max_name, Result, A, B)                            \
  constexpr Result min_name(A a, B b) {                                              \
    return static_cast<Result>(b) < static_cast<Result>(a) ? static_cast<Result>(b)  \
                                                           : static_cast<Result>(a); \
  }                                                                                  \
  constexpr Result max_name(A a, B b) {                                              \
    return static_cast<Result>(a) < static_cast<Result>(b) ? static_cast<Result>(b)  \
                                                           : static_cast<Result>(a); \
  }
#define INDEX64_MIN_MAX_OF_WIDTH(T)                    \
  INDEX64_MIN_MAX(min, max, T, T, T)                   \
  INDEX64_MIN_MAX(min, max, unsigned T, unsigned T, T) \
  INDEX64_MIN_MAX(min, max, unsigned T, T, unsigned T) \
  INDEX64_MIN_MAX(min, max, unsigned T, unsigned T, unsigned T)
INDEX64_MIN_MAX_OF_WIDTH(int)
INDEX64_MIN_MAX_OF_WIDTH(long)
INDEX64_MIN_MAX_OF_WIDTH(long long)
INDEX64_MIN_MAX(umin, umax, unsigned, unsigned, unsigned)
INDEX64_MIN_MAX(llmin, llmax, long long, long long, long long)
INDEX64_MIN_MAX(ullmin, ullmax, unsigned long long, unsigned long long, unsigned long long)
#undef INDEX64_MIN_MAX_OF_WIDTH
#undef INDEX64_MIN_MAX

inline float min(float a, float b) { return fminf(a, b); }
inline float max(float a, float b) { return fmaxf(a, b); }
inline double min(double a, double b) { return fmin(a, b); }
inline double max(double a, double b) { return fmax(a, b); }
inline double min(float a, double b) { return fmin(a, b); }
inline double max(float a, double b) { return fmax(a, b); }
inline double min(double a, float b) { return fmin(a, b); }
inline double max(double a, float b) { return fmax(a, b); }
