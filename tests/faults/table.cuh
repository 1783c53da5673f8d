// Gives all the launchers of a file one entry point, so that one build serves them all.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <stdexcept>

using Byte = uint8_t;

// One-dimensional kernels take `n` alone. The others have `n` rows of `cols`.
struct Call {
  const Byte* x;
  const int* ids;
  Byte* out;
  int64_t n, cols;
};

struct Entry {
  const char* name;
  void (*launcher)(Call);
};

constexpr int kTile = 1024;

__host__ __device__ inline int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

inline unsigned blocks_for(int64_t count, int64_t each = kTile, int64_t most = INT32_MAX) {
  return static_cast<unsigned>(least((count + each - 1) / each, most));
}

__device__ inline int64_t thread_number() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }

inline void launch_named(std::initializer_list<Entry> entries, const char* name, const void* x,
                         const int* ids, void* out, int64_t n, int64_t cols) {
  for (const Entry& entry : entries) {
    if (strcmp(entry.name, name) != 0) continue;
    return entry.launcher({static_cast<const Byte*>(x), ids, static_cast<Byte*>(out), n, cols});
  }
  throw std::invalid_argument(name);
}
