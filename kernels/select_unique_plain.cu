// Keeps the first of each run of equal items, in order, and counts them.
#include "common/prefix_sum.cuh"

namespace index64::plain {

constexpr int kTile = 2048;  // items that one thread goes through

// It runs twice: with no `out` to count what each tile keeps, and then to write from its start.
template <typename T>
__global__ void select_kernel(const T* in, int64_t count, int64_t* places, T* out) {
  // Width: the built-ins are unsigned 32-bit, so widen before multiplying, not after.
  const int64_t stride = int64_t{gridDim.x} * blockDim.x;
  for (int64_t tile = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
       tile < (count + kTile - 1) / kTile; tile += stride) {
    // Width: a tile keeps few items, but its place in the output counts all those before it.
    int64_t place = out ? places[tile] : 0;
    for (int64_t i = tile * kTile; i < min((tile + 1) * kTile, count); ++i) {
      if (i == 0 || static_cast<float>(in[i]) != static_cast<float>(in[i - 1])) {
        if (out) out[place] = in[i];
        ++place;
      }
    }
    if (!out) places[tile] = place;
  }
}

template <typename T>
cudaError_t select_unique(const T* in, T* out, int64_t* selected, int64_t count, void* workspace,
                          int64_t workspace_bytes, cudaStream_t stream) {
  const int64_t tiles = (count + kTile - 1) / kTile;
  if (workspace_bytes / 8 < tiles) return cudaErrorInvalidValue;
  auto* places = static_cast<int64_t*>(workspace);
  const unsigned blocks = blocks_for(tiles, 32);
  select_kernel<T><<<blocks, 32, 0, stream>>>(in, count, places, nullptr);
  prefix_sum_kernel<<<1, kThreads, 0, stream>>>(places, tiles, selected);
  select_kernel<T><<<blocks, 32, 0, stream>>>(in, count, places, out);
  return cudaGetLastError();
}

}  // namespace index64::plain
