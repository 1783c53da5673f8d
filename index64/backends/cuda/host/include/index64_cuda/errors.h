// The runtime API's error codes.
#pragma once

#include "qualifiers.h"

#define INDEX64_CUDA_ERRORS(X)                                                     \
  X(cudaSuccess, 0, "no error")                                                    \
  X(cudaErrorInvalidValue, 1, "invalid argument")                                  \
  X(cudaErrorMemoryAllocation, 2, "out of memory")                                 \
  X(cudaErrorInitializationError, 3, "initialization error")                       \
  X(cudaErrorCudartUnloading, 4, "driver shutting down")                           \
  X(cudaErrorInvalidConfiguration, 9, "invalid configuration argument")            \
  X(cudaErrorInvalidPitchValue, 12, "invalid pitch argument")                      \
  X(cudaErrorInvalidSymbol, 13, "invalid device symbol")                           \
  X(cudaErrorInvalidDevicePointer, 17, "invalid device pointer")                   \
  X(cudaErrorInvalidMemcpyDirection, 21, "invalid copy direction for memcpy")      \
  X(cudaErrorInsufficientDriver, 35, "driver is too old")                          \
  X(cudaErrorInvalidDeviceFunction, 98, "invalid device function")                 \
  X(cudaErrorNoDevice, 100, "no CUDA-capable device is detected")                  \
  X(cudaErrorInvalidDevice, 101, "invalid device ordinal")                         \
  X(cudaErrorNoKernelImageForDevice, 209, "no kernel image for this device")       \
  X(cudaErrorInvalidResourceHandle, 400, "invalid resource handle")                \
  X(cudaErrorNotReady, 600, "device not ready")                                    \
  X(cudaErrorIllegalAddress, 700, "an illegal memory access was encountered")      \
  X(cudaErrorLaunchOutOfResources, 701, "too many resources requested for launch") \
  X(cudaErrorLaunchTimeout, 702, "the launch timed out")                           \
  X(cudaErrorPeerAccessAlreadyEnabled, 704, "peer access is already enabled")      \
  X(cudaErrorAssert, 710, "device-side assert triggered")                          \
  X(cudaErrorMisalignedAddress, 716, "misaligned address")                         \
  X(cudaErrorLaunchFailure, 719, "unspecified launch failure")                     \
  X(cudaErrorNotSupported, 801, "operation not supported")                         \
  X(cudaErrorUnknown, 999, "unknown error")

enum cudaError : int {
#define INDEX64_ERROR(name, number, text) name = number,
  INDEX64_CUDA_ERRORS(INDEX64_ERROR)
#undef INDEX64_ERROR
};
using cudaError_t = cudaError;

inline const char* cudaGetErrorName(cudaError_t error) {
#define INDEX64_ERROR(name, number, text) \
  if (error == name) return #name;
  INDEX64_CUDA_ERRORS(INDEX64_ERROR)
#undef INDEX64_ERROR
  return "unrecognized error code";
}

inline const char* cudaGetErrorString(cudaError_t error) {
#define INDEX64_ERROR(name, number, text) \
  if (error == name) return text;
  INDEX64_CUDA_ERRORS(INDEX64_ERROR)
#undef INDEX64_ERROR
  return "unrecognized error code";
}

#undef INDEX64_CUDA_ERRORS

inline cudaError_t cudaPeekAtLastError() {
  return static_cast<cudaError_t>(index64::host::last_error());
}

inline cudaError_t cudaGetLastError() {
  const cudaError_t error = cudaPeekAtLastError();
  if (error != cudaSuccess) index64::host::cleared_error() = error;
  index64::host::last_error() = cudaSuccess;
  return error;
}

namespace index64::host {

// A call that fails also leaves its error for cudaGetLastError.
inline cudaError_t fail_with(cudaError_t error) {
  last_error() = error;
  return error;
}

}  // namespace index64::host
