// What an extension takes from torch's CUDA libraries, for one device with one stream.
//
// It is compiled against the installed torch's headers. Any function that is not here needs a GPU.
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/cuda/CUDAContext.h>
#include <ATen/cuda/CUDAGeneratorImpl.h>
#include <ATen/cuda/EmptyTensor.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/FakeGuardImpl.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <index64_runtime.h>

namespace host = index64::host;

namespace {

const c10::Device kGpu(c10::kCUDA, 0);
// Every call gets the same seed, so that a kernel repeats itself.
constexpr uint64_t kSeed = 42;

void* allocate_bytes(size_t bytes) {
  void* address = bytes ? host::device_malloc(bytes) : nullptr;
  TORCH_CHECK_WITH(OutOfMemoryError, address || !bytes, "cannot allocate ", bytes, " bytes");
  return address;
}

struct DeviceAllocator final : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    void* address = allocate_bytes(bytes);
    // The operator that asked is about to write here, out of a probe's sight.
    if (is_written_at_once) host::device_touch(address, bytes, true);
    return {address, address, &host::device_free, c10::Device(c10::kCPU)};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    host::device_memcpy(to, from, bytes);
  }
  bool is_written_at_once = false;
};

// It is never destroyed, since tensors that point to it may outlive this library's statics.
DeviceAllocator* const device_allocator = new DeviceAllocator;

// CUDAAllocator has dozens of pure virtual functions, and each release has others. So its table of
// them is made by hand, as the Itanium ABI lays it out, and only those that launchers use are set.
class AllocatorTable {
 public:
  using Real = c10::cuda::CUDACachingAllocator::CUDAAllocator;

  AllocatorTable() {
    for (void*& each : functions_)
      each = reinterpret_cast<void*>(+[] { host::needs_gpu("torch's caching allocator"); });
    set(
        &c10::Allocator::allocate,
        +[](void*, size_t bytes) { return device_allocator->allocate(bytes); });
    set(&Real::raw_alloc, +[](void*, size_t bytes) { return allocate_bytes(bytes); });
    set(&Real::raw_alloc_with_stream, +[](void*, size_t bytes) { return allocate_bytes(bytes); });
    set(&Real::raw_delete, +[](void*, void* address) { host::device_free(address); });
  }

 private:
  // A pointer to a virtual function holds its offset in the table, plus 1 on x86.
  template <typename Member, typename Function>
  void set(Member member, Function* function) {
    size_t offset;
    memcpy(&offset, &member, sizeof offset);
    functions_[offset / sizeof(void*)] = reinterpret_cast<void*>(function);
  }

  [[maybe_unused]] void** table_ = functions_;
  void* functions_[128];
};

struct Placed : c10::TensorImpl {
  static constexpr auto kDevice = &Placed::device_opt_;
};

}  // namespace

// These three are for host/extension_memory.py.
extern "C" {
#pragma GCC visibility push(default)

// `use` is 0 to stop, 1 for lazy memory, 2 for memory in use.
void index64_device_allocate(int use) {
  static c10::Allocator* const usual = c10::GetCPUAllocator();
  device_allocator->is_written_at_once = use == 2;
  c10::SetCPUAllocator(use ? device_allocator : usual);
}

// Makes the tensor say that it is on the GPU, or on the CPU. Its memory stays where it is.
void index64_device_place(c10::TensorImpl* tensor, bool on_gpu) {
  const c10::Device device = on_gpu ? kGpu : c10::Device(c10::kCPU);
  tensor->_change_backend_component_keys(device);
  tensor->*Placed::kDevice = device;
}

// Swaps what torch's device guards use for CUDA with an idle one, or back again.
void index64_device_swap_guard() {
  static const c10::impl::DeviceGuardImplInterface* other =
      new c10::impl::FakeGuardImpl<c10::kCUDA>;
  other = c10::impl::device_guard_impl_registry[static_cast<int>(c10::kCUDA)].exchange(other);
}

#pragma GCC visibility pop
}

namespace c10::cuda {

std::atomic<CUDACachingAllocator::CUDAAllocator*> CUDACachingAllocator::allocator =
    reinterpret_cast<AllocatorTable::Real*>(new AllocatorTable);

DeviceIndex device_count() noexcept { return 1; }
DeviceIndex device_count_ensure_non_zero() { return 1; }
DeviceIndex current_device() { return 0; }
void set_device(DeviceIndex, bool) {}
void device_synchronize() {}
void warn_or_error_on_sync() {}
void SetTargetDevice() {}
cudaError_t GetDeviceCount(int* count) { return cudaGetDeviceCount(count); }
cudaError_t GetDevice(DeviceIndex* device) { return *device = 0, cudaSuccess; }
cudaError_t SetDevice(DeviceIndex device, bool) { return cudaSetDevice(device); }
cudaError_t MaybeSetDevice(DeviceIndex device) { return cudaSetDevice(device); }
DeviceIndex ExchangeDevice(DeviceIndex) { return 0; }
DeviceIndex MaybeExchangeDevice(DeviceIndex) { return 0; }

CUDAStream getDefaultCUDAStream(DeviceIndex) { return CUDAStream(Stream(Stream::DEFAULT, kGpu)); }
CUDAStream getCurrentCUDAStream(DeviceIndex) { return getDefaultCUDAStream(); }
CUDAStream getStreamFromPool(bool, DeviceIndex) { return getDefaultCUDAStream(); }
CUDAStream getStreamFromPool(int, DeviceIndex) { return getDefaultCUDAStream(); }
CUDAStream getStreamFromExternal(cudaStream_t, DeviceIndex) { return getDefaultCUDAStream(); }
void setCurrentCUDAStream(CUDAStream) {}
cudaStream_t CUDAStream::stream() const { return nullptr; }

CUDAKernelLaunchRegistry& CUDAKernelLaunchRegistry::get_singleton_ref() {
  alignas(CUDAKernelLaunchRegistry) static char unused[sizeof(CUDAKernelLaunchRegistry)];
  return *reinterpret_cast<CUDAKernelLaunchRegistry*>(unused);
}
bool CUDAKernelLaunchRegistry::has_failed() const { return false; }
DeviceAssertionsData* CUDAKernelLaunchRegistry::get_uvm_assertions_ptr_for_current_device() {
  return nullptr;
}
uint32_t CUDAKernelLaunchRegistry::insert(const char*, const char*, uint32_t, const char*,
                                          int32_t) {
  return 0;
}

}  // namespace c10::cuda

namespace at {

// The CPU's generator stands for the GPU's, since nothing here looks into it.
c10::DeviceType CUDAGeneratorImpl::device_type() { return kCPU; }
PhiloxCudaState CUDAGeneratorImpl::philox_cuda_state(uint64_t) { return {kSeed, 0}; }
std::pair<uint64_t, uint64_t> CUDAGeneratorImpl::philox_engine_inputs(uint64_t) {
  return {kSeed, 0};
}
const Generator& cuda::detail::getDefaultCUDAGenerator(DeviceIndex) {
  return at::detail::getDefaultCPUGenerator();
}

cudaDeviceProp* cuda::getDeviceProperties(DeviceIndex) {
  static cudaDeviceProp properties;
  cudaGetDeviceProperties(&properties, 0);
  return &properties;
}
cudaDeviceProp* cuda::getCurrentDeviceProperties() { return getDeviceProperties(0); }
int cuda::warp_size() { return INDEX64_GPU_WARP_SIZE; }
c10::Allocator* cuda::getCUDADeviceAllocator() { return device_allocator; }

TensorBase detail::empty_cuda(IntArrayRef size, const TensorOptions& options) {
  return at::empty(size, options.device(kGpu));
}
TensorBase detail::empty_cuda(IntArrayRef size, ScalarType dtype, std::optional<Device>,
                              std::optional<MemoryFormat> format) {
  return at::empty(size, at::dtype(dtype).device(kGpu), format);
}
TensorBase detail::empty_cuda(IntArrayRef size, std::optional<ScalarType> dtype,
                              std::optional<Layout> layout, std::optional<Device>,
                              std::optional<bool>, std::optional<MemoryFormat> format) {
  return at::empty(size, dtype, layout, kGpu, false, format);
}

}  // namespace at

// These differ between releases, in their parameters or in being inline, so they go by their
// symbols.
#define INDEX64_SYMBOL(name, symbol, Result, ...) \
  Result name(__VA_ARGS__) __asm__(symbol);       \
  Result name(__VA_ARGS__)
#define INDEX64_CHECK "_ZN3c104cuda29c10_cuda_check_implementationEiPKcS2_"

namespace index64::torch_api {

INDEX64_SYMBOL(check, INDEX64_CHECK "jb", void, int32_t error) {
  if (!error) return;
  static_cast<void>(cudaGetLastError());
  TORCH_CHECK(false, "CUDA error: ", cudaGetErrorString(static_cast<cudaError_t>(error)));
}
INDEX64_SYMBOL(check_with_log, INDEX64_CHECK "jbPNS0_19CUDAErrorLogCaptureE", void, int32_t error) {
  check(error);
}
INDEX64_SYMBOL(capture_log, "_ZN3c104cuda19CUDAErrorLogCaptureC1Ev", void) {}
INDEX64_SYMBOL(query, "_ZNK3c104cuda10CUDAStream5queryEv", bool) { return true; }
INDEX64_SYMBOL(synchronize, "_ZNK3c104cuda10CUDAStream11synchronizeEv", void) {}

// Those of the stable ABI each give a null handle or device 0, and report success.
#define INDEX64_GIVES_NULL(name) \
  INDEX64_SYMBOL(name##_, #name, int32_t, intptr_t, void** handle) { return *handle = nullptr, 0; }
INDEX64_GIVES_NULL(aoti_torch_get_current_cuda_stream)
INDEX64_GIVES_NULL(aoti_torch_get_current_stream)
INDEX64_GIVES_NULL(aoti_torch_create_device_guard)
INDEX64_GIVES_NULL(aoti_torch_stream_id)
INDEX64_GIVES_NULL(torch_stream_native_handle)
INDEX64_SYMBOL(device_index, "aoti_torch_get_current_device_index", int32_t, int32_t* index) {
  return *index = 0;
}
INDEX64_SYMBOL(set_guard, "aoti_torch_device_guard_set_index", int32_t) { return 0; }
INDEX64_SYMBOL(delete_guard, "aoti_torch_delete_device_guard", int32_t) { return 0; }
INDEX64_SYMBOL(delete_stream, "aoti_torch_delete_stream", int32_t) { return 0; }
INDEX64_SYMBOL(check_for_message, "torch_c10_cuda_check_msg", int32_t, int32_t error) {
  return check(error), 0;
}

}  // namespace index64::torch_api
