// y = a * x, with one block to a row, and 64-bit indices.
#include <cuda_runtime.h>

#include <cstdint>

__global__ void scale_kernel(const float* x, float* y, int cols, float a) {
  // 64 bits, so that row * cols is computed in 64 bits.
  const int64_t row = blockIdx.x;
  // 64 bits, because the last step can pass INT_MAX even though cols does not.
  for (int64_t c = threadIdx.x; c < cols; c += blockDim.x) {
    y[row * cols + c] = a * x[row * cols + c];
  }
}

void scale(const float* x, float* y, int rows, int cols, float a) {
  scale_kernel<<<rows, 256>>>(x, y, cols, a);
}
