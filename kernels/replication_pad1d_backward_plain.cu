// The adjoint of replication_pad1d: each input column sums the output columns that read it.
#include <array>

#include "common/blocks.cuh"

namespace index64::plain {

template <typename T>
__global__ void pad_backward_kernel(const T* grad_out, T* grad_in, int64_t count, int64_t in_width,
                                    int64_t out_width, int64_t left) {
  // Width: the built-ins are unsigned 32-bit, so widen before multiplying, not after.
  const int64_t stride = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride) {
    // Width: one row alone can pass 2^31, and so can a padding.
    const int64_t row = i / in_width, column = i % in_width;
    const int64_t first = column == 0 ? 0 : max(column + left, int64_t{0});
    const int64_t end = column == in_width - 1 ? out_width : min(column + left + 1, out_width);
    float sum = 0;
    for (int64_t j = first; j < end; ++j) sum += static_cast<float>(grad_out[row * out_width + j]);
    grad_in[i] = static_cast<T>(sum);
  }
}

template <typename T>
cudaError_t replication_pad1d_backward(const T* grad_out, T* grad_in, std::array<int64_t, 3> shape,
                                       std::array<int64_t, 2> sides, cudaStream_t stream) {
  const int64_t out_width = shape[2] + sides[0] + sides[1];
  if (shape[2] < 1 || out_width < 1) return cudaErrorInvalidValue;
  const int64_t count = shape[0] * shape[1] * shape[2];
  pad_backward_kernel<<<blocks_for(count), kThreads, 0, stream>>>(grad_out, grad_in, count,
                                                                  shape[2], out_width, sides[0]);
  return cudaGetLastError();
}

}  // namespace index64::plain
