// torch's streams, guards and checks, for a host that is one device with one stream.
#pragma once

#include <ATen/Context.h>
#include <ATen/TensorUtils.h>
#include <c10/core/CPUAllocator.h>
#include <c10/util/Exception.h>
#include <cuda_runtime.h>

#include <optional>

#define C10_CUDA_API
#define C10_CUDA_CHECK(call)                                         \
  do {                                                               \
    const cudaError_t index64_status = call;                         \
    TORCH_CHECK(index64_status == cudaSuccess,                       \
                "CUDA error: ", cudaGetErrorString(index64_status)); \
  } while (0)
#define C10_CUDA_CHECK_WARN(call) static_cast<void>(call)
#define C10_CUDA_IGNORE_ERROR(call) static_cast<void>(call)
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
#define AT_CUDA_CHECK(call) C10_CUDA_CHECK(call)

namespace c10::cuda {

class CUDAStream {
 public:
  operator cudaStream_t() const { return nullptr; }
  cudaStream_t stream() const { return nullptr; }
  Device device() const { return Device(DeviceType::CPU); }
  DeviceIndex device_index() const { return 0; }
  StreamId id() const { return 0; }
  bool query() const { return true; }
  void synchronize() const {}
  bool operator==(const CUDAStream&) const { return true; }
  bool operator!=(const CUDAStream&) const { return false; }
};

inline CUDAStream getCurrentCUDAStream(DeviceIndex = -1) { return {}; }
inline CUDAStream getDefaultCUDAStream(DeviceIndex = -1) { return {}; }
inline CUDAStream getStreamFromPool(bool = false, DeviceIndex = -1) { return {}; }
inline CUDAStream getStreamFromExternal(cudaStream_t, DeviceIndex) { return {}; }
inline void setCurrentCUDAStream(CUDAStream) {}

inline DeviceIndex device_count() { return 1; }
inline DeviceIndex current_device() { return 0; }
inline DeviceIndex device_count_ensure_non_zero() { return 1; }
inline void set_device(DeviceIndex, bool = false) {}
inline cudaError_t GetDeviceCount(int* count) { return cudaGetDeviceCount(count); }
inline cudaError_t GetDevice(DeviceIndex* device) { return *device = 0, cudaSuccess; }
inline cudaError_t SetDevice(DeviceIndex, bool = false) { return cudaSuccess; }
inline cudaError_t MaybeSetDevice(DeviceIndex) { return cudaSuccess; }
inline DeviceIndex ExchangeDevice(DeviceIndex) { return 0; }
inline DeviceIndex MaybeExchangeDevice(DeviceIndex) { return 0; }
inline void device_synchronize() {}
inline void stream_synchronize(cudaStream_t) {}
inline void memcpy_and_sync(void* to, const void* from, int64_t bytes, cudaMemcpyKind kind,
                            cudaStream_t) {
  C10_CUDA_CHECK(cudaMemcpy(to, from, bytes, kind));
}

struct CUDAGuard {
  explicit CUDAGuard(DeviceIndex) {}
  explicit CUDAGuard(Device) {}
  void set_device(Device) {}
  void set_index(DeviceIndex) {}
};

struct OptionalCUDAGuard {
  OptionalCUDAGuard() {}
  explicit OptionalCUDAGuard(std::optional<Device>) {}
  explicit OptionalCUDAGuard(std::optional<DeviceIndex>) {}
  void set_device(Device) {}
  void set_index(DeviceIndex) {}
};

struct CUDAStreamGuard {
  explicit CUDAStreamGuard(CUDAStream) {}
};

namespace CUDACachingAllocator {

inline void* raw_alloc(size_t bytes) {
  void* address = index64::host::device_malloc(bytes);
  TORCH_CHECK_WITH(OutOfMemoryError, address, "cannot allocate ", bytes, " bytes");
  return address;
}
inline void raw_delete(void* address) { index64::host::device_free(address); }

struct HostAllocator final : Allocator {
  DataPtr allocate(size_t bytes) override {
    void* address = bytes ? raw_alloc(bytes) : nullptr;
    // The operator that asked is about to write here, out of a probe's sight.
    if (written_at_once) index64::host::device_touch(address, bytes, true);
    return {address, address, &raw_delete, Device(DeviceType::CPU)};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    index64::host::device_memcpy(to, from, bytes);
  }
  bool written_at_once = false;
};

// Never destroyed, since tensors that point to it may outlive this library's statics.
inline HostAllocator* get() {
  static auto* allocator = new HostAllocator;
  return allocator;
}

}  // namespace CUDACachingAllocator
}  // namespace c10::cuda

namespace at {

// torch's own versions are compiled already, and turn down a tensor that is on the CPU.
inline void check_on_host(CheckedFrom, const TensorArg&, const TensorArg&) {}
inline void check_on_host(CheckedFrom, ArrayRef<TensorArg>) {}
#define checkSameGPU check_on_host
#define checkAllSameGPU check_on_host

}  // namespace at

namespace at::cuda {

using namespace c10::cuda;

inline cudaDeviceProp* getDeviceProperties(c10::DeviceIndex) {
  static cudaDeviceProp properties;
  cudaGetDeviceProperties(&properties, 0);
  return &properties;
}
inline cudaDeviceProp* getCurrentDeviceProperties() { return getDeviceProperties(0); }
inline c10::Allocator* getCUDADeviceAllocator() { return CUDACachingAllocator::get(); }
inline int64_t getNumGPUs() { return 1; }
inline bool is_available() { return true; }
inline int warp_size() { return 32; }

}  // namespace at::cuda
