// Runs a library's own work as a grid of tiles, so that a probe can sample it as it does a kernel.
#pragma once

#include "errors.h"
#include "traps.h"

namespace index64::host {

// Whether a grid is running, so that a kernel's failed assertion is told from a launcher's.
inline bool in_kernel = false;

// Returns this launch's own error, and keeps an earlier one for cudaGetLastError.
template <typename Body>
cudaError_t launch_for_status(const LaunchConfig& config, const Body& body) {
  if (in_kernel) needs_gpu("a launch from a kernel", config.file, config.line);
  const cudaError_t earlier = cudaGetLastError();
  in_kernel = true;
  launch(config, body);
  in_kernel = false;
  const cudaError_t error = cudaPeekAtLastError();
  if (error == cudaSuccess) last_error() = earlier;
  return error;
}

// Items cut into as many runs as a grid can have blocks, at most.
struct Tiling {
  int64_t items, per_tile, tiles;

  explicit Tiling(int64_t count, int64_t least_per_tile = 2048)
      : items(count), per_tile(least_per_tile) {
    while (items / per_tile >= INT_MAX) per_tile *= 2;
    tiles = items > 0 ? (items - 1) / per_tile + 1 : 0;
  }
  int64_t first(int64_t tile) const { return tile * per_tile; }
  int64_t end(int64_t tile) const {
    return items - first(tile) < per_tile ? items : first(tile) + per_tile;
  }
};

// Calls `body(tile, first, end)` in a block of one thread for each tile.
template <typename Body>
cudaError_t for_each_tile(const Caller& caller, const Tiling& tiling, const Body& body) {
  if (tiling.tiles == 0) return cudaSuccess;
  return launch_for_status({static_cast<unsigned>(tiling.tiles), 1, 0, caller.file, caller.line},
                           [&] {
                             const int64_t tile = current.block.x;
                             body(tile, tiling.first(tile), tiling.end(tile));
                           });
}

template <typename Body>
cudaError_t for_each_item(const Caller& caller, int64_t items, const Body& body) {
  return for_each_tile(caller, Tiling(items), [&](int64_t, int64_t first, int64_t end) {
    for (int64_t item = first; item < end; ++item) body(item);
  });
}

}  // namespace index64::host
