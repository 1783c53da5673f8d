// The CUDA runtime's entry points, for one device that has done all work when its call returns.
//
// They are compiled against the toolkit's own header and linked into each library, so they have its
// types, and a probe follows counts through them. Any that is not here needs a GPU.
#include <cuda_runtime_api.h>
#include <index64_runtime.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <map>
#include <utility>

namespace host = index64::host;

namespace {

// More rows than these are copied by a launch, of which a probe need run only some blocks.
constexpr size_t kMostRowsInLauncher = 4096;
constexpr size_t kBytesInBlock = 2048;
constexpr int kMostBlocksPerMultiprocessor = 32;

struct Kernel {
  uint64_t number;
  bool is_librarys;
  void (*run_threads)(const void*);  // null if it has not been built
};

// These are filled by other files' constructors, which may run before this one's.
std::map<const void*, Kernel>& kernels() {
  static std::map<const void*, Kernel> all;
  return all;
}
std::map<const void*, size_t>& variable_sizes() {
  static std::map<const void*, size_t> all;
  return all;
}

// The arguments of a launch are worked out after its shape, and may launch kernels themselves.
struct Shape {
  dim3 grid, block;
  size_t shared_bytes;
};
constexpr int kMostShapes = 16;
Shape shapes[kMostShapes];
int shape_count;

// A call that fails also leaves its error for cudaGetLastError.
cudaError_t fail_with(cudaError_t error) {
  host::last_error() = error;
  return error;
}

host::LaunchConfig config_of(dim3 grid, dim3 block, size_t shared_bytes) {
  const host::Line& caller = *host::index64_caller;
  return {{grid.x, grid.y, grid.z},
          {block.x, block.y, block.z},
          shared_bytes,
          caller.file,
          caller.line};
}

// Returns this launch's own error, and keeps an earlier one for cudaGetLastError.
cudaError_t launch(const host::LaunchConfig& config, void (*run_threads)(const void*),
                   const void* arguments) {
  const host::Line* const caller = host::index64_caller;
  const int earlier = std::exchange(host::last_error(), 0);
  host::run_grid(config, run_threads, arguments);
  host::index64_caller = caller;
  const int error = host::last_error();
  if (!error) host::last_error() = earlier;
  return static_cast<cudaError_t>(error);
}

// Calls `part(row, column, bytes)` for pieces that cover every row.
template <typename Part>
cudaError_t for_each_piece(size_t row_bytes, size_t rows, const Part& part) {
  if (rows > PTRDIFF_MAX / row_bytes) return fail_with(cudaErrorInvalidValue);
  const size_t total = rows * row_bytes;
  size_t per_block = kBytesInBlock;
  while (total / per_block >= INT_MAX) per_block *= 2;
  const auto body = [&] {
    size_t first = host::current.block.x * per_block;
    for (const size_t end = total - first < per_block ? total : first + per_block; first < end;) {
      const size_t column = first % row_bytes;
      const size_t bytes = end - first < row_bytes - column ? end - first : row_bytes - column;
      part(first / row_bytes, column, bytes);
      first += bytes;
    }
  };
  const auto blocks = static_cast<unsigned>((total - 1) / per_block + 1);
  return launch(config_of(blocks, 1, 0), &host::run_threads<decltype(body)>, &body);
}

// Returns null, which no copy accepts, where the bytes do not lie within the symbol.
void* part_of_symbol(const void* symbol, size_t offset, size_t bytes) {
  const size_t size = variable_sizes()[symbol];
  if (offset > size || bytes > size - offset) return nullptr;
  return static_cast<char*>(const_cast<void*>(symbol)) + offset;
}

cudaDeviceProp described() {
  cudaDeviceProp device{};
  snprintf(device.name, sizeof device.name, INDEX64_GPU_NAME);
  device.totalGlobalMem = INDEX64_GPU_TOTAL_MEMORY;
  device.totalConstMem = 65536;
  device.sharedMemPerBlock = INDEX64_GPU_SHARED_MEMORY_PER_BLOCK;
  device.sharedMemPerBlockOptin = INDEX64_GPU_SHARED_MEMORY_PER_BLOCK_OPTIN;
  device.sharedMemPerMultiprocessor = INDEX64_GPU_SHARED_MEMORY_PER_MULTIPROCESSOR;
  device.reservedSharedMemPerBlock = 1024;
  device.memPitch = INT_MAX;
  device.textureAlignment = 512;
  device.major = INDEX64_GPU_MAJOR;
  device.minor = INDEX64_GPU_MINOR;
  device.multiProcessorCount = INDEX64_GPU_MULTI_PROCESSOR_COUNT;
  device.warpSize = INDEX64_GPU_WARP_SIZE;
  device.maxThreadsPerBlock = INDEX64_GPU_MAX_THREADS_PER_BLOCK;
  device.maxThreadsPerMultiProcessor = INDEX64_GPU_MAX_THREADS_PER_MULTI_PROCESSOR;
  device.maxBlocksPerMultiProcessor = kMostBlocksPerMultiprocessor;
  const int blocks[] = {INDEX64_GPU_BLOCK_X, INDEX64_GPU_BLOCK_Y, INDEX64_GPU_BLOCK_Z};
  const int grids[] = {INDEX64_GPU_GRID_X, INDEX64_GPU_GRID_Y, INDEX64_GPU_GRID_Z};
  memcpy(device.maxThreadsDim, blocks, sizeof blocks);
  memcpy(device.maxGridSize, grids, sizeof grids);
  device.regsPerBlock = device.regsPerMultiprocessor = INDEX64_GPU_REGS_PER_MULTIPROCESSOR;
  device.l2CacheSize = INDEX64_GPU_L2_CACHE_SIZE;
  device.memoryBusWidth = 5120;
  device.concurrentKernels = device.unifiedAddressing = 1;
  device.managedMemory = device.canMapHostMemory = 1;
  return device;
}

const cudaDeviceProp& gpu() {
  static const cudaDeviceProp device = described();
  return device;
}

}  // namespace

#define INDEX64_ERRORS(X)                                                \
  X(cudaSuccess, "no error")                                             \
  X(cudaErrorInvalidValue, "invalid argument")                           \
  X(cudaErrorMemoryAllocation, "out of memory")                          \
  X(cudaErrorInvalidConfiguration, "invalid configuration argument")     \
  X(cudaErrorInvalidPitchValue, "invalid pitch argument")                \
  X(cudaErrorInvalidDeviceFunction, "invalid device function")           \
  X(cudaErrorInvalidDevice, "invalid device ordinal")                    \
  X(cudaErrorIllegalAddress, "an illegal memory access was encountered") \
  X(cudaErrorLaunchFailure, "unspecified launch failure")                \
  X(cudaErrorNotSupported, "operation not supported")                    \
  X(cudaErrorUnknown, "unknown error")

// Each of these has nothing to do.
#define INDEX64_IDLE(name, ...) \
  cudaError_t name(__VA_ARGS__) { return cudaSuccess; }

extern "C" {

// lowering/launcher.py calls these two in place of those that register a GPU's code.
void index64_register_kernel(const void* stub, uint64_t number, bool is_librarys,
                             void (*run_threads)(const void*)) {
  // Several files may have the same instantiation of a template.
  if (Kernel& kernel = kernels()[stub]; !kernel.run_threads)
    kernel = {number, is_librarys, run_threads};
}

void index64_register_variable(const void* address, size_t bytes) {
  variable_sizes()[address] = bytes;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, void*) {
  // An exception among the arguments leaves a shape behind, so they lie in a ring.
  shape_count = (shape_count + 1) % kMostShapes;
  shapes[shape_count] = {grid, block, shared_bytes};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes, void*) {
  const Shape& shape = shapes[shape_count];
  *grid = shape.grid, *block = shape.block, *shared_bytes = shape.shared_bytes;
  shape_count = (shape_count + kMostShapes - 1) % kMostShapes;
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t) {
  const auto found = kernels().find(stub);
  if (found == kernels().end()) host::unsupported("it launches a kernel that no .cu file defines");
  const Kernel& kernel = found->second;
  host::LaunchConfig config = config_of(grid, block, shared_bytes);
  config.is_librarys = kernel.is_librarys;
  if (kernel.run_threads) return launch(config, kernel.run_threads, arguments);
  host::note_unbuilt(kernel.number);
  return cudaSuccess;
}

cudaError_t cudaLaunchCooperativeKernel(const void* stub, dim3 grid, dim3 block, void** arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
  return cudaLaunchKernel(stub, grid, block, arguments, shared_bytes, stream);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* stub,
                                void** arguments) {
  return cudaLaunchKernel(stub, config->gridDim, config->blockDim, arguments,
                          config->dynamicSmemBytes, config->stream);
}

// They are those of a kernel that is light on registers and has no static shared memory.
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*) {
  *attributes = {};
  attributes->maxThreadsPerBlock = gpu().maxThreadsPerBlock;
  attributes->numRegs = 32;
  attributes->ptxVersion = attributes->binaryVersion = INDEX64_GPU_CAPABILITY;
  attributes->maxDynamicSharedSizeBytes = INDEX64_GPU_SHARED_MEMORY_PER_BLOCK;
  return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void*, cudaFuncAttribute attribute, int value) {
  const bool is_too_much = attribute == cudaFuncAttributeMaxDynamicSharedMemorySize &&
                           static_cast<size_t>(value) > gpu().sharedMemPerBlockOptin;
  return is_too_much ? fail_with(cudaErrorInvalidValue) : cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void*, int threads,
                                                          size_t shared_bytes) {
  const cudaDeviceProp& device = gpu();
  if (threads <= 0) return fail_with(cudaErrorInvalidValue);
  *blocks = 0;
  if (threads > device.maxThreadsPerBlock || shared_bytes > device.sharedMemPerBlockOptin)
    return cudaSuccess;
  const int by_threads = device.maxThreadsPerMultiProcessor / ((threads + 31) / 32 * 32);
  const int by_memory = static_cast<int>(device.sharedMemPerMultiprocessor /
                                         (shared_bytes + device.reservedSharedMemPerBlock));
  *blocks = std::min({by_threads, by_memory, kMostBlocksPerMultiprocessor});
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* stub,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, stub, threads, shared_bytes);
}

cudaError_t cudaPeekAtLastError() { return static_cast<cudaError_t>(host::last_error()); }

cudaError_t cudaGetLastError() {
  const cudaError_t error = cudaPeekAtLastError();
  if (error != cudaSuccess) host::cleared_error() = error;
  host::last_error() = cudaSuccess;
  return error;
}

const char* cudaGetErrorName(cudaError_t error) {
#define INDEX64_NAME(name, text) \
  if (error == name) return #name;
  INDEX64_ERRORS(INDEX64_NAME)
  return "an error of CUDA's";
}

const char* cudaGetErrorString(cudaError_t error) {
#define INDEX64_TEXT(name, text) \
  if (error == name) return text;
  INDEX64_ERRORS(INDEX64_TEXT)
  return "an error of CUDA's";
}

cudaError_t cudaSetDevice(int device) {
  return device == 0 ? cudaSuccess : fail_with(cudaErrorInvalidDevice);
}
cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
cudaError_t cudaRuntimeGetVersion(int* version) { return *version = CUDART_VERSION, cudaSuccess; }
cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = gpu();
  return cudaSetDevice(device);
}

cudaError_t cudaMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  *free_bytes = *total_bytes = gpu().totalGlobalMem;
  return cudaSuccess;
}

// Any other attribute is 0, which says that the device lacks the feature.
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  constexpr int kKilohertz = 1000000;
  const cudaDeviceProp& of = gpu();
  const std::pair<cudaDeviceAttr, size_t> answers[] = {
      {cudaDevAttrMaxThreadsPerBlock, of.maxThreadsPerBlock},
      {cudaDevAttrMaxBlockDimX, of.maxThreadsDim[0]},
      {cudaDevAttrMaxBlockDimY, of.maxThreadsDim[1]},
      {cudaDevAttrMaxBlockDimZ, of.maxThreadsDim[2]},
      {cudaDevAttrMaxGridDimX, of.maxGridSize[0]},
      {cudaDevAttrMaxGridDimY, of.maxGridSize[1]},
      {cudaDevAttrMaxGridDimZ, of.maxGridSize[2]},
      {cudaDevAttrMaxSharedMemoryPerBlock, of.sharedMemPerBlock},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, of.sharedMemPerBlockOptin},
      {cudaDevAttrMaxSharedMemoryPerMultiprocessor, of.sharedMemPerMultiprocessor},
      {cudaDevAttrReservedSharedMemoryPerBlock, of.reservedSharedMemPerBlock},
      {cudaDevAttrTotalConstantMemory, of.totalConstMem},
      {cudaDevAttrWarpSize, of.warpSize},
      {cudaDevAttrMaxPitch, of.memPitch},
      {cudaDevAttrMaxRegistersPerBlock, of.regsPerBlock},
      {cudaDevAttrMaxRegistersPerMultiprocessor, of.regsPerMultiprocessor},
      {cudaDevAttrClockRate, kKilohertz},
      {cudaDevAttrMemoryClockRate, kKilohertz},
      {cudaDevAttrGlobalMemoryBusWidth, of.memoryBusWidth},
      {cudaDevAttrL2CacheSize, of.l2CacheSize},
      {cudaDevAttrMultiProcessorCount, of.multiProcessorCount},
      {cudaDevAttrMaxThreadsPerMultiProcessor, of.maxThreadsPerMultiProcessor},
      {cudaDevAttrMaxBlocksPerMultiprocessor, of.maxBlocksPerMultiProcessor},
      {cudaDevAttrComputeCapabilityMajor, of.major},
      {cudaDevAttrComputeCapabilityMinor, of.minor},
      {cudaDevAttrUnifiedAddressing, of.unifiedAddressing},
      {cudaDevAttrManagedMemory, of.managedMemory}};
  *value = 0;
  for (const auto& [asked, answer] : answers)
    if (asked == attribute) *value = static_cast<int>(answer);
  return cudaSetDevice(device);
}

cudaError_t cudaMalloc(void** address, size_t bytes) {
  host::note_byte_count(bytes);
  *address = bytes ? host::device_malloc(bytes) : nullptr;
  return *address || !bytes ? cudaSuccess : fail_with(cudaErrorMemoryAllocation);
}
cudaError_t cudaMallocAsync(void** address, size_t bytes, cudaStream_t) {
  return cudaMalloc(address, bytes);
}
cudaError_t cudaMallocManaged(void** address, size_t bytes, unsigned) {
  return cudaMalloc(address, bytes);
}
cudaError_t cudaMallocHost(void** address, size_t bytes) { return cudaMalloc(address, bytes); }
cudaError_t cudaHostAlloc(void** address, size_t bytes, unsigned) {
  return cudaMalloc(address, bytes);
}
cudaError_t cudaMallocPitch(void** address, size_t* pitch, size_t row_bytes, size_t rows) {
  *pitch = (row_bytes + 511) / 512 * 512;
  return cudaMalloc(address, *pitch * rows);
}
cudaError_t cudaHostGetDevicePointer(void** device, void* host, unsigned) {
  return *device = host, cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  *attributes = {};
  attributes->type = cudaMemoryTypeDevice;
  attributes->devicePointer = const_cast<void*>(address);
  return cudaSuccess;
}

cudaError_t cudaFree(void* address) {
  if (address) host::device_free(address);
  return cudaSuccess;
}
cudaError_t cudaFreeAsync(void* address, cudaStream_t) { return cudaFree(address); }
cudaError_t cudaFreeHost(void* address) { return cudaFree(address); }

cudaError_t cudaMemset(void* address, int byte, size_t bytes) {
  host::note_byte_count(bytes);
  if (bytes == 0) return cudaSuccess;
  // No allocation is that long: a negative size has been widened.
  if (!address || bytes > PTRDIFF_MAX) return fail_with(cudaErrorInvalidValue);
  host::device_memset(address, byte, bytes);
  return cudaSuccess;
}
cudaError_t cudaMemsetAsync(void* address, int byte, size_t bytes, cudaStream_t) {
  return cudaMemset(address, byte, bytes);
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind) {
  host::note_byte_count(bytes);
  if (bytes == 0) return cudaSuccess;
  if (!to || !from || bytes > PTRDIFF_MAX) return fail_with(cudaErrorInvalidValue);
  host::device_memcpy(to, from, bytes);
  return cudaSuccess;
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t) {
  return cudaMemcpy(to, from, bytes, kind);
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                         size_t row_bytes, size_t rows, cudaMemcpyKind kind) {
  if (row_bytes == 0 || rows == 0) return cudaSuccess;
  if (row_bytes > std::min(to_pitch, from_pitch) || std::max(to_pitch, from_pitch) > gpu().memPitch)
    return fail_with(cudaErrorInvalidPitchValue);
  if (!to || !from) return fail_with(cudaErrorInvalidValue);
  const auto target = [=](size_t row) { return static_cast<char*>(to) + row * to_pitch; };
  const auto source = [=](size_t row) { return static_cast<const char*>(from) + row * from_pitch; };
  if (rows > kMostRowsInLauncher) {
    return for_each_piece(row_bytes, rows, [&](size_t row, size_t column, size_t bytes) {
      memcpy(target(row) + column, source(row) + column, bytes);
    });
  }
  for (size_t row = 0; row < rows; ++row) cudaMemcpy(target(row), source(row), row_bytes, kind);
  return cudaSuccess;
}
cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                              size_t row_bytes, size_t rows, cudaMemcpyKind kind, cudaStream_t) {
  return cudaMemcpy2D(to, to_pitch, from, from_pitch, row_bytes, rows, kind);
}

// CUDA documents no limit to this pitch, and does not use it for a single row.
cudaError_t cudaMemset2D(void* to, size_t pitch, int byte, size_t row_bytes, size_t rows) {
  if (row_bytes == 0 || rows == 0) return cudaSuccess;
  if (!to || row_bytes > PTRDIFF_MAX || (rows > 1 && row_bytes > pitch))
    return fail_with(cudaErrorInvalidValue);
  const auto target = [=](size_t row) { return static_cast<char*>(to) + row * pitch; };
  if (rows > kMostRowsInLauncher) {
    return for_each_piece(row_bytes, rows, [&](size_t row, size_t column, size_t bytes) {
      memset(target(row) + column, byte, bytes);
    });
  }
  for (size_t row = 0; row < rows; ++row) cudaMemset(target(row), byte, row_bytes);
  return cudaSuccess;
}
cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int byte, size_t row_bytes, size_t rows,
                              cudaStream_t) {
  return cudaMemset2D(to, pitch, byte, row_bytes, rows);
}

cudaError_t cudaGetSymbolAddress(void** address, const void* symbol) {
  return *address = const_cast<void*>(symbol), cudaSuccess;
}
cudaError_t cudaGetSymbolSize(size_t* bytes, const void* symbol) {
  return *bytes = variable_sizes()[symbol], cudaSuccess;
}
cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t bytes, size_t offset,
                               cudaMemcpyKind kind) {
  return cudaMemcpy(part_of_symbol(symbol, offset, bytes), from, bytes, kind);
}
cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes,
                                    size_t offset, cudaMemcpyKind kind, cudaStream_t) {
  return cudaMemcpyToSymbol(symbol, from, bytes, offset, kind);
}
cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset,
                                 cudaMemcpyKind kind) {
  return cudaMemcpy(to, part_of_symbol(symbol, offset, bytes), bytes, kind);
}
cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t bytes, size_t offset,
                                      cudaMemcpyKind kind, cudaStream_t) {
  return cudaMemcpyFromSymbol(to, symbol, bytes, offset, kind);
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  static char only_stream;
  return *stream = reinterpret_cast<cudaStream_t>(&only_stream), cudaSuccess;
}
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  return cudaStreamCreate(stream);
}
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned, int) {
  return cudaStreamCreate(stream);
}
cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
  return *status = cudaStreamCaptureStatusNone, cudaSuccess;
}
cudaError_t cudaLaunchHostFunc(cudaStream_t, cudaHostFn_t function, void* data) {
  return function(data), cudaSuccess;
}

// An event is the time at which it was last recorded.
cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return *event = reinterpret_cast<cudaEvent_t>(new timespec{}), cudaSuccess;
}
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  return cudaEventCreate(event);
}
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return delete reinterpret_cast<timespec*>(event), cudaSuccess;
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t) {
  return clock_gettime(CLOCK_MONOTONIC, reinterpret_cast<timespec*>(event)), cudaSuccess;
}
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  const timespec &first = *reinterpret_cast<timespec*>(start),
                 &last = *reinterpret_cast<timespec*>(end);
  *milliseconds = (last.tv_sec - first.tv_sec) * 1e3f + (last.tv_nsec - first.tv_nsec) * 1e-6f;
  return cudaSuccess;
}

INDEX64_IDLE(cudaDeviceSynchronize)
INDEX64_IDLE(cudaThreadSynchronize)
INDEX64_IDLE(cudaDeviceReset)
INDEX64_IDLE(cudaProfilerStart)
INDEX64_IDLE(cudaProfilerStop)
INDEX64_IDLE(cudaSetDeviceFlags, unsigned)
INDEX64_IDLE(cudaDeviceSetCacheConfig, cudaFuncCache)
INDEX64_IDLE(cudaFuncSetCacheConfig, const void*, cudaFuncCache)
INDEX64_IDLE(cudaHostRegister, void*, size_t, unsigned)
INDEX64_IDLE(cudaHostUnregister, void*)
INDEX64_IDLE(cudaStreamDestroy, cudaStream_t)
INDEX64_IDLE(cudaStreamQuery, cudaStream_t)
INDEX64_IDLE(cudaStreamSynchronize, cudaStream_t)
INDEX64_IDLE(cudaStreamWaitEvent, cudaStream_t, cudaEvent_t, unsigned)
INDEX64_IDLE(cudaEventQuery, cudaEvent_t)
INDEX64_IDLE(cudaEventSynchronize, cudaEvent_t)
#if CUDART_VERSION >= 13000
INDEX64_IDLE(cudaMemPrefetchAsync, const void*, size_t, cudaMemLocation, unsigned, cudaStream_t)
#else
INDEX64_IDLE(cudaMemPrefetchAsync, const void*, size_t, int, cudaStream_t)
#endif

}  // extern "C"
