// Kernels that repeat x all along out, and break in a whole launch on the host and on a GPU.
// Each thread moves 16 bytes.
#include "table.cuh"

constexpr int kInputBytes = 16 * 4099;

// A negative offset is passed over, so that the fault leaves elements to count and not a crash.
__device__ inline void copy_vector(const Byte* x, Byte* out, int64_t at, int64_t n) {
  if (at < 0) return;
  if (at + 16 <= n) {
    *reinterpret_cast<uint4*>(out + at) = *reinterpret_cast<const uint4*>(x + at % kInputBytes);
  } else {
    for (; at < n; ++at) out[at] = x[at % kInputBytes];
  }
}

// A compiler may take a signed product to fit, and so widen it. It may not widen a volatile.
template <typename Index>
__global__ void signed_kernel(const Byte* x, Byte* out, int64_t n) {
  const Index vector = thread_number();
  const volatile Index offset = vector * 16;
  copy_vector(x, out, offset, n);
}

template <typename Index>
void signed_offset(Call c) {
  signed_kernel<Index><<<blocks_for(c.n, 16 * 256), 256>>>(c.x, c.out, c.n);
}

template <typename Index>
__global__ void unsigned_kernel(const Byte* x, Byte* out, int64_t n) {
  const int64_t offset = (Index{blockIdx.x} * blockDim.x + threadIdx.x) * 16;
  copy_vector(x, out, offset, n);
}

template <typename Index>
void unsigned_offset(Call c) {
  unsigned_kernel<Index><<<blocks_for(c.n, 16 * 256), 256>>>(c.x, c.out, c.n);
}

void launch(const char* name, const void* x, const int* ids, void* out, int64_t n, int64_t cols) {
  launch_named({{"signed", signed_offset<int>},
                {"signed_fixed", signed_offset<int64_t>},
                {"unsigned", unsigned_offset<unsigned>},
                {"unsigned_fixed", unsigned_offset<int64_t>}},
               name, x, ids, out, n, cols);
}
