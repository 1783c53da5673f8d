// Replaces each count with the sum of those before it. It is launched as one block of kThreads.
#pragma once

#include "blocks.cuh"

namespace index64::plain {

// Width: every count may be small and their sum not.
static __global__ void prefix_sum_kernel(int64_t* counts, int64_t size, int64_t* total) {
  __shared__ int64_t sums[kThreads];
  const int64_t share = size / kThreads + 1;
  const int64_t first = threadIdx.x * share, end = min(first + share, size);
  int64_t sum = 0;
  for (int64_t i = first; i < end; ++i) sum += counts[i];
  sums[threadIdx.x] = sum;
  __syncthreads();

  sum = 0;
  for (unsigned thread = 0; thread < threadIdx.x; ++thread) sum += sums[thread];
  for (int64_t i = first; i < end; ++i) {
    const int64_t count = counts[i];
    counts[i] = sum;
    sum += count;
  }
  if (total && threadIdx.x == kThreads - 1) *total = sum;
}

}  // namespace index64::plain
