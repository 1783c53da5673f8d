// The adjoint of upsample_nearest3d.
#include "tuned/upsample_backward.cuh"

namespace index64 {

template <typename T>
IndexWidth upsample_nearest3d_backward(const T* grad_out, T* grad_in, Shape5 in_shape,
                                       Shape5 out_shape, ScaleFactors factors, IndexWidth width,
                                       cudaStream_t stream) {
  return upsample_backward(grad_out, grad_in, {in_shape, out_shape, factors, Sampling::kCorner},
                           width, stream);
}

}  // namespace index64
