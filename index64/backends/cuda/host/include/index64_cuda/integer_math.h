// Integer intrinsics, and min and max with CUDA's overloads.
#pragma once

#include "qualifiers.h"

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(static_cast<unsigned>(x)) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(static_cast<uint64_t>(x)) : 64; }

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

inline int __mul24(int a, int b) {
  const auto low24 = [](int x) { return int64_t{x & 0x7fffff} - (x & 0x800000); };
  return static_cast<int>(low24(a) * low24(b));
}
inline unsigned __umul24(unsigned a, unsigned b) {
  return static_cast<unsigned>(uint64_t{a & 0xffffff} * (b & 0xffffff));
}

inline int __hadd(int a, int b) { return static_cast<int>((int64_t{a} + b) >> 1); }
inline int __rhadd(int a, int b) { return static_cast<int>((int64_t{a} + b + 1) >> 1); }
inline unsigned __uhadd(unsigned a, unsigned b) {
  return static_cast<unsigned>((uint64_t{a} + b) >> 1);
}
inline unsigned __urhadd(unsigned a, unsigned b) {
  return static_cast<unsigned>((uint64_t{a} + b + 1) >> 1);
}
inline unsigned __sad(int a, int b, unsigned sum) {
  return static_cast<unsigned>(llabs(int64_t{a} - b) + sum);
}
inline unsigned __usad(unsigned a, unsigned b, unsigned sum) {
  return static_cast<unsigned>(llabs(int64_t{a} - b) + sum);
}

inline unsigned __brev(unsigned x) {
  x = (x & 0x55555555u) << 1 | (x >> 1 & 0x55555555u);
  x = (x & 0x33333333u) << 2 | (x >> 2 & 0x33333333u);
  return __builtin_bswap32((x & 0x0f0f0f0fu) << 4 | (x >> 4 & 0x0f0f0f0fu));
}
inline unsigned long long __brevll(unsigned long long x) {
  return uint64_t{__brev(static_cast<unsigned>(x))} << 32 | __brev(static_cast<unsigned>(x >> 32));
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  const uint64_t bytes = uint64_t{high} << 32 | low;
  unsigned result = 0;
  for (unsigned i = 0; i < 4; ++i) {
    result |= static_cast<unsigned>(bytes >> (selector >> 4 * i & 7) * 8 & 0xff) << 8 * i;
  }
  return result;
}

inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
  return static_cast<unsigned>((uint64_t{high} << 32 | low) >> (shift < 32 ? shift : 32));
}
inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
  return __funnelshift_rc(low, high, shift < 32 ? 32 - shift : 0);
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return __funnelshift_rc(low, high, shift % 32);
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return __funnelshift_lc(low, high, shift % 32);
}

#define INDEX64_DP4A(T, Byte)                                           \
  inline T __dp4a(T a, T b, T addend) {                                 \
    int64_t sum = addend;                                               \
    for (int bit = 0; bit < 32; bit += 8)                               \
      sum += static_cast<Byte>(a >> bit) * static_cast<Byte>(b >> bit); \
    return static_cast<T>(sum);                                         \
  }
INDEX64_DP4A(int, int8_t)
INDEX64_DP4A(unsigned, uint8_t)
#undef INDEX64_DP4A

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

// Unlike the C library's fmin and fmax, these pass over a signalling NaN too, and order the zeros.
#define INDEX64_REAL_MIN_MAX(Result, A, B)                              \
  inline Result min(A a, B b) {                                         \
    return a < b || b != b || (a == b && __builtin_signbit(a)) ? a : b; \
  }                                                                     \
  inline Result max(A a, B b) {                                         \
    return a > b || b != b || (a == b && __builtin_signbit(b)) ? a : b; \
  }
INDEX64_REAL_MIN_MAX(float, float, float)
INDEX64_REAL_MIN_MAX(double, double, double)
INDEX64_REAL_MIN_MAX(double, float, double)
INDEX64_REAL_MIN_MAX(double, double, float)
#undef INDEX64_REAL_MIN_MAX
