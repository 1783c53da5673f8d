// Launchers that lean on libraries, whose headers take long to compile.
#include <curand_kernel.h>
#include <thrust/execution_policy.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <cstdint>
#include <cub/cub.cuh>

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
