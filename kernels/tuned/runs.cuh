// Writes a run that starts at any address, in whole packs between its two ragged ends.
#pragma once

#include "packs.cuh"

namespace index64 {

constexpr int kRunOvershoot = kThreads * 16;

// Threads 0 to blockDim.x - 1 write out[first + i] = value(first, i) up to `length`. Only `first`
// can be wide: i is a place within a pack.
template <typename T, typename Count, typename Value>
__device__ void write_run(T* out, Count length, Value value) {
  const int to_boundary = (16 - reinterpret_cast<uintptr_t>(out) % 16) % 16 / sizeof(T);
  const int head = up_to(to_boundary, length);
  const int tail = (length - head) % kPack<T>;
  const int lane = threadIdx.x, lanes = blockDim.x;
#pragma unroll 1
  for (int i = lane; i < head + tail; i += lanes) {
    const Count end = i < head ? i : length - 1 - (i - head);
    out[end] = value(end, 0);
  }
  // The last step overshoots `length` by up to kRunOvershoot.
#pragma unroll 1
  for (Count first = head + lane * kPack<T>; first < length - tail; first += lanes * kPack<T>) {
    Pack<T> pack;
#pragma unroll
    for (int i = 0; i < kPack<T>; ++i) pack.at[i] = value(first, i);
    *reinterpret_cast<Pack<T>*>(out + first) = pack;
  }
}

}  // namespace index64
