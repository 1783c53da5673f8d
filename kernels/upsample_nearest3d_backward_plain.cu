// The adjoint of upsample_nearest3d: each input sums the outputs that read it.
#include <array>

#include "common/nearest_axis.cuh"

namespace index64::plain {

template <typename T>
__global__ void resize_backward_kernel(const T* grad_out, T* grad_in, int64_t count, NearestAxis d,
                                       NearestAxis h, NearestAxis w) {
  // Width: the built-ins are unsigned 32-bit, so widen before multiplying, not after.
  const int64_t stride = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride) {
    // Width: any one axis can pass 2^31, and either tensor can be the large one.
    const int64_t row = i / w.in, slice = row / h.in, plane = slice / d.in;
    const int64_t z0 = d.first_reader(slice % d.in), z1 = d.first_reader(slice % d.in + 1);
    const int64_t y0 = h.first_reader(row % h.in), y1 = h.first_reader(row % h.in + 1);
    const int64_t x0 = w.first_reader(i % w.in), x1 = w.first_reader(i % w.in + 1);
    float sum = 0;
    for (int64_t z = z0; z < z1; ++z)
      for (int64_t y = y0; y < y1; ++y)
        for (int64_t x = x0; x < x1; ++x)
          sum += static_cast<float>(grad_out[((plane * d.out + z) * h.out + y) * w.out + x]);
    grad_in[i] = static_cast<T>(sum);
  }
}

template <typename T>
cudaError_t upsample_nearest3d_backward(const T* grad_out, T* grad_in,
                                        std::array<int64_t, 5> in_shape,
                                        std::array<int64_t, 5> out_shape,
                                        std::array<double, 3> factors, cudaStream_t stream) {
  const auto axis = [&](int a) {
    return NearestAxis(in_shape[2 + a], out_shape[2 + a], factors[a], 0);
  };
  int64_t count = 1;
  for (const int64_t size : in_shape) count *= size;
  resize_backward_kernel<<<blocks_for(count), kThreads, 0, stream>>>(grad_out, grad_in, count,
                                                                     axis(0), axis(1), axis(2));
  return cudaGetLastError();
}

}  // namespace index64::plain
