// Copies a strided view of rank up to 9 into a dense tensor, by the first launch shape that fits.
#include <array>
#include <vector>

#include "tuned/rows.cuh"

namespace index64 {

constexpr int kMaxRank = 9;
using Dims = std::array<int64_t, kMaxRank>;  // a lower rank is padded in front

template <typename Index>
struct View {
  Divider<Index> size[kMaxRank];
  Index stride[kMaxRank];

  // The offset of a position that counts through dims kFirst to kLast. A few elements can span
  // more than 2^31, so the strides are as wide as the offset even where the position is not.
  template <int kFirst, int kLast>
  __device__ Index offset(Index position) const {
    Index sum = 0;
#pragma unroll
    for (int dim = kLast; dim > kFirst; --dim) {
      if (position < size[dim].divisor) return sum + position * stride[dim];
      const auto split = size[dim].divide(position);
      sum += split.remainder * stride[dim];
      position = split.quotient;
    }
    return sum + position * stride[kFirst];
  }
};

// Copies the `count` elements of dims kFirst to 8, striding along grid x.
template <int kFirst, typename T, typename Index>
__device__ void copy_dims(const T* in, T* out, const View<Index>& view, Index count) {
  const auto step = view.stride[8];
  const auto address = [&](Index row, Index col) {
    return in + view.template offset<kFirst, 7>(row) + col * step;
  };
  const auto within_a_row = [&](auto row, auto col, Pack<T>& pack) {
    const T* from = address(row, col);
    if (step == 1) {
      pack = load_pack<kPack<T>>(from);
    } else {
#pragma unroll
      for (int i = 0; i < kPack<T>; ++i) pack.at[i] = from[i * step];
    }
    return true;
  };
  fill_rows(out, count, view.size[8], within_a_row,
            [&](auto row, auto col) { return *address(row, col); });
}

// Shape 1: the last three dims are the block, and the three before them the grid.
template <typename T, typename Index>
__global__ void copy_by_blocks(const T* __restrict__ in, T* __restrict__ out, View<Index> view) {
  const unsigned position[] = {blockIdx.z,  blockIdx.y,  blockIdx.x,
                               threadIdx.z, threadIdx.y, threadIdx.x};
  Index from = 0;
  Index to = 0;
#pragma unroll
  for (int i = 0; i < 6; ++i) {
    from += position[i] * view.stride[3 + i];
    to = to * view.size[3 + i].divisor + position[i];
  }
  out[to] = in[from];
}

// Shape 2: grid x covers the last three dims, and grid y and z three dims each.
template <typename T, typename Index>
__global__ void copy_by_volumes(const T* __restrict__ in, T* __restrict__ out, View<Index> view,
                                Index volume) {
  in += view.template offset<0, 2>(blockIdx.z) + view.template offset<3, 5>(blockIdx.y);
  // The first factor is below 65,535^2, which just fits in unsigned. `volume` widens the product.
  out += (blockIdx.z * gridDim.y + blockIdx.y) * volume;
  copy_dims<6>(in, out, view, volume);
}

// Shape 3: one flat loop.
template <typename T, typename Index>
__global__ void copy_flat(const T* __restrict__ in, T* __restrict__ out, View<Index> view,
                          Index count) {
  copy_dims<0>(in, out, view, count);
}

// `in` is the view's first element. Strides are in elements.
template <typename T>
IndexWidth contiguous(const T* in, T* out, std::vector<int64_t> shape, std::vector<int64_t> strides,
                      IndexWidth width, cudaStream_t stream) {
  const int rank = static_cast<int>(shape.size());
  if (rank > kMaxRank || strides.size() != shape.size())
    refuse("shape ", shape, " and strides ", strides, " need the same rank, of at most 9");
  const auto count = element_count(shape);
  Dims sizes, steps{};
  sizes.fill(1);
  int64_t span = 0;
  for (int dim = 0; dim < rank && count > 0; ++dim) {
    sizes[kMaxRank - rank + dim] = shape[dim];
    steps[kMaxRank - rank + dim] = shape[dim] > 1 ? strides[dim] : 0;
    if (strides[dim] < 0 ||
        __builtin_add_overflow(span, element_count({shape[dim] - 1, strides[dim]}), &span))
      refuse("shape ", shape, " with strides ", strides, " must span from 0 to 2^63 - 1 elements");
  }

  const auto product = [&](int dim) { return sizes[dim] * sizes[dim + 1] * sizes[dim + 2]; };
  const Extent block{sizes[8], sizes[7], sizes[6]}, block_grid{sizes[5], sizes[4], sizes[3]};
  const Extent volume_grid{divide_up(product(6), 512 * kPack<T>), product(3), product(0)};
  const auto packs = divide_up(count, kPack<T>);

  return with_index_type(width, {count, span}, packs, [&](auto index) {
    using Index = decltype(index);
    if (count == 0) return;
    View<Index> view;
    for (int dim = 0; dim < kMaxRank; ++dim) {
      view.size[dim] = Divider<Index>(sizes[dim]);
      view.stride[dim] = steps[dim];
    }
    if (rank <= 6 && is_valid_launch(block_grid, block)) {
      copy_by_blocks<<<block_grid.narrowed(), block.narrowed(), 0, stream>>>(in, out, view);
    } else if (is_valid_launch(volume_grid, {512, 1, 1})) {
      copy_by_volumes<T, Index>
          <<<volume_grid.narrowed(), 512, 0, stream>>>(in, out, view, product(6));
    } else {
      copy_flat<T, Index><<<blocks_for(packs), kThreads, 0, stream>>>(in, out, view, count);
    }
  });
}

}  // namespace index64
