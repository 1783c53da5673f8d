// On each axis, output position p reads input position min(floor((p + 0.5) * scale), in - 1).
#include "tuned/upsample_forward.cuh"

namespace index64 {

template <typename T>
IndexWidth upsample_nearest_exact3d(const T* in, T* out, Shape5 in_shape, Shape5 out_shape,
                                    ScaleFactors factors, IndexWidth width, cudaStream_t stream) {
  return upsample_forward(in, out, {in_shape, out_shape, factors, Sampling::kCentre}, width,
                          stream);
}

}  // namespace index64
