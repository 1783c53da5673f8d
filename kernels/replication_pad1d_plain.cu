// out[n, c, j] = in[n, c, clamp(j - left, 0, W - 1)]. Either padding may be negative.
#include <array>

#include "common/blocks.cuh"

namespace index64::plain {

template <typename T>
__global__ void pad_kernel(const T* in, T* out, int64_t count, int64_t in_width, int64_t out_width,
                           int64_t left) {
  // Width: the built-ins are unsigned 32-bit, so widen before multiplying, not after.
  const int64_t stride = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride) {
    // Width: one row alone can pass 2^31, and so can a padding.
    const int64_t row = i / out_width, column = i % out_width;
    const int64_t source = min(max(column - left, int64_t{0}), in_width - 1);
    out[i] = in[row * in_width + source];
  }
}

template <typename T>
cudaError_t replication_pad1d(const T* in, T* out, std::array<int64_t, 3> shape,
                              std::array<int64_t, 2> sides, cudaStream_t stream) {
  const int64_t out_width = shape[2] + sides[0] + sides[1];
  if (shape[2] < 1 || out_width < 1) return cudaErrorInvalidValue;
  const int64_t count = shape[0] * shape[1] * out_width;
  pad_kernel<<<blocks_for(count), kThreads, 0, stream>>>(in, out, count, shape[2], out_width,
                                                         sides[0]);
  return cudaGetLastError();
}

}  // namespace index64::plain
