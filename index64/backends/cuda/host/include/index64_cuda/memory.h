// Allocation, copies and symbols.
#pragma once

#include "errors.h"
#include "streams.h"

enum cudaMemcpyKind {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault
};

#define cudaMemAttachGlobal 1u
#define cudaHostAllocDefault 0u
#define cudaHostAllocPortable 1u
#define cudaHostAllocMapped 2u
#define cudaHostAllocWriteCombined 4u
#define cudaHostRegisterDefault 0u
#define cudaHostRegisterPortable 1u
#define cudaHostRegisterMapped 2u
#define cudaCpuDeviceId (-1)

inline cudaError_t cudaMalloc(void** address, size_t bytes) {
  index64::host::note_byte_count(bytes);
  *address = bytes ? index64::host::device_malloc(bytes) : nullptr;
  return *address || !bytes ? cudaSuccess : index64::host::fail_with(cudaErrorMemoryAllocation);
}
template <typename T>
cudaError_t cudaMalloc(T** address, size_t bytes) {
  void* memory = nullptr;
  const cudaError_t error = cudaMalloc(&memory, bytes);
  *address = static_cast<T*>(memory);
  return error;
}
template <typename T>
cudaError_t cudaMallocAsync(T** address, size_t bytes, cudaStream_t) {
  return cudaMalloc(address, bytes);
}
template <typename T>
cudaError_t cudaMallocManaged(T** address, size_t bytes, unsigned = cudaMemAttachGlobal) {
  return cudaMalloc(address, bytes);
}
template <typename T>
cudaError_t cudaMallocHost(T** address, size_t bytes, unsigned = 0) {
  return cudaMalloc(address, bytes);
}
template <typename T>
cudaError_t cudaHostAlloc(T** address, size_t bytes, unsigned) {
  return cudaMalloc(address, bytes);
}
template <typename T>
cudaError_t cudaMallocPitch(T** address, size_t* pitch, size_t row_bytes, size_t rows) {
  *pitch = (row_bytes + 511) / 512 * 512;
  return cudaMalloc(address, *pitch * rows);
}
template <typename T>
cudaError_t cudaHostGetDevicePointer(T** device, void* host, unsigned) {
  *device = static_cast<T*>(host);
  return cudaSuccess;
}

inline cudaError_t cudaFree(void* address) {
  if (address) index64::host::device_free(address);
  return cudaSuccess;
}
inline cudaError_t cudaFreeAsync(void* address, cudaStream_t) { return cudaFree(address); }
inline cudaError_t cudaFreeHost(void* address) { return cudaFree(address); }

inline cudaError_t cudaHostRegister(void*, size_t, unsigned) { return cudaSuccess; }
inline cudaError_t cudaHostUnregister(void*) { return cudaSuccess; }
inline cudaError_t cudaMemPrefetchAsync(const void*, size_t, int, cudaStream_t = nullptr) {
  return cudaSuccess;
}

inline cudaError_t cudaMemset(void* address, int byte, size_t bytes) {
  index64::host::note_byte_count(bytes);
  if (bytes == 0) return cudaSuccess;
  // No allocation is that long: a negative size has been widened.
  if (!address || bytes > PTRDIFF_MAX) return index64::host::fail_with(cudaErrorInvalidValue);
  index64::host::device_memset(address, byte, bytes);
  return cudaSuccess;
}
inline cudaError_t cudaMemsetAsync(void* address, int byte, size_t bytes, cudaStream_t = nullptr) {
  return cudaMemset(address, byte, bytes);
}

inline cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind) {
  index64::host::note_byte_count(bytes);
  if (bytes == 0) return cudaSuccess;
  if (!to || !from || bytes > PTRDIFF_MAX) return index64::host::fail_with(cudaErrorInvalidValue);
  index64::host::device_memcpy(to, from, bytes);
  return cudaSuccess;
}
inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                                   cudaStream_t = nullptr) {
  return cudaMemcpy(to, from, bytes, kind);
}

// A __device__ or __constant__ variable is an ordinary global.
template <typename T>
cudaError_t cudaGetSymbolAddress(void** address, const T& symbol) {
  *address = const_cast<void*>(static_cast<const volatile void*>(&symbol));
  return cudaSuccess;
}
template <typename T>
cudaError_t cudaGetSymbolSize(size_t* bytes, const T&) {
  *bytes = sizeof(T);
  return cudaSuccess;
}

namespace index64::host {

// Null, which no copy accepts, where the bytes do not lie within the symbol.
template <typename T>
void* part_of_symbol(const T& symbol, size_t offset, size_t bytes) {
  if (offset > sizeof(T) || bytes > sizeof(T) - offset) return nullptr;
  void* address = nullptr;
  cudaGetSymbolAddress(&address, symbol);
  return static_cast<char*>(address) + offset;
}

}  // namespace index64::host

template <typename T>
cudaError_t cudaMemcpyToSymbol(const T& symbol, const void* from, size_t bytes, size_t offset = 0,
                               cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
  return cudaMemcpy(index64::host::part_of_symbol(symbol, offset, bytes), from, bytes, kind);
}
template <typename T>
cudaError_t cudaMemcpyToSymbolAsync(const T& symbol, const void* from, size_t bytes,
                                    size_t offset = 0, cudaMemcpyKind kind = cudaMemcpyHostToDevice,
                                    cudaStream_t = nullptr) {
  return cudaMemcpyToSymbol(symbol, from, bytes, offset, kind);
}
template <typename T>
cudaError_t cudaMemcpyFromSymbol(void* to, const T& symbol, size_t bytes, size_t offset = 0,
                                 cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
  return cudaMemcpy(to, index64::host::part_of_symbol(symbol, offset, bytes), bytes, kind);
}
template <typename T>
cudaError_t cudaMemcpyFromSymbolAsync(void* to, const T& symbol, size_t bytes, size_t offset = 0,
                                      cudaMemcpyKind kind = cudaMemcpyDeviceToHost,
                                      cudaStream_t = nullptr) {
  return cudaMemcpyFromSymbol(to, symbol, bytes, offset, kind);
}
