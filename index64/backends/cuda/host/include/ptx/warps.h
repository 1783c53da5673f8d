// The instructions that the lanes of a warp, or the threads of a block, run together.
#pragma once

#include "registers.h"

namespace index64::ptx {

INDEX64_INLINE int lane_id() { return host::current.rank % 32; }
INDEX64_INLINE uint32_t lanes_below(int lane) { return ~(~0u << lane); }

[[noreturn]] INDEX64_INLINE void trap_at_caller() {
  host::trap("__trap() was called", host::index64_caller->file, host::index64_caller->line);
}

enum class Shuffle { up, down, bfly, idx };

struct Shuffled {
  uint32_t value;
  bool is_in_range;
};

// The low byte of `limits` is the last lane of a segment, and the next one a mask for the segments.
template <Shuffle Mode>
INDEX64_INLINE Shuffled shuffle(uint32_t value, uint32_t operand, uint32_t limits, uint32_t mask) {
  const int lane = lane_id(), amount = operand & 31, segment = limits >> 8 & 31;
  const int first = lane & segment, bound = first | (limits & 31 & ~segment);
  int source = first | (amount & ~segment);
  if constexpr (Mode == Shuffle::up) source = lane - amount;
  if constexpr (Mode == Shuffle::down) source = lane + amount;
  if constexpr (Mode == Shuffle::bfly) source = lane ^ amount;
  const bool is_in_range = Mode == Shuffle::up ? source >= bound : source <= bound;
  return {host::shuffle(mask, value, is_in_range ? source : lane), is_in_range};
}

INDEX64_INLINE uint32_t ballot(uint32_t mask, bool vote) {
  return host::lanes_offering(mask, vote, 1);
}

template <typename T, typename Combine>
INDEX64_INLINE T reduce_lanes(Combine combine, T value, uint32_t mask) {
  uint32_t values[32];
  const unsigned count = host::gather_lanes(mask, value, values);
  T result = values[0];
  for (unsigned nth = 1; nth < 32 && nth < count; ++nth) result = combine(result, T(values[nth]));
  return result;
}

// A barrier may be for a part of its block, which the host cannot tell from the rest.
INDEX64_INLINE host::BlockVote barrier(bool vote, uint32_t threads) {
  if (threads < host::current.thread_count) host::needs_gpu("a barrier for a part of a block");
  return host::sync_block(vote);
}

// wmma leaves open which lane holds what. Here each holds a run of the matrix, row after row, and
// repeats it if it has room for more.
template <typename T, int Rows, int Columns, bool IsByRows, bool Stores>
INDEX64_INLINE void move_fragment(T* matrix, uint32_t stride, T* fragment, int held) {
  constexpr int kRun = Rows * Columns / 32;
  for (int nth = 0; nth < kRun; ++nth) {
    const uint64_t place = lane_id() * kRun + nth, row = place / Columns, column = place % Columns;
    T& item = IsByRows ? matrix[row * stride + column] : matrix[column * stride + row];
    Stores ? item = fragment[nth] : fragment[nth] = item;
  }
  for (int nth = kRun; !Stores && nth < held; ++nth) fragment[nth] = fragment[nth - kRun];
  host::lanes_offering(~0u, 0, 0);
}

}  // namespace index64::ptx
