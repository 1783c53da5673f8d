// cub::BlockReduce and cub::BlockScan: every thread leaves a value, and thread 0 does the work.
#pragma once

#include "cub_functors.h"

namespace index64::host {

// A slot for each thread and one for the block's result, which holds until the next first barrier.
constexpr int kResultSlot = 1024;
template <typename T>
T* pool_in_block(const T& own) {
  static thread_local Slots<T, kResultSlot + 1> slots;
  new (slots.data() + rank_in_block()) T(own);
  __syncthreads();
  return slots.data();
}

// The slots that were filled, in case the block is smaller than its collective was told.
inline int filled_slots(int threads) {
  return min(threads, static_cast<int>(current.thread_count));
}

template <typename T, int Items, typename Combine>
T fold_items(const T (&items)[Items], Combine combine) {
  T folded = items[0];
  for (int i = 1; i < Items; ++i) folded = static_cast<T>(combine(folded, items[i]));
  return folded;
}

}  // namespace index64::host

namespace cub {

enum BlockReduceAlgorithm {
  BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY,
  BLOCK_REDUCE_RAKING,
  BLOCK_REDUCE_WARP_REDUCTIONS
};

template <typename T, int DimX, BlockReduceAlgorithm = BLOCK_REDUCE_WARP_REDUCTIONS, int DimY = 1,
          int DimZ = 1, int = 0>
class BlockReduce : public index64::host::CubCollective {
  static constexpr int kThreads = DimX * DimY * DimZ;

 public:
  using CubCollective::CubCollective;

  template <typename Combine>
  T Reduce(T input, Combine combine, int valid = kThreads) {
    T* slots = index64::host::pool_in_block<T>(input);
    if (index64::host::rank_in_block() == 0) {
      const int count = index64::host::filled_slots(min(valid, kThreads));
      input = index64::host::fold_in_place(slots, count, combine);
    }
    __syncthreads();
    return input;
  }
  template <int Items, typename Combine>
  T Reduce(T (&inputs)[Items], Combine combine) {
    return Reduce(index64::host::fold_items(inputs, combine), combine);
  }

  T Sum(T input, int valid = kThreads) { return Reduce(input, cub::Sum{}, valid); }
  template <int Items>
  T Sum(T (&inputs)[Items]) {
    return Reduce(inputs, cub::Sum{});
  }
};

enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };

// `Input` and `Output` are a value or an array of values. `Extra` is nothing, a T that receives the
// block's aggregate, or a callback that takes the aggregate and returns the block's prefix.
template <typename T, int DimX, BlockScanAlgorithm = BLOCK_SCAN_RAKING, int DimY = 1, int DimZ = 1,
          int = 0>
class BlockScan : public index64::host::CubCollective {
  static constexpr int kThreads = DimX * DimY * DimZ;

  template <typename Combine>
  using IfCombines = std::enable_if_t<std::is_invocable_v<Combine, T, T>, int>;

 public:
  using CubCollective::CubCollective;

  template <typename Input, typename Output, typename Combine, typename... Extra>
  void InclusiveScan(const Input& input, Output& output, Combine combine, Extra&... extra) {
    scan<true>(input, output, nullptr, combine, extra...);
  }
  template <typename Input, typename Output, typename... Extra>
  void InclusiveSum(const Input& input, Output& output, Extra&... extra) {
    scan<true>(input, output, nullptr, Sum{}, extra...);
  }

  template <typename Input, typename Output, typename Combine, typename... Extra,
            IfCombines<Combine> = 0>
  void ExclusiveScan(const Input& input, Output& output, T initial, Combine combine,
                     Extra&... extra) {
    scan<false>(input, output, &initial, combine, extra...);
  }
  template <typename Input, typename Output, typename Combine, typename Callback,
            IfCombines<Combine> = 0>
  void ExclusiveScan(const Input& input, Output& output, Combine combine, Callback& callback) {
    scan<false>(input, output, nullptr, combine, callback);
  }
  template <typename Input, typename Output, typename... Extra>
  void ExclusiveSum(const Input& input, Output& output, Extra&... extra) {
    const T zero{};
    scan<false>(input, output, &zero, Sum{}, extra...);
  }

 private:
  template <bool Inclusive, typename Combine, typename... Extra>
  static void scan(const T& input, T& output, const T* initial, Combine combine, Extra&... extra) {
    T items[1] = {input};
    scan<Inclusive>(items, items, initial, combine, extra...);
    output = items[0];
  }

  template <bool Inclusive, int Items, typename Combine, typename Extra = const NullType>
  static void scan(const T (&inputs)[Items], T (&outputs)[Items], const T* initial, Combine combine,
                   Extra& extra = NullType{}) {
    constexpr bool kCallback = std::is_invocable_v<Extra&, T>;
    const auto join = [&](const T& a, const T& b) { return static_cast<T>(combine(a, b)); };
    const int rank = index64::host::rank_in_block();
    const int count = index64::host::filled_slots(kThreads);

    // Slot i becomes the total of the threads before thread i.
    T* slots = index64::host::pool_in_block<T>(index64::host::fold_items(inputs, combine));
    T& shared = slots[index64::host::kResultSlot];
    if (rank == 0) {
      T total = slots[0];
      for (int i = 1; i < count; ++i) total = join(total, std::exchange(slots[i], total));
      shared = total;
    }
    __syncthreads();
    if constexpr (kCallback) {
      // As in CUB, the first warp calls it and lane 0's answer counts.
      const T aggregate = shared;
      const T prefix = rank < 32 ? static_cast<T>(extra(aggregate)) : aggregate;
      __syncthreads();
      if (rank == 0) shared = prefix;
      __syncthreads();
      initial = &shared;
    } else if constexpr (std::is_same_v<Extra, T>) {
      extra = shared;
    }

    bool started = initial || rank > 0;
    T running = !initial ? slots[rank] : rank == 0 ? *initial : join(*initial, slots[rank]);
    for (int i = 0; i < Items; ++i) {
      const T next = started ? join(running, inputs[i]) : inputs[i];
      outputs[i] = Inclusive ? next : running;
      running = next;
      started = true;
    }
  }
};

}  // namespace cub
