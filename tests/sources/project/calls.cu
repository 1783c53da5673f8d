// Launchers that take more than plain tensors. `Index` is int or int64_t.
#include <cstdint>

template <typename Index>
__global__ void firsts_kernel(const float* x, const int* offsets, float* out, int width) {
  if (offsets[blockIdx.x] == offsets[blockIdx.x + 1]) return;
  out[blockIdx.x] = x[static_cast<Index>(offsets[blockIdx.x]) * width];  // narrow in firsts
}

template <typename Index>
void firsts(const float* x, const int* offsets, float* out, int segments, int width) {
  firsts_kernel<Index><<<segments, 1>>>(x, offsets, out, width);
}

template <typename Index>
__global__ void scatter(float* table, const int* ids, const float* const* sources) {
  const Index at = static_cast<Index>(ids[blockIdx.x]) * 64 + threadIdx.x;  // narrow in scatter
  table[at] = sources[0][blockIdx.x] + sources[1][blockIdx.x];
}

template <typename Offset>
__global__ void through_ptx(const float* x, float* y) {
  const Offset at = static_cast<Offset>(blockIdx.x * int64_t{64} + threadIdx.x);  // narrow in ptx
  float value;
  asm("ld.global.nc.f32 %0, [%1];" : "=f"(value) : "l"(x + at));
  y[blockIdx.x * int64_t{64} + threadIdx.x] = value;
}

template <typename T>
__global__ void fill_kernel(T* x, T value) {
  x[blockIdx.x] = value;
}

struct Kernels {
  static void clear(float* x, int64_t n) { fill_kernel<<<n, 1>>>(x, 0.f); }
  static void clear(int* x, int64_t n, int value = 7) { fill_kernel<<<n, 1>>>(x, value); }
};
