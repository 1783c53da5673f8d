// y = a * x, with one block to a row. Right at every size that its author tried.
#include <cuda_runtime.h>

__global__ void scale_kernel(const float* x, float* y, int cols, float a) {
  const int row = blockIdx.x;
  for (int c = threadIdx.x; c < cols; c += blockDim.x) {
    y[row * cols + c] = a * x[row * cols + c];
  }
}

void scale(const float* x, float* y, int rows, int cols, float a) {
  scale_kernel<<<rows, 256>>>(x, y, cols, a);
}
