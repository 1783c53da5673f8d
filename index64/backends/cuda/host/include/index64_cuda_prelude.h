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

// Each half is compiled as nvcc's would be, but for how its own functions are called.
#define INDEX64_HOST 1

#include "../../binding/include/index64_standard_headers.h"

#endif
