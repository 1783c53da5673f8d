// The one device that the host pretends to be. emulator/device.py describes it.
#pragma once

#include "errors.h"

struct cudaDeviceProp {
  char name[256] = INDEX64_GPU_NAME;
  size_t totalGlobalMem = INDEX64_GPU_TOTAL_MEMORY;
  size_t totalConstMem = 65536;
  size_t sharedMemPerBlock = INDEX64_GPU_SHARED_MEMORY_PER_BLOCK;
  size_t sharedMemPerBlockOptin = INDEX64_GPU_SHARED_MEMORY_PER_BLOCK_OPTIN;
  size_t sharedMemPerMultiprocessor = INDEX64_GPU_SHARED_MEMORY_PER_MULTIPROCESSOR;
  size_t memPitch = INT_MAX;
  size_t textureAlignment = 512;
  int major = INDEX64_GPU_MAJOR;
  int minor = INDEX64_GPU_MINOR;
  int multiProcessorCount = INDEX64_GPU_MULTI_PROCESSOR_COUNT;
  int warpSize = INDEX64_GPU_WARP_SIZE;
  int maxThreadsPerBlock = INDEX64_GPU_MAX_THREADS_PER_BLOCK;
  int maxThreadsPerMultiProcessor = INDEX64_GPU_MAX_THREADS_PER_MULTI_PROCESSOR;
  int maxBlocksPerMultiProcessor = 32;
  int maxThreadsDim[3] = {INDEX64_GPU_BLOCK_X, INDEX64_GPU_BLOCK_Y, INDEX64_GPU_BLOCK_Z};
  int maxGridSize[3] = {INDEX64_GPU_GRID_X, INDEX64_GPU_GRID_Y, INDEX64_GPU_GRID_Z};
  int regsPerBlock = INDEX64_GPU_REGS_PER_MULTIPROCESSOR;
  int regsPerMultiprocessor = INDEX64_GPU_REGS_PER_MULTIPROCESSOR;
  int l2CacheSize = INDEX64_GPU_L2_CACHE_SIZE;
  int clockRate = 1000000;
  int memoryClockRate = 1000000;
  int memoryBusWidth = 5120;
  int computeMode = 0;
  int integrated = 0;
  int concurrentKernels = 1;
  int unifiedAddressing = 1;
  int managedMemory = 1;
  int canMapHostMemory = 1;
  int cooperativeLaunch = 0;
  int pciBusID = 0;
  int pciDeviceID = 0;
  int pciDomainID = 0;
};

#define INDEX64_DEVICE_ATTRIBUTES(X)                                  \
  X(MaxThreadsPerBlock, 1, maxThreadsPerBlock)                        \
  X(MaxBlockDimX, 2, maxThreadsDim[0])                                \
  X(MaxBlockDimY, 3, maxThreadsDim[1])                                \
  X(MaxBlockDimZ, 4, maxThreadsDim[2])                                \
  X(MaxGridDimX, 5, maxGridSize[0])                                   \
  X(MaxGridDimY, 6, maxGridSize[1])                                   \
  X(MaxGridDimZ, 7, maxGridSize[2])                                   \
  X(MaxSharedMemoryPerBlock, 8, sharedMemPerBlock)                    \
  X(TotalConstantMemory, 9, totalConstMem)                            \
  X(WarpSize, 10, warpSize)                                           \
  X(MaxRegistersPerBlock, 12, regsPerBlock)                           \
  X(ClockRate, 13, clockRate)                                         \
  X(MultiProcessorCount, 16, multiProcessorCount)                     \
  X(Integrated, 18, integrated)                                       \
  X(ComputeMode, 20, computeMode)                                     \
  X(MemoryClockRate, 36, memoryClockRate)                             \
  X(GlobalMemoryBusWidth, 37, memoryBusWidth)                         \
  X(L2CacheSize, 38, l2CacheSize)                                     \
  X(MaxThreadsPerMultiProcessor, 39, maxThreadsPerMultiProcessor)     \
  X(ComputeCapabilityMajor, 75, major)                                \
  X(ComputeCapabilityMinor, 76, minor)                                \
  X(MaxSharedMemoryPerMultiprocessor, 81, sharedMemPerMultiprocessor) \
  X(MaxRegistersPerMultiprocessor, 82, regsPerMultiprocessor)         \
  X(CooperativeLaunch, 95, cooperativeLaunch)                         \
  X(MaxSharedMemoryPerBlockOptin, 97, sharedMemPerBlockOptin)         \
  X(MaxBlocksPerMultiprocessor, 106, maxBlocksPerMultiProcessor)

enum cudaDeviceAttr : int {
#define INDEX64_ATTRIBUTE(name, number, field) cudaDevAttr##name = number,
  INDEX64_DEVICE_ATTRIBUTES(INDEX64_ATTRIBUTE)
#undef INDEX64_ATTRIBUTE
};

inline cudaError_t cudaSetDevice(int device) {
  return device == 0 ? cudaSuccess : index64::host::fail_with(cudaErrorInvalidDevice);
}
inline cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}
inline cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}
inline cudaError_t cudaDeviceReset() { return cudaSuccess; }

enum cudaComputeMode { cudaComputeModeDefault = 0, cudaComputeModeProhibited = 2 };
#define cudaDeviceScheduleBlockingSync 4u
#define cudaDeviceBlockingSync cudaDeviceScheduleBlockingSync
#define cudaDeviceMapHost 8u
inline cudaError_t cudaSetDeviceFlags(unsigned) { return cudaSuccess; }

inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = cudaDeviceProp{};
  return cudaSetDevice(device);
}

inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  static constexpr cudaDeviceProp properties;
  switch (attribute) {
#define INDEX64_ATTRIBUTE(name, number, field)   \
  case cudaDevAttr##name:                        \
    *value = static_cast<int>(properties.field); \
    return cudaSetDevice(device);
    INDEX64_DEVICE_ATTRIBUTES(INDEX64_ATTRIBUTE)
#undef INDEX64_ATTRIBUTE
  }
  return index64::host::fail_with(cudaErrorInvalidValue);
}

#undef INDEX64_DEVICE_ATTRIBUTES

inline cudaError_t cudaMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  *free_bytes = *total_bytes = cudaDeviceProp{}.totalGlobalMem;
  return cudaSuccess;
}
inline cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}
inline cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }
