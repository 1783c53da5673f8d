// The choice of an index type, and the loop that every kernel runs in it.
#pragma once

#include "grid.cuh"

namespace index64 {

// A launcher takes the width to use, and returns the one that it used.
enum class IndexWidth { kAuto = 0, k32 = 32, k64 = 64 };

// `spans` are the sizes of every tensor, and of anything else that is held in an index. `items`
// is the length of the kernel's loop, whose counter overshoots by up to a grid on its last step.
inline bool int32_is_safe(std::initializer_list<int64_t> spans, int64_t items) {
  for (const auto span : spans)
    if (span >= INT32_MAX) return false;
  return items <= INT32_MAX / 2 - 1024;
}

// Calls `launch` with a value of the index type.
template <typename Launch>
IndexWidth with_index_type(IndexWidth wanted, std::initializer_list<int64_t> spans, int64_t items,
                           Launch launch) {
  const bool safe = int32_is_safe(spans, items);
  if (wanted == IndexWidth::k32 && !safe)
    refuse("32-bit indices need sizes ", spans, " below 2^31 - 1 and a loop of ", items,
           " steps below 2^30 - 1,024");
  const bool narrow = safe && wanted != IndexWidth::k64;
  if (narrow) {
    launch(int32_t{});
  } else {
    launch(int64_t{});
  }
  check_cuda(cudaGetLastError());
  return narrow ? IndexWidth::k32 : IndexWidth::k64;
}

// Calls `work(item)` for each item below `count`, `per_block` at a time; `slot` is this thread's.
template <typename Index, typename Work>
__device__ void for_each_item(Index count, unsigned per_block, unsigned slot, Work work) {
  // The built-ins are unsigned 32-bit: widen before multiplying, not after.
  for (Index block = blockIdx.x;; block += gridDim.x) {
    const Index item = block * per_block + slot;
    if (item >= count) return;
    work(item);
  }
}

// One item for each thread.
template <typename Index, typename Work>
__device__ void for_each_item(Index count, Work work) {
  for_each_item(count, blockDim.x, threadIdx.x, work);
}

inline unsigned blocks_for(int64_t items) {
  return cap_grid_dim_x(divide_up(items, kThreads), kThreads);
}

}  // namespace index64
