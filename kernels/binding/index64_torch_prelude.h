// Comes before a torch extension's file, on either back end.
#pragma once

#define INDEX64_TORCH

#ifdef INDEX64_HOST
// torch's own host code must not be compiled as if for a device.
#pragma push_macro("__CUDA_ARCH__")
#undef __CUDA_ARCH__
#include <ATen/ATen.h>
#include <index64_torch_cuda.h>
#ifdef INDEX64_WHOLE_TORCH
#include <torch/extension.h>
#endif
#pragma pop_macro("__CUDA_ARCH__")
#endif

// Several builds of one file share a process, and torch aborts on a second registration.
#ifdef INDEX64_REGISTERS_OPERATORS
#include <torch/library.h>
#undef TORCH_LIBRARY
#undef TORCH_LIBRARY_FRAGMENT
#undef TORCH_LIBRARY_IMPL
#define TORCH_LIBRARY(space, library) \
  static inline void C10_ANONYMOUS_VARIABLE(index64_unregistered)(torch::Library & library)
#define TORCH_LIBRARY_FRAGMENT(space, library) TORCH_LIBRARY(space, library)
#define TORCH_LIBRARY_IMPL(space, key, library) TORCH_LIBRARY(space, library)
#endif
