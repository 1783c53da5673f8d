#include <cstdint>

__global__ void twice(const float* x, float* y, int64_t n) {
  const INDEX i = static_cast<INDEX>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) y[i] = 2 * x[i];
}

void idle(float*, int64_t) {}
