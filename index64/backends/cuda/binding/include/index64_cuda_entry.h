// The GPU's side of a call.
#pragma once

#include <cuda_runtime.h>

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

static void begin_call() { cudaGetLastError(); }

static void end_call() {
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

static void fail_in_kernel(const char*, const char*, int) {}

template <auto Kernel, typename... Parameters>
void launch_kernel(dim3 grid, dim3 block, size_t shared_bytes, Parameters... arguments) {
  void* addresses[] = {static_cast<void*>(&arguments)..., nullptr};
  note_launch(grid, block);
  cudaLaunchKernel(reinterpret_cast<const void*>(Kernel), grid, block, addresses, shared_bytes,
                   nullptr);
}

}  // namespace index64::binding

// nvcc turns every <<<...>>> into a call of this function, which the linker sends here.
extern "C" unsigned __real___cudaPushCallConfiguration(dim3, dim3, size_t, cudaStream_t);
extern "C" unsigned __wrap___cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                                       cudaStream_t stream) {
  index64::binding::note_launch(grid, block);
  return __real___cudaPushCallConfiguration(grid, block, shared_bytes, stream);
}
