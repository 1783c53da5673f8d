// Launch shapes, judged in 64 bits before they become a dim3.
#pragma once

#include "refusal.cuh"

namespace index64 {

constexpr int kThreads = 256;

template <typename Number>
__host__ __device__ constexpr Number clamped(Number value, Number low, Number high) {
  return value < low ? low : value > high ? high : value;
}

// Not (count + size - 1) / size, which overflows near the top of the type.
template <typename Count>
__host__ __device__ constexpr Count divide_up(Count count, int size) {
  return count / size + (count % size != 0);
}

#ifdef __HIP_PLATFORM_AMD__
constexpr bool kIsRocm = true;
#else
constexpr bool kIsRocm = false;
#endif

// The grid for a kernel that strides over `blocks` blocks' worth of work. The count must arrive in
// 64 bits: narrowed first, 2^32 + 3 blocks are 3, and the launch is right but crawls.
// A `multiprocessors` above 0 caps the grid at 64 blocks for each.
inline unsigned cap_grid_dim_x(int64_t blocks, int threads_per_block, int multiprocessors = 0,
                               bool rocm = kIsRocm) {
  unsigned limit = INT32_MAX;
  if (rocm) limit = clamped(UINT32_MAX / threads_per_block, 1u, limit);
  if (multiprocessors > 0) limit = clamped(64u * multiprocessors, 1u, limit);
  return blocks > limit ? limit : blocks < 1 ? 1 : static_cast<unsigned>(blocks);
}

// A grid or a block that has not been narrowed yet.
struct Extent {
  int64_t x, y, z;

  dim3 narrowed() const {
    return dim3(static_cast<unsigned>(x), static_cast<unsigned>(y), static_cast<unsigned>(z));
  }
};

// Within CUDA's limits, and with enough threads in a block to be worth it.
inline bool is_valid_launch(Extent grid, Extent block) {
  const auto within = [](Extent extent, int x, int y, int z) {
    return extent.x >= 1 && extent.x <= x && extent.y >= 1 && extent.y <= y && extent.z >= 1 &&
           extent.z <= z;
  };
  if (!within(grid, INT32_MAX, 65535, 65535) || !within(block, 1024, 1024, 64)) return false;
  const auto threads = block.x * block.y * block.z;
  return threads >= 96 && threads <= 1024;
}

}  // namespace index64
