// Writes rows of different lengths one after another: scan the lengths, then fill each row.
//
// `rows.length(row)` is a row's length, and `rows.values(row)` a function that gives the values
// in it to `write_run`.
#pragma once

#include "runs.cuh"
#include "scan.cuh"

namespace index64 {

constexpr int kRowsPerThread = 16;
constexpr int kTileRows = kThreads * kRowsPerThread;

// Run twice: with no `starts`, to total each tile; once those are scanned, to place each batch
// of kBatch rows.
template <int kBatch, typename Index, typename Rows>
__global__ void place_rows(Rows rows, Index row_count, Index* tile_totals, Index* starts) {
  const Index first = static_cast<Index>(blockIdx.x) * kTileRows + threadIdx.x * kRowsPerThread;
  const int mine = first < row_count ? up_to(kRowsPerThread, row_count - first) : 0;
  // Sums are in Index, whatever the type of the lengths.
  Index sum = 0;
  for (int i = 0; i < mine; ++i) sum += rows.length(first + i);
  const auto sums = scan_block<kThreads>(sum);
  if (!starts) {
    if (threadIdx.x == 0) tile_totals[blockIdx.x] = sums.total;
    return;
  }
  Index start = tile_totals[blockIdx.x] + sums.before;
  for (int i = 0; i < mine; ++i) {
    if (i % kBatch == 0) starts[(first + i) / kBatch] = start;
    start += rows.length(first + i);
  }
}

// The x threads of a block serve a batch, and blocks stride over batches. Short ones share a block.
template <int kBatch, typename T, typename Index, typename Rows>
__global__ void fill_ragged_rows(Rows rows, Index row_count, const Index* __restrict__ starts,
                                 T* __restrict__ out) {
  for_each_item(divide_up(row_count, kBatch), blockDim.y, threadIdx.y, [&](auto batch) {
    const Index first = batch * kBatch;
    T* to = out + starts[batch];
#pragma unroll 1
    for (int i = 0; i < kBatch; ++i) {
      if (i > 0 && first + i == row_count) return;
      const Index length = rows.length(first + i);
      if (length > 0) write_run(to, length, rows.values(first + i));
      to += length;
    }
  });
}

// `total` is the sum of the lengths, none of which is negative. The workspace needs 8 bytes for
// each row (for each 16 rows or part of them, if `total` is less than `row_count`), 8 for each
// 4,096 rows or part of them, and 8 more.
template <typename T, typename Rows>
IndexWidth write_ragged(Rows rows, int64_t row_count, T* out, int64_t total, void* workspace,
                        int64_t workspace_bytes, IndexWidth width, cudaStream_t stream) {
  const unsigned tiles = tile_count(row_count, kTileRows);
  const auto in_batches = [&](auto&& batch_size) {
    constexpr int kBatch = std::decay_t<decltype(batch_size)>::value;
    const auto batches = divide_up(row_count, kBatch);
    check_workspace(workspace_bytes, batches + tiles + 1);
    return with_index_type(width, {total + kRunOvershoot}, row_count, [&](auto index) {
      using Index = decltype(index);
      if (tiles == 0) return;
      auto* starts = static_cast<Index*>(workspace);
      auto* totals = starts + batches;
      place_rows<kBatch, Index><<<tiles, kThreads, 0, stream>>>(rows, row_count, totals, nullptr);
      scan_tile_totals<<<1, kScanThreads, 0, stream>>>(totals, tiles);
      place_rows<kBatch, Index><<<tiles, kThreads, 0, stream>>>(rows, row_count, totals, starts);

      int lanes = 1;
      while (lanes < kThreads && lanes * 4 * kPack<T> < total / row_count) lanes *= 2;
      const dim3 block(lanes, kThreads / lanes);
      const unsigned grid = cap_grid_dim_x(divide_up(batches, block.y), kThreads);
      fill_ragged_rows<kBatch, T, Index><<<grid, block, 0, stream>>>(rows, row_count, starts, out);
    });
  };
  // Where most rows are empty, a start for each would take far more memory than the output.
  if (total < row_count) return in_batches(std::integral_constant<int, kRowsPerThread>());
  return in_batches(std::integral_constant<int, 1>());
}

}  // namespace index64
