// The maximum of each window of (N, C, D, H, W), and its position within its (D, H, W) plane.
// The first maximum wins, and NaN wins over any number.
#include "strips.cuh"

namespace index64 {

using Triple = std::array<int, 3>;

template <typename Index>
struct PoolAxis {
  Index in;
  int kernel, stride, padding, dilation;

  struct Taps {
    Index first;
    int count;
  };

  // The taps of one window that fall inside the input.
  __device__ Taps taps(Index position) const {
    Taps inside{position * stride - padding, kernel};
    while (inside.count > 0 && inside.first < 0) inside.first += dilation, --inside.count;
    while (inside.count > 0 && in - inside.first <= (inside.count - 1) * dilation) --inside.count;
    return inside;
  }
};

template <typename T, typename Index>
__global__ void max_pool3d_kernel(const T* __restrict__ in, T* __restrict__ out,
                                  int64_t* __restrict__ indices, Strips<Index, 1> strips,
                                  PoolAxis<Index> depth, PoolAxis<Index> height,
                                  PoolAxis<Index> width) {
  strips.for_each([&](Index col, int, auto for_each_row) {
    const auto w = width.taps(col);
    for_each_row([&](const auto& row) {
      const auto d = depth.taps(row.d), h = height.taps(row.h);
      // All the arithmetic in Index is done once for each line of the window.
      const T* plane = in + row.plane * depth.in * height.in * width.in;
      const T* best_at = nullptr;
      Wide<T> best = 0;
      if constexpr (!std::is_integral_v<T>) best = -__builtin_huge_valf();
      for (int i = 0; i < d.count; ++i) {
        const Index slice = d.first + i * depth.dilation;
        for (int j = 0; j < h.count; ++j) {
          const T* at =
              plane + (slice * height.in + h.first + j * height.dilation) * width.in + w.first;
          for (int k = 0; k < w.count; ++k, at += width.dilation) {
            const Wide<T> value = *at;
            if (!best_at || value > best || value != value) best = value, best_at = at;
          }
        }
      }
      out[row.offset] = static_cast<T>(best);
      // One plane can pass 2^31 by itself, which is why indices are 64-bit.
      indices[row.offset] = best_at ? best_at - plane : -1;
    });
  });
}

template <typename T>
IndexWidth max_pool3d(const T* in, T* out, int64_t* indices, Shape5 shape, Triple kernel,
                      Triple stride, Triple padding, Triple dilation, bool ceil_mode,
                      IndexWidth width, cudaStream_t stream) {
  const auto in_count = element_count(shape);
  Shape5 out_shape = shape;
  int64_t reach = 0;  // the furthest that a window can lie along an axis
  for (int axis = 0; axis < 3; ++axis) {
    const auto size = shape[2 + axis];
    const int step = stride[axis], pad = padding[axis];
    const int64_t window = element_count({kernel[axis] > 0 ? kernel[axis] - 1 : 0, dilation[axis]});
    const auto room =
        size > INT64_MAX / 2 ? -1 : size + 2 * pad - window - 1 + (ceil_mode ? step - 1 : 0);
    if (size < 1 || kernel[axis] < 1 || step < 1 || dilation[axis] < 1 || pad < 0 ||
        pad > kernel[axis] / 2 || window >= INT32_MAX || room < 0)
      refuse("cannot pool ", shape, " with kernel ", kernel, ", stride ", stride, ", padding ",
             padding, " and dilation ", dilation, ": a window must fit, span under 2^31 - 1, and ",
             "be padded by at most half its kernel");
    auto& windows = out_shape[2 + axis] = room / step + 1;
    if (ceil_mode && (windows - 1) * step >= size + pad) --windows;
    if (size + pad + window > reach) reach = size + pad + window;
  }
  const auto out_count = element_count(out_shape);
  const auto strips = strip_count<1>(out_shape);
  return with_index_type(width, {in_count, out_count, reach}, strips, [&](auto index) {
    using Index = decltype(index);
    const auto axis = [&](int i) {
      return PoolAxis<Index>{static_cast<Index>(shape[2 + i]),

                             kernel[i], stride[i], padding[i], dilation[i]};
    };
    max_pool3d_kernel<T, Index><<<blocks_for(strips), kThreads, 0, stream>>>(
        in, out, indices, Strips<Index, 1>(out_shape), axis(0), axis(1), axis(2));
  });
}

}  // namespace index64
