// The driver API's version, handle types and error text. Its other functions are not here.
#pragma once

#include "cuda_runtime.h"

#define CUDA_VERSION CUDART_VERSION

enum CUresult { CUDA_SUCCESS = 0 };
using CUdevice = int;
using CUdeviceptr = unsigned long long;
using CUstream = cudaStream_t;
using CUevent = cudaEvent_t;

inline CUresult cuGetErrorString(CUresult result, const char** text) {
  *text = cudaGetErrorString(static_cast<cudaError_t>(result));
  return CUDA_SUCCESS;
}
