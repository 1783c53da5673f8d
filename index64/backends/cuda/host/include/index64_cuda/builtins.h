// The built-in indices, block barriers, fences and the clock.
#pragma once

#include "qualifiers.h"

namespace index64::host {

template <size_t Bytes>
struct Skipped {
  char bytes_before[Bytes];
};

// ThreadState, seen so that `.x`, `.y` and `.z` fall on the field at `Offset`.
template <size_t Offset, typename Triple>
struct StateField : Skipped<Offset>, Triple {};

}  // namespace index64::host

// These are other names for `current`, not macros, so that `dim3 gridDim(...)` can shadow them.
#define INDEX64_BUILTIN(name, type, field)                                                         \
  extern __thread ::index64::host::StateField<offsetof(::index64::host::ThreadState, field), type> \
      name __asm__("_ZN7index644host7currentE") __attribute__((visibility("default")))
INDEX64_BUILTIN(blockIdx, uint3, block);
INDEX64_BUILTIN(blockDim, dim3, block_dim);
INDEX64_BUILTIN(gridDim, dim3, grid_dim);
#undef INDEX64_BUILTIN

// This one changes in the loop that a kernel is inlined into, so it must keep its own name.
#define threadIdx index64::host::current.thread

constexpr int warpSize = 32;

inline void __syncthreads() { index64::host::sync_block(); }
inline int __syncthreads_count(int vote) {
  return static_cast<int>(index64::host::sync_block(vote != 0).yes);
}
inline int __syncthreads_or(int vote) { return __syncthreads_count(vote) != 0; }
inline int __syncthreads_and(int vote) { return __syncthreads_count(!vote) == 0; }

inline void __threadfence_block() { __asm__ volatile("" ::: "memory"); }
inline void __threadfence() { __sync_synchronize(); }
inline void __threadfence_system() { __threadfence(); }
inline void __nanosleep(unsigned) { __threadfence_block(); }

inline long long clock64() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}
