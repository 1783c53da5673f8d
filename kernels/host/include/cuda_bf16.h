// bfloat16: the upper half of a float.
#pragma once

#include "cuda_runtime.h"
#include "index64_cuda/float16_formats.h"

struct __nv_bfloat16_raw {
  unsigned short x;
};

struct __nv_bfloat16 {
  INDEX64_FLOAT16_MEMBERS(__nv_bfloat16, index64::host::BfloatFormat)
};
using nv_bfloat16 = __nv_bfloat16;

INDEX64_FLOAT16_CONVERSIONS(__nv_bfloat16, bfloat16)
#ifndef __CUDA_NO_BFLOAT16_OPERATORS__
INDEX64_FLOAT16_OPERATORS(__nv_bfloat16)
#endif
