// Loads and stores of 16 bytes, where the address allows them.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "divider.cuh"
#include "indexing.cuh"

namespace index64 {

// The type in which values of T are compared and summed.
template <typename T>
using Wide = std::conditional_t<std::is_integral_v<T>, int, float>;

template <typename T>
constexpr int kPack = 16 / sizeof(T);

template <typename T, int kSize = kPack<T>>
struct alignas(kSize * sizeof(T)) Pack {
  T at[kSize];
};

// How many of `left` remaining items belong to a group of `size`.
template <typename Count>
__device__ int up_to(int size, Count left) {
  return left < size ? static_cast<int>(left) : size;
}

template <int kSize, typename T>
__device__ bool is_aligned(const T* address) {
  return reinterpret_cast<uintptr_t>(address) % (kSize * sizeof(T)) == 0;
}

template <int kSize, typename T>
__device__ Pack<T, kSize> load_pack(const T* from, int count = kSize) {
  if (count == kSize && is_aligned<kSize>(from))
    return *reinterpret_cast<const Pack<T, kSize>*>(from);
  Pack<T, kSize> pack{};
#pragma unroll
  for (int i = 0; i < kSize; ++i)
    if (i < count) pack.at[i] = from[i];
  return pack;
}

template <typename T, int kSize>
__device__ void store_pack(T* to, const Pack<T, kSize>& pack, int count = kSize) {
  if (count == kSize && is_aligned<kSize>(to)) {
    *reinterpret_cast<Pack<T, kSize>*>(to) = pack;
    return;
  }
#pragma unroll
  for (int i = 0; i < kSize; ++i)
    if (i < count) to[i] = pack.at[i];
}

}  // namespace index64
