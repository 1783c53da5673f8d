// Writes a run that starts at any address, in whole packs between its two ragged ends.
#pragma once

#include "packs.cuh"

namespace index64 {

// Threads 0 to blockDim.x - 1 write out[i] = value(i) for every i below `length`.
template <typename T, typename Count, typename Value>
__device__ void write_run(T* out, Count length, Value value) {
  const int to_boundary = (16 - reinterpret_cast<uintptr_t>(out) % 16) % 16 / sizeof(T);
  const int head = up_to(to_boundary, length);
  const int tail = (length - head) % kPack<T>;
  const int lane = threadIdx.x, lanes = blockDim.x;
  for (int i = lane; i < head; i += lanes) out[i] = value(i);
  for (int i = lane; i < tail; i += lanes) out[length - tail + i] = value(length - tail + i);
  // Counted in packs, so that the last step cannot overflow where the length itself fits.
  for (Count item = lane; item < (length - head) / kPack<T>; item += lanes) {
    const Count first = head + item * kPack<T>;
    Pack<T> pack;
#pragma unroll
    for (int i = 0; i < kPack<T>; ++i) pack.at[i] = value(first + i);
    *reinterpret_cast<Pack<T>*>(out + first) = pack;
  }
}

}  // namespace index64
