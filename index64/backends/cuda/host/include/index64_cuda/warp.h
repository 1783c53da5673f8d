// Shuffles, votes and reductions within a warp.
#pragma once

#include "lanes.h"
#include "traps.h"

namespace index64::host {

// CUDA has no shuffles narrower than int, so such values are promoted.
template <typename T>
using Shuffled = std::conditional_t<std::is_integral_v<T> && sizeof(T) < sizeof(int), int, T>;

}  // namespace index64::host

inline void __syncwarp(unsigned mask = index64::host::kAllLanes) {
  index64::host::meet_lanes(mask, 0);
}

inline unsigned __activemask(INDEX64_CALLER) { return index64::host::lanes_at_line(caller.line); }

template <typename T>
index64::host::Shuffled<T> __shfl_sync(unsigned mask, T value, int source, int width = 32) {
  const int first = index64::host::lane_id() & -width;
  return index64::host::read_lane(mask, value, first + (source & (width - 1)));
}

template <typename T>
index64::host::Shuffled<T> __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32) {
  const int lane = index64::host::lane_id();
  const int source = lane - static_cast<int>(delta % 32);
  return index64::host::read_lane(mask, value, source >= (lane & -width) ? source : lane);
}

template <typename T>
index64::host::Shuffled<T> __shfl_down_sync(unsigned mask, T value, unsigned delta,
                                            int width = 32) {
  const int lane = index64::host::lane_id();
  const int source = lane + static_cast<int>(delta % 32);
  return index64::host::read_lane(mask, value, source < (lane & -width) + width ? source : lane);
}

template <typename T>
index64::host::Shuffled<T> __shfl_xor_sync(unsigned mask, T value, int flipped, int width = 32) {
  const int lane = index64::host::lane_id();
  const int source = lane ^ (flipped & 31);
  return index64::host::read_lane(mask, value, source < (lane & -width) + width ? source : lane);
}

inline unsigned __ballot_sync(unsigned mask, int vote) {
  return index64::host::lanes_offering(mask, vote != 0, 1);
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
inline int __uni_sync(unsigned mask, int vote) {
  return index64::host::lanes_offering(mask, vote != 0, vote == 0) == 0;
}

template <typename T>
unsigned __match_any_sync(unsigned mask, T value) {
  const uint64_t word = index64::host::as_word(value);
  return index64::host::lanes_offering(mask, word, word);
}

template <typename T>
unsigned __match_all_sync(unsigned mask, T value, int* all_match) {
  *all_match = __match_any_sync(mask, value) == __ballot_sync(mask, 1);
  return *all_match ? mask : 0;
}

#define INDEX64_WARP_REDUCTION(name, T, combined)                                           \
  inline T __reduce_##name##_sync(unsigned mask, T value) {                                 \
    return index64::host::fold_lanes(mask, mask, value, [](T a, T b) { return combined; }); \
  }
INDEX64_WARP_REDUCTION(add, int, static_cast<int>(int64_t{a} + b))
INDEX64_WARP_REDUCTION(add, unsigned, static_cast<unsigned>(uint64_t{a} + b))
INDEX64_WARP_REDUCTION(min, int, a < b ? a : b)
INDEX64_WARP_REDUCTION(min, unsigned, a < b ? a : b)
INDEX64_WARP_REDUCTION(max, int, a > b ? a : b)
INDEX64_WARP_REDUCTION(max, unsigned, a > b ? a : b)
INDEX64_WARP_REDUCTION(and, unsigned, (a & b))
INDEX64_WARP_REDUCTION(or, unsigned, (a | b))
INDEX64_WARP_REDUCTION(xor, unsigned, (a ^ b))
#undef INDEX64_WARP_REDUCTION
