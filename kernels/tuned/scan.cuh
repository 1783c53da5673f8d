// Prefix sums within a warp, within a block, and over the totals of many blocks.
#pragma once

#include "packs.cuh"

namespace index64 {

constexpr unsigned kWholeWarp = 0xffffffffu;

template <typename Count>
__device__ Count inclusive_warp_sum(Count value) {
  if (!__any_sync(kWholeWarp, value != 0)) return 0;  // the usual case when little is kept
#pragma unroll
  for (unsigned distance = 1; distance < 32; distance *= 2) {
    const Count below = __shfl_up_sync(kWholeWarp, value, distance);
    if (threadIdx.x % 32 >= distance) value += below;
  }
  return value;
}

template <typename Count>
struct BlockSums {
  Count before, total;
};

// Put a barrier between two calls, since they share their scratch memory.
template <int kBlockThreads, typename Count>
__device__ BlockSums<Count> scan_block(Count value) {
  __shared__ Count warp_totals[kBlockThreads / 32];
  const Count inclusive = inclusive_warp_sum(value);
  if (threadIdx.x % 32 == 31) warp_totals[threadIdx.x / 32] = inclusive;
  __syncthreads();
  BlockSums<Count> sums{inclusive - value, 0};
#pragma unroll
  for (unsigned warp = 0; warp < kBlockThreads / 32; ++warp) {
    if (warp == threadIdx.x / 32) sums.before += sums.total;
    sums.total += warp_totals[warp];
  }
  return sums;
}

constexpr int kScanThreads = 512;
constexpr int kScanItems = 8;

// Turns each tile's total into the sum of those before it, and appends the sum of all. One block.
// Each total is small, but the running sum passes 2^31 and 2^32.
template <typename Index>
__global__ void __launch_bounds__(kScanThreads) scan_tile_totals(Index* totals, unsigned tiles) {
  Index carry = 0;
  for (unsigned chunk = 0; chunk < tiles; chunk += kScanThreads * kScanItems) {
    const unsigned first = chunk + threadIdx.x * kScanItems;
    const int count = first < tiles ? up_to(kScanItems, tiles - first) : 0;
    Pack<Index, kScanItems> mine = load_pack<kScanItems>(totals + first, count);
    Index sum = 0;
#pragma unroll
    for (int i = 0; i < kScanItems; ++i) sum += mine.at[i];
    const auto sums = scan_block<kScanThreads>(sum);
    Index running = carry + sums.before + sum;
#pragma unroll
    for (int i = kScanItems - 1; i >= 0; --i) mine.at[i] = running -= mine.at[i];
    store_pack(totals + first, mine, count);
    carry += sums.total;
    __syncthreads();
  }
  if (threadIdx.x == 0) totals[tiles] = carry;
}

// The caller's scratch memory. It must hold `entries` 8-byte values.
inline void check_workspace(int64_t bytes, int64_t entries) {
  if (bytes / 8 < entries)
    refuse("the workspace has ", bytes, " bytes and needs ", entries, " entries of 8 bytes");
}

// One block for each tile of the items.
inline unsigned tile_count(int64_t items, int tile) {
  if (items < 0 || divide_up(items, tile) > INT32_MAX)
    refuse(items, " items must make from 0 to 2^31 - 1 tiles of ", tile);
  return static_cast<unsigned>(divide_up(items, tile));
}

}  // namespace index64
