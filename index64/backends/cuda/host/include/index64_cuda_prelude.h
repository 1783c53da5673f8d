// What nvcc gives every file unasked. It is parsed once for each half, and kept in the cache.
#ifndef INDEX64_CUDA_PRELUDE
#define INDEX64_CUDA_PRELUDE

#include <__clang_cuda_runtime_wrapper.h>

#include <cassert>
#include <cctype>
#include <cfloat>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <new>
#include <type_traits>
#include <utility>

// clang has no managed variables for CUDA. Here both halves share every variable's memory anyway.
#undef __managed__
#define __managed__ __device__

// nvcc's launchers have the overloads that its kernels have, and clang's have none.
#define INDEX64_EXTREMES(Result, A, B)   \
  __host__ inline Result min(A a, B b) { \
    const Result x = a, y = b;           \
    return y < x || x != x ? y : x;      \
  }                                      \
  __host__ inline Result max(A a, B b) { \
    const Result x = a, y = b;           \
    return x < y || x != x ? y : x;      \
  }
#define INDEX64_MIXED_EXTREMES(Wider, Other) \
  INDEX64_EXTREMES(Wider, Wider, Wider)      \
  INDEX64_EXTREMES(Wider, Wider, Other) INDEX64_EXTREMES(Wider, Other, Wider)
INDEX64_MIXED_EXTREMES(unsigned, int)
INDEX64_MIXED_EXTREMES(unsigned long, long)
INDEX64_MIXED_EXTREMES(unsigned long long, long long)
INDEX64_MIXED_EXTREMES(double, float)
INDEX64_EXTREMES(int, int, int)
INDEX64_EXTREMES(long, long, long)
INDEX64_EXTREMES(long long, long long, long long)
INDEX64_EXTREMES(float, float, float)
#undef INDEX64_MIXED_EXTREMES
#undef INDEX64_EXTREMES

// It tells code that the host stands in for the GPU.
#define INDEX64_HOST 1

#include "../../binding/include/index64_standard_headers.h"

#endif
