// float4 and its kin, with CUDA's alignments.
#pragma once

#include "qualifiers.h"

#define INDEX64_VECTOR3(name, T) \
  struct name##3 { T x, y, z; };

#define INDEX64_VECTORS_BUT_3(name, T)                                          \
  struct name##1 { T x; };                                                      \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                            \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  constexpr name##1 make_##name##1(T x) { return {x}; }                         \
  constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }                 \
  constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }         \
  constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

#define INDEX64_VECTORS(name, T) INDEX64_VECTOR3(name, T) INDEX64_VECTORS_BUT_3(name, T)

INDEX64_VECTORS(char, signed char)
INDEX64_VECTORS(uchar, unsigned char)
INDEX64_VECTORS(short, short)
INDEX64_VECTORS(ushort, unsigned short)
INDEX64_VECTORS(int, int)
INDEX64_VECTORS_BUT_3(uint, unsigned)  // uint3 comes with the runtime
INDEX64_VECTORS(long, long)
INDEX64_VECTORS(ulong, unsigned long)
INDEX64_VECTORS(longlong, long long)
INDEX64_VECTORS(ulonglong, unsigned long long)
INDEX64_VECTORS(float, float)
INDEX64_VECTORS(double, double)

#undef INDEX64_VECTORS
#undef INDEX64_VECTORS_BUT_3
#undef INDEX64_VECTOR3
