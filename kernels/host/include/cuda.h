// The driver API's version and handle types. Its functions are not here.
#pragma once

#include "cuda_runtime.h"

#define CUDA_VERSION CUDART_VERSION

enum CUresult { CUDA_SUCCESS = 0 };
using CUdevice = int;
using CUdeviceptr = unsigned long long;
using CUstream = cudaStream_t;
using CUevent = cudaEvent_t;
