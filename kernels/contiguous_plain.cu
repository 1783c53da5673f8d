// A dense copy of a strided view of rank up to 9.
#include <vector>

#include "common/blocks.cuh"

namespace index64::plain {

constexpr int kMaxRank = 9;

// Width: a view of few elements can have a stride past 2^31.
struct View {
  int rank;
  int64_t shape[kMaxRank], strides[kMaxRank];
};

template <typename T>
__global__ void copy_kernel(const T* in, T* out, int64_t count, View view) {
  // Width: the built-ins are unsigned 32-bit, so widen before multiplying, not after.
  const int64_t stride = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride) {
    int64_t rest = i, offset = 0;
    for (int dim = view.rank - 1; dim >= 0; --dim) {
      offset += rest % view.shape[dim] * view.strides[dim];
      rest /= view.shape[dim];
    }
    out[i] = in[offset];
  }
}

template <typename T>
cudaError_t contiguous(const T* in, T* out, std::vector<int64_t> shape,
                       std::vector<int64_t> strides, cudaStream_t stream) {
  if (shape.size() > kMaxRank || strides.size() != shape.size()) return cudaErrorInvalidValue;
  View view{static_cast<int>(shape.size()), {}, {}};
  int64_t count = 1;
  for (int dim = 0; dim < view.rank; ++dim) {
    view.shape[dim] = shape[dim];
    view.strides[dim] = strides[dim];
    count *= shape[dim];
  }
  copy_kernel<<<blocks_for(count), kThreads, 0, stream>>>(in, out, count, view);
  return cudaGetLastError();
}

}  // namespace index64::plain
