// The maximum of each window and its index within the plane. The first wins, and NaN wins over it.
#include <array>

#include "common/blocks.cuh"

namespace index64::plain {

struct PoolAxis {
  int64_t in, out;
  int taps, stride, padding, dilation;

  // Width: `position` is 64-bit, so its product with the stride is too.
  __device__ int64_t tap(int64_t position, int k) const {
    return position * stride - padding + int64_t{k} * dilation;
  }
  __device__ bool holds(int64_t position) const { return position >= 0 && position < in; }
};

template <typename T>
__global__ void pool_kernel(const T* in, T* out, int64_t* indices, int64_t count, PoolAxis d,
                            PoolAxis h, PoolAxis w) {
  // Width: the built-ins are unsigned 32-bit, so widen before multiplying, not after.
  const int64_t stride = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride) {
    const int64_t row = i / w.out, slice = row / h.out;
    const T* plane = in + slice / d.out * d.in * h.in * w.in;
    int64_t best = -1;  // Width: one plane alone can pass 2^31.
    for (int a = 0; a < d.taps; ++a)
      for (int b = 0; b < h.taps; ++b)
        for (int c = 0; c < w.taps; ++c) {
          const int64_t z = d.tap(slice % d.out, a), y = h.tap(row % h.out, b),
                        x = w.tap(i % w.out, c);
          if (!d.holds(z) || !h.holds(y) || !w.holds(x)) continue;
          const int64_t index = (z * h.in + y) * w.in + x;
          const float value = static_cast<float>(plane[index]);
          if (best < 0 || value > static_cast<float>(plane[best]) || value != value) best = index;
        }
    out[i] = best < 0 ? T{} : plane[best];
    indices[i] = best;
  }
}

using Triple = std::array<int, 3>;

template <typename T>
cudaError_t max_pool3d(const T* in, T* out, int64_t* indices, std::array<int64_t, 5> shape,
                       Triple kernel, Triple stride, Triple padding, Triple dilation,
                       bool ceil_mode, cudaStream_t stream) {
  PoolAxis axes[3];
  int64_t count = shape[0] * shape[1];
  for (int a = 0; a < 3; ++a) {
    const int64_t size = shape[2 + a];
    const int64_t room = size + 2ll * padding[a] - (kernel[a] - 1ll) * dilation[a] - 1 +
                         (ceil_mode ? stride[a] - 1 : 0);
    if (room < 0) return cudaErrorInvalidValue;
    int64_t windows = room / stride[a] + 1;
    if (ceil_mode && (windows - 1) * stride[a] >= size + padding[a]) --windows;
    axes[a] = {size, windows, kernel[a], stride[a], padding[a], dilation[a]};
    count *= windows;
  }
  pool_kernel<<<blocks_for(count), kThreads, 0, stream>>>(in, out, indices, count, axes[0], axes[1],
                                                          axes[2]);
  return cudaGetLastError();
}

}  // namespace index64::plain
