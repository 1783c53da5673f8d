// On each axis, output position p reads input position min(floor((p + 0.5) * scale), in - 1).
#include <array>

#include "common/nearest_axis.cuh"

namespace index64::plain {

template <typename T>
__global__ void resize_kernel(const T* in, T* out, int64_t count, NearestAxis d, NearestAxis h,
                              NearestAxis w) {
  // Width: the built-ins are unsigned 32-bit, so widen before multiplying, not after.
  const int64_t stride = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride) {
    // Width: any one axis can pass 2^31, and either tensor can be the large one.
    const int64_t row = i / w.out, slice = row / h.out, plane = slice / d.out;
    const int64_t z = d.source(slice % d.out), y = h.source(row % h.out), x = w.source(i % w.out);
    out[i] = in[((plane * d.in + z) * h.in + y) * w.in + x];
  }
}

template <typename T>
cudaError_t upsample_nearest_exact3d(const T* in, T* out, std::array<int64_t, 5> in_shape,
                                     std::array<int64_t, 5> out_shape,
                                     std::array<double, 3> factors, cudaStream_t stream) {
  const auto axis = [&](int a) {
    return NearestAxis(in_shape[2 + a], out_shape[2 + a], factors[a], 1);
  };
  int64_t count = 1;
  for (const int64_t size : out_shape) count *= size;
  resize_kernel<<<blocks_for(count), kThreads, 0, stream>>>(in, out, count, axis(0), axis(1),
                                                            axis(2));
  return cudaGetLastError();
}

}  // namespace index64::plain
