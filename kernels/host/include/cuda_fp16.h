// IEEE half precision.
#pragma once

#include "cuda_runtime.h"
#include "index64_cuda/float16_formats.h"

struct __half_raw {
  unsigned short x;
};

struct __half {
  INDEX64_FLOAT16_MEMBERS(__half, index64::host::HalfFormat)
};
using half = __half;

INDEX64_FLOAT16_CONVERSIONS(__half, half)
#ifndef __CUDA_NO_HALF_OPERATORS__
INDEX64_FLOAT16_OPERATORS(__half)
#endif
