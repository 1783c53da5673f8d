// The GPU's side of a call.
#pragma once

#include <cuda_runtime.h>

#include <cstring>

#include "index64_entry.h"

// A benchmark turns this off, to time the launch with events of its own.
extern "C" {
__attribute__((visibility("default"))) bool index64_device_waits = true;
}

namespace index64::binding {

static void note_launch(dim3 grid, dim3 block) {
  const Launch launch{{grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, nullptr, "", 0};
  if (way_out) emit(Event::kLaunch, &launch);
}

// Before CUDA 13, a <<<...>>> that was noted goes on to call cudaLaunchKernel.
static thread_local struct {
  bool is_pending;
  dim3 shape[2];
} pushed;

static void note_unless_pushed(dim3 grid, dim3 block) {
  const dim3 shape[] = {grid, block};
  if (!pushed.is_pending || std::memcmp(shape, pushed.shape, sizeof shape))
    note_launch(grid, block);
  pushed.is_pending = false;
}

// The last error that a launch check has taken away.
static thread_local cudaError_t cleared_error;

static void begin_call() {
  pushed.is_pending = false;
  cudaGetLastError();
  cleared_error = cudaSuccess;
}

static void end_call() {
  tell_cleared(cleared_error);
  const cudaError_t unchecked = cudaGetLastError();
  const cudaError_t sticky = index64_device_waits ? cudaDeviceSynchronize() : cudaSuccess;
  if (sticky != cudaSuccess) {
    emit(Event::kFault, cudaGetErrorString(sticky));
  } else if (unchecked == cudaErrorMemoryAllocation) {
    emit(Event::kNoMemory, cudaGetErrorString(unchecked));
  } else if (unchecked != cudaSuccess) {
    emit(Event::kLaunchError, cudaGetErrorString(unchecked));
  }
}

}  // namespace index64::binding

extern "C" cudaError_t __real_cudaGetLastError();
extern "C" cudaError_t __wrap_cudaGetLastError() {
  const cudaError_t error = __real_cudaGetLastError();
  if (error != cudaSuccess) index64::binding::cleared_error = error;
  return error;
}

// nvcc turns every <<<...>>> into a call of this function, which the linker sends here.
extern "C" unsigned __real___cudaPushCallConfiguration(dim3, dim3, size_t, cudaStream_t);
extern "C" unsigned __wrap___cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                                       cudaStream_t stream) {
  index64::binding::note_launch(grid, block);
  index64::binding::pushed = {CUDART_VERSION < 13000, {grid, block}};
  return __real___cudaPushCallConfiguration(grid, block, shared_bytes, stream);
}

#define INDEX64_NOTE_LAUNCHES_OF(launch)                                                         \
  extern "C" cudaError_t __real_##launch(const void*, dim3, dim3, void**, size_t, cudaStream_t); \
  extern "C" cudaError_t __wrap_##launch(const void* kernel, dim3 grid, dim3 block,              \
                                         void** arguments, size_t shared_bytes,                  \
                                         cudaStream_t stream) {                                  \
    index64::binding::note_unless_pushed(grid, block);                                           \
    return __real_##launch(kernel, grid, block, arguments, shared_bytes, stream);                \
  }
INDEX64_NOTE_LAUNCHES_OF(cudaLaunchKernel)
INDEX64_NOTE_LAUNCHES_OF(cudaLaunchCooperativeKernel)

// cudaLaunchKernelEx is a template that calls this. Both came with CUDA 11.8.
#if CUDART_VERSION >= 11080
extern "C" cudaError_t __real_cudaLaunchKernelExC(const cudaLaunchConfig_t*, const void*, void**);
extern "C" cudaError_t __wrap_cudaLaunchKernelExC(const cudaLaunchConfig_t* config,
                                                  const void* kernel, void** arguments) {
  if (config) index64::binding::note_launch(config->gridDim, config->blockDim);
  return __real_cudaLaunchKernelExC(config, kernel, arguments);
}
#endif
