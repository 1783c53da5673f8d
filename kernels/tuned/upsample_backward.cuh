// The adjoint of a nearest-neighbour resize: each input sums the box of outputs that read it.
#pragma once

#include "nearest.cuh"

namespace index64 {

// Few columns, so that neighbouring threads read neighbouring memory.
constexpr int kGradientColumns = 4;

// The outputs that read one input position along an axis. The launcher sees that they are few.
template <typename Axis>
struct Readers {
  typename Axis::Position position = -2, first = 0;
  int count = 0;

  __device__ void move_to(typename Axis::Position next, const Axis& axis) {
    if (next == position) return;
    first = next == position + 1 ? first + count : axis.first_reader(next);
    count = static_cast<int>(axis.first_reader(next + 1) - first);
    position = next;
  }
};

// Adds an aligned line in which each column has kReaders readers, with wide loads.
template <int kReaders, typename T>
__device__ void add_by_packs(const T* line, float (&sums)[kGradientColumns]) {
#pragma unroll
  for (int first = 0; first < kReaders * kGradientColumns; first += kGradientColumns) {
    const Pack<T, kGradientColumns> pack =
        *reinterpret_cast<const Pack<T, kGradientColumns>*>(line + first);
#pragma unroll
    for (int i = 0; i < kGradientColumns; ++i)
      sums[(first + i) / kReaders] += static_cast<float>(pack.at[i]);
  }
}

template <typename T, typename Index, typename Axis>
__global__ void upsample_backward_kernel(
    const T* __restrict__ grad_out, T* __restrict__ grad_in,
    Strips<Index, typename Axis::Position, kGradientColumns> strips, Axes<Axis> axes) {
  strips.for_each([&](auto col, int columns, auto for_each_row) {
    const auto left = axes.w.first_reader(col);
    int edges[kGradientColumns + 1] = {};  // from `left`
    bool in_packs =
        axes.w.out % kGradientColumns == 0 && is_aligned<kGradientColumns>(grad_out + left);
#pragma unroll
    for (int i = 1; i <= kGradientColumns; ++i) {
      edges[i] = static_cast<int>(axes.w.first_reader(col + up_to(i, columns)) - left);
      in_packs &= edges[i] - edges[i - 1] == edges[1];
    }

    Readers<Axis> d, h;
    for_each_row([&](const auto& row) {
      d.move_to(row.d, axes.d);
      h.move_to(row.h, axes.h);
      // The plane is an Index, and so is each product: grad_out can be large by itself.
      const Index slice = row.plane * axes.d.out + d.first;
      const auto for_each_line = [&](auto&& add) {
#pragma unroll 1
        for (int i = 0; i < d.count; ++i) {
          const T* line = grad_out + ((slice + i) * axes.h.out + h.first) * axes.w.out + left;
#pragma unroll 1
          for (int j = 0; j < h.count; ++j, line += axes.w.out) add(line);
        }
      };
      float sums[kGradientColumns] = {};
      if (in_packs && edges[1] == 2) {
        for_each_line([&](const T* line) { add_by_packs<2>(line, sums); });
      } else if (in_packs && edges[1] == 3) {
        for_each_line([&](const T* line) { add_by_packs<3>(line, sums); });
      } else {
        for_each_line([&](const T* line) {
#pragma unroll
          for (int k = 0; k < kGradientColumns; ++k)
            for (int w = edges[k]; w < edges[k + 1]; ++w) sums[k] += static_cast<float>(line[w]);
        });
      }
      Pack<T, kGradientColumns> pack;
#pragma unroll
      for (int k = 0; k < kGradientColumns; ++k) pack.at[k] = static_cast<T>(sums[k]);
      store_pack(grad_in + row.offset, pack, columns);
    });
  });
}

// `resize` is the forward operator's.
template <typename T>
IndexWidth upsample_backward(const T* grad_out, T* grad_in, const Resize& resize, IndexWidth width,
                             cudaStream_t stream) {
  resize.check();
  for (int axis = 2; axis < 5; ++axis)
    if (resize.out[axis] / resize.in[axis] >= 1 << 28)
      refuse("the gradient of ", resize.in, " resized to ", resize.out, " needs ratios below 2^28");
  const auto in_count = element_count(resize.in), out_count = element_count(resize.out);
  const auto strips = strip_count<kGradientColumns>(resize.in);
  return with_index_type(width, {in_count, out_count}, strips, [&](auto index) {
    using Index = decltype(index);
    with_axes<Index>(resize, [&](const auto& axes) {
      upsample_backward_kernel<<<blocks_for(strips), kThreads, 0, stream>>>(
          grad_out, grad_in, Strips<Index, decltype(axes.w.in), kGradientColumns>(resize.in), axes);
    });
  });
}

}  // namespace index64
