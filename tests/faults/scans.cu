// Keeps the bytes that are not 0, in three launches: count each tile, scan the counts, move.
#include "table.cuh"

constexpr int kItems = 64;

__global__ void count_kernel(Call c, int64_t* places) {
  int kept = 0;
  for (int64_t i = thread_number() * kItems; i < least((thread_number() + 1) * kItems, c.n); ++i)
    kept += c.x[i] != 0;
  if (thread_number() * kItems < c.n) places[thread_number()] = kept;
}

template <typename Sum>
__global__ void scan_kernel(int64_t* places, int64_t tiles) {
  Sum sum = 0;
  for (int64_t tile = 0; tile < tiles; ++tile) {
    const int64_t kept = places[tile];
    places[tile] = sum;
    sum += kept;  // in the scan
  }
}

template <typename Place>
__global__ void move_kernel(Call c, const int64_t* places) {
  const int64_t tile = (int64_t{blockIdx.x} + blockIdx.y) * blockDim.x + threadIdx.x;
  if (tile * kItems >= c.n) return;
  Place place = places[tile];  // in the move
  for (int64_t i = tile * kItems; i < least((tile + 1) * kItems, c.n); ++i)
    if (c.x[i] != 0) c.out[place++] = c.x[i];
}

template <typename Sum, typename Place, bool kAlongY = false>
void compact(Call c) {
  const int64_t tiles = (c.n + kItems - 1) / kItems;
  const unsigned blocks = blocks_for(tiles, 32);
  int64_t* places;
  cudaMalloc(&places, tiles * sizeof *places);
  count_kernel<<<blocks, 32>>>(c, places);
  scan_kernel<Sum><<<1, 1>>>(places, tiles);
  move_kernel<Place><<<kAlongY ? dim3(1, blocks) : dim3(blocks), 32>>>(c, places);
  cudaFree(places);
}

void launch(const char* name, const void* x, const int* ids, void* out, int64_t n, int64_t cols) {
  launch_named({{"narrow_sum", compact<unsigned, int64_t>},
                {"narrow_place", compact<int64_t, unsigned>},
                {"along_y", compact<int64_t, int64_t, true>},
                {"wide", compact<int64_t, int64_t>},
                {"uneven", compact<int64_t, int64_t>}},
               name, x, ids, out, n, cols);
}
