// CUDA's keywords and predefined macros, and the C headers that nvcc includes unasked.
#pragma once

#include <assert.h>
#include <ctype.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <cmath>
#include <cstdlib>
#include <new>
#include <type_traits>
#include <utility>

#include <index64_runtime.h>

#ifndef INDEX64_HOST
#define INDEX64_HOST 1
#endif

// Without these, code under `#if __CUDA_ARCH__ >= 800` would vanish and check nothing.
#ifndef __CUDACC__
#define __CUDACC__ 1
#endif
#ifndef __CUDA_ARCH__
#define __CUDA_ARCH__ INDEX64_GPU_ARCH
#endif
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 4
#define CUDART_VERSION 12040
// The real headers' include guards, by which helper headers tell that the runtime is there.
#define __CUDA_RUNTIME_H__
#define __DRIVER_TYPES_H__

#define __host__
#define __device__
#define __global__
#define __constant__
#define __managed__
#define __grid_constant__
// A block runs on one CPU thread. In a function, thread_local is static whether or not it says so.
#define __shared__ thread_local
#define __forceinline__ inline
// Empty, because the standard library writes __attribute__((__noinline__)).
#define __noinline__
#define __launch_bounds__(...)
#define __maxnreg__(...)
#define __cluster_dims__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#define CUDART_CB
#define CUDARTAPI

// For code whose accesses and wraps a probe should report at the line that called it.
#define INDEX64_INLINE __attribute__((always_inline)) inline

#ifndef __clang__
#define __builtin_assume(condition) ((void)0)
#endif
