// What every torch extension starts with on the host. It is parsed once, and kept in the cache.
#ifndef INDEX64_TORCH_BASE
#define INDEX64_TORCH_BASE

#include <index64_cuda_prelude.h>

#include <ATen/ATen.h>
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/csrc/utils/pybind.h>
#include <torch/library.h>
#include <torch/types.h>

#endif
