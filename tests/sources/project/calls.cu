// Launchers that take more than plain tensors, or lean on libraries. `Index` is int or int64_t.
#include <curand_kernel.h>
#include <thrust/execution_policy.h>
#include <thrust/fill.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <cstdint>
#include <cub/cub.cuh>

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

struct Kernels {
  static void clear(float* x, int64_t n) { thrust::fill(thrust::device, x, x + n, 0.f); }
  static void clear(int* x, int64_t n, int value = 7) {
    thrust::fill(thrust::device, x, x + n, value);
  }
};

template <typename Count>
void running_sum(const int* x, int* sums, int64_t n) {
  const Count count = static_cast<Count>(n);  // narrow in running_sum
  size_t bytes = 0;
  void* scratch = nullptr;
  cub::DeviceScan::InclusiveSum(scratch, bytes, x, sums, count);
  cudaMalloc(&scratch, bytes);
  cub::DeviceScan::InclusiveSum(scratch, bytes, x, sums, count);  // sums in an int
  cudaFree(scratch);
}

void sort_and_scan(int* x, int* sums, int n) {
  thrust::sort(thrust::device, x, x + n);
  thrust::exclusive_scan(thrust::device, x, x + n, sums);
}

__global__ void philox(uint32_t* out) {
  curandStatePhilox4_32_10_t state;
  curand_init(0, 0, 0, &state);
  for (int i = 0; i < 4; ++i) out[i] = curand(&state);
}
