// The adjoint of a nearest-neighbour resize: each input sums the box of outputs that read it.
#pragma once

#include "nearest.cuh"

namespace index64 {

// Few columns, so that neighbouring threads read neighbouring memory.
constexpr int kGradientColumns = 4;

template <typename T, typename Index>
__global__ void upsample_backward_kernel(const T* __restrict__ grad_out, T* __restrict__ grad_in,
                                         Strips<Index, kGradientColumns> strips,
                                         NearestAxes<Index> axes) {
  strips.for_each([&](Index col, int columns, auto for_each_row) {
    Index edges[kGradientColumns + 1];
#pragma unroll
    for (int i = 0; i <= kGradientColumns; ++i)
      edges[i] = axes.w.first_reader(col + up_to(i, columns));

    for_each_row([&](const auto& row) {
      const auto d_end = axes.d.first_reader(row.d + 1);
      const auto h_begin = axes.h.first_reader(row.h), h_end = axes.h.first_reader(row.h + 1);
      float sums[kGradientColumns] = {};
      for (Index d = axes.d.first_reader(row.d); d < d_end; ++d) {
        for (Index h = h_begin; h < h_end; ++h) {
          // Every factor is an Index: grad_out can be large when grad_in is not.
          const T* line = grad_out + ((row.plane * axes.d.out + d) * axes.h.out + h) * axes.w.out;
#pragma unroll
          for (int i = 0; i < kGradientColumns; ++i)
            for (Index w = edges[i]; w < edges[i + 1]; ++w) sums[i] += static_cast<float>(line[w]);
        }
      }
      Pack<T, kGradientColumns> pack;
#pragma unroll
      for (int i = 0; i < kGradientColumns; ++i) pack.at[i] = static_cast<T>(sums[i]);
      store_pack(grad_in + row.offset, pack, columns);
    });
  });
}

// The shapes are those of the forward operator.
template <typename T>
IndexWidth upsample_backward(const T* grad_out, T* grad_in, const Shape5& in_shape,
                             const Shape5& out_shape, ScaleFactors factors, Sampling sampling,
                             IndexWidth width, cudaStream_t stream) {
  check_resize(in_shape, out_shape);
  const auto in_count = element_count(in_shape), out_count = element_count(out_shape);
  const auto strips = strip_count<kGradientColumns>(in_shape);
  return with_index_type(width, {in_count, out_count}, strips, [&](auto index) {
    using Index = decltype(index);
    upsample_backward_kernel<<<blocks_for(strips), kThreads, 0, stream>>>(
        grad_out, grad_in, Strips<Index, kGradientColumns>(in_shape),
        NearestAxes<Index>(in_shape, out_shape, factors, sampling));
  });
}

}  // namespace index64
