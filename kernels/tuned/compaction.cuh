// Stable compaction in three launches: count each tile, scan the counts, move each tile.
//
// A selector's `keep(items, first, count)` gives one bit for each item of a pack.
#pragma once

#include "runs.cuh"
#include "scan.cuh"

namespace index64 {

// Odd, so that threads which keep everything do not meet in one shared-memory bank.
constexpr int kPacksPerThread = 3;
constexpr int kTilePacks = kThreads * kPacksPerThread;
template <typename T>
constexpr int kTileItems = kTilePacks * kPack<T>;

template <typename T>
struct Judged {
  Pack<T> items;
  unsigned kept;
};

// Calls `visit(i, judged)` for packs `pack`, `pack + step` and so on of a tile.
template <int kCount, typename T, typename Index, typename Selector, typename Visit>
__device__ void judge(const T* in, Index count, unsigned tile, int pack, int step,
                      Selector selector, Visit visit) {
  // A tile's number fits in 32 bits. Its offset does not.
  const Index start = static_cast<Index>(tile) * kTileItems<T>;
  const auto first = [&](int i) { return start + (pack + i * step) * kPack<T>; };
  if (count - start >= kTileItems<T> && is_aligned<kPack<T>>(in)) {
    // With no branch between them, the loads are all in flight together.
#pragma unroll 6
    for (int i = 0; i < kCount; ++i) {
      const Pack<T> items = *reinterpret_cast<const Pack<T>*>(in + first(i));
      visit(i, Judged<T>{items, selector.keep(items, first(i), kPack<T>)});
    }
    return;
  }
#pragma unroll 3
  for (int i = 0; i < kCount; ++i) {
    if (first(i) >= count) return;
    const int valid = up_to(kPack<T>, count - first(i));
    const Pack<T> items = load_pack<kPack<T>>(in + first(i), valid);
    visit(i, Judged<T>{items, selector.keep(items, first(i), valid) & ((1u << valid) - 1)});
  }
}

// One warp counts one tile.
template <typename T, typename Index, typename Selector>
__global__ void count_tiles(const T* __restrict__ in, Index count, Index* __restrict__ totals,
                            unsigned tiles, Selector selector) {
  const unsigned tile = blockIdx.x * (kThreads / 32) + threadIdx.x / 32;
  if (tile >= tiles) return;
  int kept = 0;
  judge<kTilePacks / 32>(in, count, tile, threadIdx.x % 32, 32, selector,
                         [&](int, const Judged<T>& pack) { kept += __popc(pack.kept); });
  kept = inclusive_warp_sum(kept);
  if (threadIdx.x % 32 == 31) totals[tile] = kept;
}

// One block packs a tile's kept items together in shared memory, then writes them as one run.
template <typename T, typename Index, typename Selector>
__global__ void move_tiles(const T* __restrict__ in, Index count, const Index* __restrict__ starts,
                           T* __restrict__ out, int64_t* __restrict__ selected, Selector selector) {
  __shared__ Pack<T> staging[kTilePacks];
  T* const staged = staging[0].at;
  // The count is 64-bit whatever the index type.
  if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) *selected = starts[gridDim.x];
  const Index start = starts[blockIdx.x];
  if (starts[blockIdx.x + 1] == start) return;

  Judged<T> mine[kPacksPerThread] = {};
  int kept = 0;
  judge<kPacksPerThread>(in, count, blockIdx.x, threadIdx.x * kPacksPerThread, 1, selector,
                         [&](int i, const Judged<T>& pack) {
                           mine[i] = pack;
                           kept += __popc(pack.kept);
                         });
  const auto sums = scan_block<kThreads>(kept);
  int slot = sums.before;
#pragma unroll
  for (int pack = 0; pack < kPacksPerThread; ++pack)
#pragma unroll
    for (int i = 0; i < kPack<T>; ++i)
      if (mine[pack].kept >> i & 1) staged[slot++] = mine[pack].items.at[i];
  __syncthreads();
  write_run(out + start, sums.total, [&](int first, int i) { return staged[first + i]; });
}

// `out` needs room for the kept items only. The workspace needs 8 bytes for each 12 KiB of input
// or part of it, and 8 more.
template <typename T, typename Selector>
IndexWidth compact(const T* in, T* out, int64_t* selected, int64_t count, Selector selector,
                   void* workspace, int64_t workspace_bytes, IndexWidth width,
                   cudaStream_t stream) {
  const unsigned tiles = tile_count(count, kTileItems<T>);
  check_workspace(workspace_bytes, tiles + 1);
  // Threads of the last tile form offsets past the end before they find that they are idle.
  return with_index_type(width, {count + kTileItems<T>}, 0, [&](auto index) {
    using Index = decltype(index);
    if (tiles == 0) return check_cuda(cudaMemsetAsync(selected, 0, sizeof *selected, stream));
    auto* totals = static_cast<Index*>(workspace);
    count_tiles<T, Index><<<divide_up(tiles, kThreads / 32), kThreads, 0, stream>>>(
        in, count, totals, tiles, selector);
    scan_tile_totals<<<1, kScanThreads, 0, stream>>>(totals, tiles);
    move_tiles<T, Index>
        <<<tiles, kThreads, 0, stream>>>(in, count, totals, out, selected, selector);
  });
}

}  // namespace index64
