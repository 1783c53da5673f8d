// Nearest-neighbour resize of (N, C, D, H, W), for both kinds of sampling.
#pragma once

#include "nearest.cuh"

namespace index64 {

template <typename T, typename Index, typename Axis>
__global__ void upsample_forward_kernel(const T* __restrict__ in, T* __restrict__ out,
                                        Strips<Index, typename Axis::Position, kPack<T>> strips,
                                        Axes<Axis> axes) {
  strips.for_each([&](auto col, int columns, auto for_each_row) {
    typename Axis::Position sources[kPack<T>];
#pragma unroll
    for (int i = 0; i < kPack<T>; ++i) sources[i] = i < columns ? axes.w.source(col + i) : 0;

    const T* loaded_line = nullptr;
    Pack<T> pack{};
    for_each_row([&](const auto& row) {
      // The plane is an Index, and so is each product: the input can be large by itself.
      const Index slice = row.plane * axes.d.in + axes.d.source(row.d);
      const T* line = in + (slice * axes.h.in + axes.h.source(row.h)) * axes.w.in;
      if (line != loaded_line) {
#pragma unroll
        for (int i = 0; i < kPack<T>; ++i) pack.at[i] = line[sources[i]];
        loaded_line = line;
      }
      store_pack(out + row.offset, pack, columns);
    });
  });
}

template <typename T>
IndexWidth upsample_forward(const T* in, T* out, const Resize& resize, IndexWidth width,
                            cudaStream_t stream) {
  resize.check();
  const auto in_count = element_count(resize.in), out_count = element_count(resize.out);
  const auto strips = strip_count<kPack<T>>(resize.out);
  return with_index_type(width, {in_count, out_count}, strips, [&](auto index) {
    using Index = decltype(index);
    with_axes<Index>(resize, [&](const auto& axes) {
      upsample_forward_kernel<<<blocks_for(strips), kThreads, 0, stream>>>(
          in, out, Strips<Index, decltype(axes.w.in), kPack<T>>(resize.out), axes);
    });
  });
}

}  // namespace index64
