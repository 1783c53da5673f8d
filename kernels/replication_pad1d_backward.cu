// The adjoint of replication_pad1d: each input column sums the output columns that read it.
#include "tuned/padding.cuh"

namespace index64 {

template <typename T, typename Index>
__global__ void replication_pad1d_backward_kernel(const T* __restrict__ grad_out,
                                                  T* __restrict__ grad_in, Index in_count,
                                                  Divider<Index> in_width, Index out_width,
                                                  Index left) {
  const auto last = in_width.divisor - 1;
  // Away from the two edge columns, each sum has one term.
  const auto interior = [&](Index row, Index col, Pack<T>& pack) {
    const Index reader = col + left;
    if (col == 0 || last - col < kPack<T> || reader < 0 || out_width - reader < kPack<T>)
      return false;
    pack = load_pack<kPack<T>>(grad_out + row * out_width + reader);
    return true;
  };
  const auto anywhere = [&](Index row, Index col) {
    const auto begin = col == 0 ? 0 : clamped<Index>(col + left, 0, out_width);
    const auto end = col == last ? out_width : clamped<Index>(col + left + 1, 0, out_width);
    const T* readers = grad_out + row * out_width;
    float sum = 0;
    for (const T* at = readers + begin; at < readers + end; ++at) sum += static_cast<float>(*at);
    return static_cast<T>(sum);
  };
  fill_rows(grad_in, in_count, in_width, interior, anywhere);
}

// `shape` is that of the forward operator's input.
template <typename T>
IndexWidth replication_pad1d_backward(const T* grad_out, T* grad_in, Padding::Shape shape,
                                      std::array<int64_t, 2> sides, IndexWidth width,
                                      cudaStream_t stream) {
  const Padding pad(shape, sides);
  const auto packs = divide_up(pad.in_count, kPack<T>);
  return with_index_type(width, {pad.in_count, pad.out_count, pad.reach()}, packs, [&](auto index) {
    using Index = decltype(index);
    replication_pad1d_backward_kernel<T, Index><<<blocks_for(packs), kThreads, 0, stream>>>(
        grad_out, grad_in, pad.in_count, Divider<Index>(pad.in_width), pad.out_width, pad.left);
  });
}

}  // namespace index64
