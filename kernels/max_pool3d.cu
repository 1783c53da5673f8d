// The maximum of each window of (N, C, D, H, W), and its position within its (D, H, W) plane.
// The first maximum wins, and NaN wins over any number.
#include "tuned/pool_windows.cuh"

namespace index64 {

// Until a greater value is offered, the maximum is the lowest value, at the first tap.
template <typename T, typename Offset>
struct Maximum {
  Offset at;
  Wide<T> value = std::is_integral_v<T> ? 0 : -__builtin_huge_valf();

  __device__ void offer(Wide<T> other, Offset place) {
    if (other > value || other != other) value = other, at = place;
  }
};

template <typename T>
__device__ Maximum<T, int> listed_maximum(const T* corner, const TapList& list) {
  Maximum<T, int> best{0};
#pragma unroll
  for (int first = 0; first < TapList::kMost; first += TapList::kBatch) {
    if (first >= list.count) break;
    T values[TapList::kBatch];
#pragma unroll
    for (int i = 0; i < TapList::kBatch; ++i) values[i] = corner[list.offsets[first + i]];
#pragma unroll
    for (int i = 0; i < TapList::kBatch; ++i) best.offer(values[i], list.offsets[first + i]);
  }
  return best;
}

template <typename T, typename Offset, typename Index>
__global__ void max_pool3d_kernel(const T* __restrict__ in, T* __restrict__ out,
                                  int64_t* __restrict__ indices, Strips<Index, Offset, 1> strips,
                                  const __grid_constant__ Windows<Offset> windows) {
  const auto &depth = windows.depth, &height = windows.height, &width = windows.width;
  strips.for_each([&](Offset col, int, auto for_each_row) {
    const auto w = width.taps(col);
    for_each_row([&](const auto& row) {
      const auto d = depth.taps(row.d), h = height.taps(row.h);
      // The one product in Index. The rest is in Offset, which is 32-bit unless a plane is huge.
      const T* plane = in + row.plane * windows.plane_size;
      const auto line = [&](int i, int j) {
        const Offset slice = d.first + i * depth.dilation;
        return (slice * height.in + h.first + j * height.dilation) * width.in + w.first;
      };
      Maximum<T, Offset> best{-1};
      if (windows.list.count && d.count == depth.kernel && h.count == height.kernel &&
          w.count == width.kernel) {
        const int corner = static_cast<int>(line(0, 0));  // only small planes have a list
        const auto listed = listed_maximum(plane + corner, windows.list);
        best = {corner + listed.at, listed.value};
      } else if (d.count && h.count && w.count) {
        best.at = line(0, 0);
        for (int i = 0; i < d.count; ++i)
          for (int j = 0; j < h.count; ++j)
#pragma unroll 1
            for (int k = 0; k < w.count; ++k) {
              const Offset place = line(i, j) + k * width.dilation;
              best.offer(plane[place], place);
            }
      }
      out[row.offset] = static_cast<T>(best.value);
      // One plane can pass 2^31 by itself, which is why indices are 64-bit.
      indices[row.offset] = best.at;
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
    const auto launch = [&](const auto& windows) {
      max_pool3d_kernel<<<blocks_for(strips), kThreads, 0, stream>>>(
          in, out, indices, Strips<Index, decltype(windows.plane_size), 1>(out_shape), windows);
    };
    const Pooling pooling{kernel, stride, padding, dilation};
    if (int32_is_safe({element_count({shape[2], shape[3], shape[4]}), reach}, 0)) {
      launch(Windows<int>(shape, pooling));
    } else {
      launch(Windows<Index>(shape, pooling));
    }
  });
}

}  // namespace index64
