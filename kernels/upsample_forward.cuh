// Nearest-neighbour resize of (N, C, D, H, W), for both kinds of sampling.
#pragma once

#include "nearest.cuh"

namespace index64 {

template <typename T, typename Index>
__global__ void upsample_forward_kernel(const T* __restrict__ in, T* __restrict__ out,
                                        Strips<Index, kPack<T>> strips, NearestAxes<Index> axes) {
  strips.for_each([&](Index col, int columns, auto for_each_row) {
    Index sources[kPack<T>];
#pragma unroll
    for (int i = 0; i < kPack<T>; ++i) sources[i] = i < columns ? axes.w.source(col + i) : 0;

    const T* loaded_line = nullptr;
    Pack<T> pack{};
    for_each_row([&](const auto& row) {
      // Every factor is an Index: the input can be large when the output is not.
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
IndexWidth upsample_forward(const T* in, T* out, const Shape5& in_shape, const Shape5& out_shape,
                            ScaleFactors factors, Sampling sampling, IndexWidth width,
                            cudaStream_t stream) {
  check_resize(in_shape, out_shape);
  const auto in_count = element_count(in_shape), out_count = element_count(out_shape);
  const auto strips = strip_count<kPack<T>>(out_shape);
  return with_index_type(width, {in_count, out_count}, strips, [&](auto index) {
    using Index = decltype(index);
    upsample_forward_kernel<<<blocks_for(strips), kThreads, 0, stream>>>(
        in, out, Strips<Index, kPack<T>>(out_shape),
        NearestAxes<Index>(in_shape, out_shape, factors, sampling));
  });
}

}  // namespace index64
