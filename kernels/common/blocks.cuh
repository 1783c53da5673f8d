// The launch shape of the plain kernels.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>

namespace index64::plain {

constexpr int kThreads = 256;

// The grid for a kernel that strides over `items`. The count is capped in 64 bits, and only then
// narrowed.
inline unsigned blocks_for(int64_t items, int per_block = kThreads) {
  const int64_t blocks = items / per_block + 1;
  return blocks < INT32_MAX ? static_cast<unsigned>(blocks) : INT32_MAX;
}

}  // namespace index64::plain
