// bfloat16: the upper half of a float.
#pragma once

#include "cuda_fp16.h"
#include "index64_cuda/float16_formats.h"
#include "index64_cuda/float16_pairs.h"
#include "index64_cuda/float16_scalars.h"

struct __nv_bfloat16_raw {
  unsigned short x;
};

struct __nv_bfloat16 {
  INDEX64_FLOAT16_MEMBERS(__nv_bfloat16, index64::host::BfloatFormat)
};
using nv_bfloat16 = __nv_bfloat16;

INDEX64_FLOAT16_CONVERSIONS(__nv_bfloat16, bfloat16)
INDEX64_FLOAT16_FUNCTIONS(__nv_bfloat16)
#ifndef __CUDA_NO_BFLOAT16_OPERATORS__
INDEX64_FLOAT16_OPERATORS(__nv_bfloat16)
#endif

struct alignas(4) __nv_bfloat162_raw {
  unsigned short x, y;
};

struct alignas(4) __nv_bfloat162 {
  INDEX64_PAIR_MEMBERS(__nv_bfloat16, __nv_bfloat162)
};
using nv_bfloat162 = __nv_bfloat162;

INDEX64_PAIR_CONVERSIONS(__nv_bfloat16, __nv_bfloat162, bfloat16)
INDEX64_PAIR_FUNCTIONS(__nv_bfloat162)
#ifndef __CUDA_NO_BFLOAT162_OPERATORS__
INDEX64_PAIR_OPERATORS(__nv_bfloat162)
#endif

#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7fff)
#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3f80)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
