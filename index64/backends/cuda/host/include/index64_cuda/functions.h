// Calls that take a kernel: attributes, occupancy, and launches without <<<...>>>.
#pragma once

#include "device.h"
#include "integer_math.h"
#include "streams.h"
#include "tiles.h"
#include "traps.h"

enum cudaFuncAttribute {
  cudaFuncAttributeMaxDynamicSharedMemorySize = 8,
  cudaFuncAttributePreferredSharedMemoryCarveout = 9
};
enum cudaFuncCache {
  cudaFuncCachePreferNone,
  cudaFuncCachePreferShared,
  cudaFuncCachePreferL1,
  cudaFuncCachePreferEqual
};
enum cudaSharedCarveout {
  cudaSharedmemCarveoutDefault = -1,
  cudaSharedmemCarveoutMaxL1 = 0,
  cudaSharedmemCarveoutMaxShared = 100
};

// Those of a kernel that is light on registers and has no static shared memory.
struct cudaFuncAttributes {
  size_t sharedSizeBytes = 0;
  size_t constSizeBytes = 0;
  size_t localSizeBytes = 0;
  int maxThreadsPerBlock = 1024;
  int numRegs = 32;
  int ptxVersion = 80;
  int binaryVersion = 80;
  int maxDynamicSharedSizeBytes = 49152;
};

template <typename Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, Kernel*) {
  *attributes = cudaFuncAttributes{};
  return cudaSuccess;
}

template <typename Kernel>
cudaError_t cudaFuncSetAttribute(Kernel*, cudaFuncAttribute attribute, int value) {
  const bool too_much = attribute == cudaFuncAttributeMaxDynamicSharedMemorySize &&
                        static_cast<size_t>(value) > cudaDeviceProp{}.sharedMemPerBlockOptin;
  return too_much ? index64::host::fail_with(cudaErrorInvalidValue) : cudaSuccess;
}

template <typename Kernel>
cudaError_t cudaFuncSetCacheConfig(Kernel*, cudaFuncCache) {
  return cudaSuccess;
}
inline cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache) { return cudaSuccess; }

#define cudaOccupancyDefault 0u

template <typename Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel, int threads,
                                                          size_t shared_bytes) {
  constexpr cudaDeviceProp device;
  if (threads <= 0) return index64::host::fail_with(cudaErrorInvalidValue);
  *blocks = 0;
  if (threads > device.maxThreadsPerBlock || shared_bytes > device.sharedMemPerBlockOptin)
    return cudaSuccess;
  const int by_threads = device.maxThreadsPerMultiProcessor / ((threads + 31) / 32 * 32);
  // The driver keeps 1 KiB of each block's shared memory for itself.
  const int by_memory = static_cast<int>(device.sharedMemPerMultiprocessor / (shared_bytes + 1024));
  *blocks = min(min(by_threads, by_memory), device.maxBlocksPerMultiProcessor);
  return cudaSuccess;
}

template <typename Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, Kernel kernel,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads, shared_bytes);
}

template <typename Kernel>
cudaError_t cudaOccupancyMaxPotentialBlockSize(int* blocks, int* threads, Kernel kernel,
                                               size_t shared_bytes = 0, int thread_limit = 0) {
  constexpr cudaDeviceProp device;
  *threads =
      thread_limit > 0 ? min(thread_limit, device.maxThreadsPerBlock) : device.maxThreadsPerBlock;
  const cudaError_t error =
      cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, *threads, shared_bytes);
  *blocks *= device.multiProcessorCount;
  return error;
}

namespace index64::host {

template <typename... Parameters, size_t... Position>
cudaError_t launch_from_array(const LaunchConfig& config, void (*kernel)(Parameters...),
                              [[maybe_unused]] void** arguments, std::index_sequence<Position...>) {
  return launch_for_status(config,
                           [=] { kernel(*static_cast<Parameters*>(arguments[Position])...); });
}

}  // namespace index64::host

#define INDEX64_LAUNCH_FROM_ARRAY(name)                                                            \
  template <typename... Parameters>                                                                \
  cudaError_t name(void (*kernel)(Parameters...), dim3 grid, dim3 block, void** arguments,         \
                   size_t shared_bytes = 0, cudaStream_t = nullptr, INDEX64_CALLER) {              \
    return index64::host::launch_from_array({grid, block, shared_bytes, caller.file, caller.line}, \
                                            kernel, arguments,                                     \
                                            std::index_sequence_for<Parameters...>{});             \
  }                                                                                                \
  inline cudaError_t name(const void*, dim3, dim3, void**, size_t = 0, cudaStream_t = nullptr,     \
                          INDEX64_CALLER) {                                                        \
    INDEX64_NEEDS_GPU(#name " of a kernel cast to void*, which hides its parameters");             \
  }
INDEX64_LAUNCH_FROM_ARRAY(cudaLaunchKernel)
INDEX64_LAUNCH_FROM_ARRAY(cudaLaunchCooperativeKernel)
#undef INDEX64_LAUNCH_FROM_ARRAY

enum cudaLaunchAttributeID {
  cudaLaunchAttributeCooperative = 2,
  cudaLaunchAttributeClusterDimension = 4,
  cudaLaunchAttributeProgrammaticStreamSerialization = 6,
  cudaLaunchAttributePriority = 8
};

struct cudaLaunchAttribute_st {
  cudaLaunchAttributeID id;
  union {
    int cooperative;
    uint3 clusterDim;
    int programmaticStreamSerializationAllowed;
    int priority;
  } val;
};
using cudaLaunchAttribute = cudaLaunchAttribute_st;

struct cudaLaunchConfig_t {
  dim3 gridDim;
  dim3 blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
  cudaLaunchAttribute* attrs;
  unsigned numAttrs;
};

namespace index64::host {

struct ConfigArgument : Caller {
  const cudaLaunchConfig_t* config;
  ConfigArgument(const cudaLaunchConfig_t* given, const char* in_file = __builtin_FILE(),
                 int at_line = __builtin_LINE())
      : Caller(in_file, at_line), config(given) {}
};

}  // namespace index64::host

template <typename... Parameters, typename... Arguments>
cudaError_t cudaLaunchKernelEx(index64::host::ConfigArgument caller, void (*kernel)(Parameters...),
                               Arguments&&... arguments) {
  const cudaLaunchConfig_t& config = *caller.config;
  return [&](Parameters... converted) {
    return index64::host::launch_for_status(
        {config.gridDim, config.blockDim, config.dynamicSmemBytes, caller.file, caller.line},
        [=] { kernel(converted...); });
  }(std::forward<Arguments>(arguments)...);
}

// Launches never overlap, so a dependent launch has nothing to wait for.
inline void cudaGridDependencySynchronize() {}
inline void cudaTriggerProgrammaticLaunchCompletion() {}
