// out[n, c, j] = in[n, c, clamp(j - left, 0, W - 1)]. Either padding may be negative.
#include "tuned/padding.cuh"

namespace index64 {

template <typename T, typename Index>
__global__ void replication_pad1d_kernel(const T* __restrict__ in, T* __restrict__ out,
                                         Index out_count, Index in_width, Divider<Index> out_width,
                                         Index left) {
  // Row and width are both Index, so their product is as wide as the offset that it makes.
  const auto interior = [&](Index row, Index col, Pack<T>& pack) {
    const Index source = col - left;
    if (source < 0 || in_width - source < kPack<T>) return false;
    pack = load_pack<kPack<T>>(in + row * in_width + source);
    return true;
  };
  const auto anywhere = [&](Index row, Index col) {
    return in[row * in_width + clamped<Index>(col - left, 0, in_width - 1)];
  };
  fill_rows(out, out_count, out_width, interior, anywhere);
}

template <typename T>
IndexWidth replication_pad1d(const T* in, T* out, Padding::Shape shape,
                             std::array<int64_t, 2> sides, IndexWidth width, cudaStream_t stream) {
  const Padding pad(shape, sides);
  const auto packs = divide_up(pad.out_count, kPack<T>);
  // Either tensor can be the large one.
  return with_index_type(width, {pad.in_count, pad.out_count, pad.reach()}, packs, [&](auto index) {
    using Index = decltype(index);
    replication_pad1d_kernel<T, Index><<<blocks_for(packs), kThreads, 0, stream>>>(
        in, out, pad.out_count, pad.in_width, Divider<Index>(pad.out_width), pad.left);
  });
}

}  // namespace index64
