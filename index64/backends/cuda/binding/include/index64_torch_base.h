// What every torch extension starts with on the host. It is parsed once, and kept in the cache.
#ifndef INDEX64_TORCH_BASE
#define INDEX64_TORCH_BASE

#include <cuda_runtime.h>

// torch's own host code must not be compiled as if for a device.
#pragma push_macro("__CUDA_ARCH__")
#undef __CUDA_ARCH__
#include <ATen/ATen.h>
#include <index64_torch_cuda.h>
#include <torch/types.h>
#pragma pop_macro("__CUDA_ARCH__")

#endif
