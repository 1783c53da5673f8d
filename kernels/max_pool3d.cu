// The maximum of each window of (N, C, D, H, W), and its position within its (D, H, W) plane.
// The first maximum wins, and NaN wins over any number.
#include <array>

#include "packs.cuh"

namespace index64 {

using Triple = std::array<int, 3>;

template <typename Index>
struct PoolAxis {
  Index in;
  Divider<Index> out;
  Index step;  // in elements, from one tap to the next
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

// One load is in flight for each thread, so the speed follows the number of resident threads.
template <typename T, typename Index>
__global__ void __launch_bounds__(kThreads, 8)
    max_pool3d_kernel(const T* __restrict__ in, T* __restrict__ out, int64_t* __restrict__ indices,
                      Index out_count, PoolAxis<Index> depth, PoolAxis<Index> height,
                      PoolAxis<Index> width) {
  for_each_item(out_count, [&](auto item) {
    const auto line = width.out.divide(item);
    const auto slice = height.out.divide(line.quotient);
    const auto volume = depth.out.divide(slice.quotient);
    const auto d = depth.taps(volume.remainder), h = height.taps(slice.remainder),
               w = width.taps(line.remainder);
    // The products are made once, in Index. From here on, pointers only step.
    const T* plane = in + volume.quotient * depth.in * height.in * width.in;
    const T* corner = plane + (d.first * height.in + h.first) * width.in + w.first;

    const T* best_at = nullptr;
    Wide<T> best = 0;
    if constexpr (!std::is_integral_v<T>) best = -__builtin_huge_valf();
    for (int i = d.count; i > 0; --i, corner += depth.step) {
      const T* row = corner;
      for (int j = h.count; j > 0; --j, row += height.step) {
        const T* at = row;
#pragma unroll 1
        for (int k = w.count; k > 0; --k, at += width.dilation) {
          const Wide<T> value = *at;
          if (!best_at || value > best || value != value) best = value, best_at = at;
        }
      }
    }
    out[item] = static_cast<T>(best);
    // One plane can pass 2^31 by itself, which is why indices are 64-bit.
    indices[item] = best_at ? best_at - plane : -1;
  });
}

template <typename T>
IndexWidth max_pool3d(const T* in, T* out, int64_t* indices, std::array<int64_t, 5> shape,
                      Triple kernel, Triple stride, Triple padding, Triple dilation, bool ceil_mode,
                      IndexWidth width, cudaStream_t stream) {
  const auto in_count = element_count(shape);
  auto out_shape = shape;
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
  return with_index_type(width, {in_count, out_count, reach}, out_count, [&](auto index) {
    using Index = decltype(index);
    const auto axis = [&](int i) {
      // An axis with room for only one tap never steps, and its product could overflow.
      const Index step = (dilation[i] < shape[2 + i] ? dilation[i] : 0) * (i < 1 ? shape[3] : 1) *
                         (i < 2 ? shape[4] : 1);
      return PoolAxis<Index>{static_cast<Index>(shape[2 + i]),
                             Divider<Index>(out_shape[2 + i]),
                             step,

                             kernel[i],
                             stride[i],
                             padding[i],
                             dilation[i]};
    };
    max_pool3d_kernel<T, Index><<<blocks_for(out_count), kThreads, 0, stream>>>(
        in, out, indices, out_count, axis(0), axis(1), axis(2));
  });
}

}  // namespace index64
