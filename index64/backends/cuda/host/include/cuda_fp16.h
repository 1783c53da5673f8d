// IEEE half precision.
#pragma once

#include "cuda_runtime.h"
#include "index64_cuda/float16_formats.h"
#include "index64_cuda/float16_pairs.h"
#include "index64_cuda/float16_scalars.h"

struct __half_raw {
  unsigned short x;
};

struct __half {
  INDEX64_FLOAT16_MEMBERS(__half, index64::host::HalfFormat)
};
using half = __half;
using nv_half = __half;
using __nv_half = __half;

INDEX64_FLOAT16_CONVERSIONS(__half, half)
INDEX64_FLOAT16_FUNCTIONS(__half)
#ifndef __CUDA_NO_HALF_OPERATORS__
INDEX64_FLOAT16_OPERATORS(__half)
#endif

struct alignas(4) __half2_raw {
  unsigned short x, y;
};

struct alignas(4) __half2 {
  INDEX64_PAIR_MEMBERS(__half, __half2)
};
using half2 = __half2;
using nv_half2 = __half2;
using __nv_half2 = __half2;

INDEX64_PAIR_CONVERSIONS(__half, __half2, half)
INDEX64_PAIR_FUNCTIONS(__half2)
#ifndef __CUDA_NO_HALF2_OPERATORS__
INDEX64_PAIR_OPERATORS(__half2)
#endif

#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7fff)
#define CUDART_ZERO_FP16 __ushort_as_half(0)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
