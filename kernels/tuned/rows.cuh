// Fills a matrix one pack per thread, with one division for the whole pack.
#pragma once

#include "packs.cuh"

namespace index64 {

// `whole(row, col, pack)` may fill a pack that lies within one row, and says whether it did.
// `single(row, col)` gives any one element.
template <typename T, typename Index, typename Whole, typename Single>
__device__ void fill_rows(T* out, Index total, const Divider<Index>& width, Whole whole,
                          Single single) {
  for_each_item(divide_up(total, kPack<T>), [&](auto item) {
    const Index first = item * kPack<T>;
    auto [row, col] = width.divide(first);
    Pack<T> pack;
    if (width.divisor - col >= kPack<T> && whole(row, col, pack)) {
      store_pack(out + first, pack);
      return;
    }
    const int count = up_to(kPack<T>, total - first);
#pragma unroll 1
    for (int i = 0; i < count; ++i) {
      out[first + i] = single(row, col);
      if (++col == width.divisor) col = 0, ++row;
    }
  });
}

}  // namespace index64
