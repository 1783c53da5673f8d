// CUB's device-wide algorithms, with the types that the real ones give their counts and sums.
#pragma once

#include "algorithms.h"
#include "cub_functors.h"

// A call with no workspace only asks for its size.
#define INDEX64_CUB(name, ...)                                                              \
  INDEX64_ALGORITHM cudaError_t name(void* workspace, size_t& workspace_bytes, __VA_ARGS__, \
                                     cudaStream_t = nullptr)
#define INDEX64_RUN(...) \
  return workspace ? index64::host::__VA_ARGS__ : (workspace_bytes = 256, cudaSuccess)
#define INDEX64_NOT_HERE(family, name) \
  INDEX64_GPU_ONLY(cudaError_t, name, "cub::" #family "::" #name)

namespace cub {

// A count is an int until the CUDA release that widened it, given as 100 * major + minor.
#ifndef INDEX64_CUB_OF_CUDA
#define INDEX64_CUB_OF_CUDA 1204
#endif
template <int Release>
using CountWidenedIn = std::conditional_t<(INDEX64_CUB_OF_CUDA >= Release), int64_t, int>;
using ScanCount = CountWidenedIn<1208>;
using SelectionCount = CountWidenedIn<1209>;
using SegmentCount = CountWidenedIn<1300>;

template <typename T, typename = ptrdiff_t>
using CountingInputIterator = index64::host::Counting<T>;

template <typename T, typename Function, typename Iterator, typename = ptrdiff_t>
struct TransformInputIterator
    : index64::host::Computed<index64::host::Applied<Iterator, Function, T>> {
  TransformInputIterator(Iterator items, Function function)
      : index64::host::Computed<index64::host::Applied<Iterator, Function, T>>{{items, function}} {}
};

template <typename T>
struct DoubleBuffer {
  T* d_buffers[2] = {};
  int selector = 0;
  DoubleBuffer() = default;
  DoubleBuffer(T* current, T* alternate) : d_buffers{current, alternate} {}
  T* Current() { return d_buffers[selector]; }
  T* Alternate() { return d_buffers[selector ^ 1]; }
};

template <bool HasRest>
struct DeviceSelection {
  template <typename In, typename Out, typename Count, typename Keeps>
  INDEX64_CUB(If, In in, Out out, Count selected, SelectionCount count, Keeps keeps) {
    INDEX64_RUN(
        select<HasRest>(in, out, selected, count, [=](int64_t i) { return Keeps(keeps)(in[i]); }));
  }
  template <typename In, typename Flags, typename Out, typename Count>
  INDEX64_CUB(Flagged, In in, Flags flags, Out out, Count selected, SelectionCount count) {
    INDEX64_RUN(select<HasRest>(in, out, selected, count, [=](int64_t i) { return flags[i]; }));
  }
};

struct DeviceSelect : DeviceSelection<false> {
  template <typename In, typename Out, typename Count>
  INDEX64_CUB(Unique, In in, Out out, Count selected, SelectionCount count) {
    INDEX64_RUN(
        select(in, out, selected, count, [=](int64_t i) { return !i || !(in[i] == in[i - 1]); }));
  }
};
using DevicePartition = DeviceSelection<true>;

// cub::Sum wraps out of a probe's sight.
template <typename Combine>
auto watched(Combine combine) {
  if constexpr (std::is_same_v<Combine, Sum>) {
    return index64::host::Plus{};
  } else {
    return combine;
  }
}

struct DeviceScan {
  template <typename In, typename Out, typename Combine>
  INDEX64_CUB(InclusiveScan, In in, Out out, Combine combine, ScanCount count) {
    INDEX64_RUN(inclusive_scan(in, out, count, watched(combine)));
  }
  template <typename In, typename Out, typename Combine, typename Start>
  INDEX64_CUB(ExclusiveScan, In in, Out out, Combine combine, Start start, ScanCount count) {
    using Total = std::decay_t<decltype(combine(start, in[0]))>;
    INDEX64_RUN(exclusive_scan(in, out, count, Total(start), watched(combine)));
  }
  template <typename In, typename Out>
  INDEX64_CUB(InclusiveSum, In in, Out out, ScanCount count) {
    return InclusiveScan(workspace, workspace_bytes, in, out, Sum{}, count);
  }
  template <typename In, typename Out>
  INDEX64_CUB(ExclusiveSum, In in, Out out, ScanCount count) {
    return ExclusiveScan(workspace, workspace_bytes, in, out, Sum{}, index64::host::ValueOf<In>{},
                         count);
  }
};

struct DeviceReduce {
  template <typename In, typename Out, typename Count, typename Combine, typename Start>
  INDEX64_CUB(Reduce, In in, Out out, Count count, Combine combine, Start start) {
    using Total = std::decay_t<decltype(combine(start, in[0]))>;
    INDEX64_RUN(reduce(in, out, count, Total(start), watched(combine)));
  }
  template <typename In, typename Out, typename Count>
  INDEX64_CUB(Sum, In in, Out out, Count count) {
    return Reduce(workspace, workspace_bytes, in, out, count, cub::Sum{},
                  index64::host::ValueOf<Out>{});
  }
  template <typename In, typename Out, typename Count>
  INDEX64_CUB(Min, In in, Out out, Count count) {
    const auto start = std::numeric_limits<index64::host::ValueOf<In>>::max();
    return Reduce(workspace, workspace_bytes, in, out, count, cub::Min{}, start);
  }
  template <typename In, typename Out, typename Count>
  INDEX64_CUB(Max, In in, Out out, Count count) {
    const auto start = std::numeric_limits<index64::host::ValueOf<In>>::lowest();
    return Reduce(workspace, workspace_bytes, in, out, count, cub::Max{}, start);
  }

#define INDEX64_ARG(name, sign)                                              \
  template <typename In, typename Out>                                       \
  INDEX64_CUB(name, In in, Out out, int count) {                             \
    INDEX64_RUN(in_one_thread(count, [=] {                                   \
      int best = 0;                                                          \
      for (int i = 0; i < count; ++i) best = in[i] sign in[best] ? i : best; \
      if (count > 0) out[0] = {best, in[best]};                              \
    }));                                                                     \
  }
  INDEX64_ARG(ArgMin, <)
  INDEX64_ARG(ArgMax, >)
#undef INDEX64_ARG
  INDEX64_NOT_HERE(DeviceReduce, ReduceByKey)
};

struct DeviceSegmentedReduce {
  template <typename In, typename Out, typename Starts, typename Ends, typename Combine,
            typename Start>
  INDEX64_CUB(Reduce, In in, Out out, SegmentCount segments, Starts starts, Ends ends,
              Combine combine, Start start) {
    INDEX64_RUN(for_all(segments, [=](int64_t segment) {
      std::decay_t<decltype(combine(start, in[0]))> sum = start;
      for (int64_t i = starts[segment], end = ends[segment]; i < end; ++i)
        sum = watched(combine)(sum, in[i]);
      out[segment] = sum;
    }));
  }

#define INDEX64_SEGMENTED(name, start)                                                      \
  template <typename In, typename Out, typename Starts, typename Ends>                      \
  INDEX64_CUB(name, In in, Out out, SegmentCount segments, Starts starts, Ends ends) {      \
    return Reduce(workspace, workspace_bytes, in, out, segments, starts, ends, cub::name{}, \
                  start);                                                                   \
  }
  INDEX64_SEGMENTED(Sum, index64::host::ValueOf<Out>{})
  INDEX64_SEGMENTED(Min, std::numeric_limits<index64::host::ValueOf<In>>::max())
  INDEX64_SEGMENTED(Max, std::numeric_limits<index64::host::ValueOf<In>>::lowest())
#undef INDEX64_SEGMENTED
};

// Only whole keys of floats are compared, and of integers the bits from `first` to `end`.
template <bool IsDescending>
struct KeyOrder {
  int first, end;
  template <typename K>
  auto key(K value) const {
    if constexpr (std::is_integral_v<K>) {
      const uint64_t sign = uint64_t{std::is_signed_v<K>} << (8 * sizeof(K) - 1);
      return end > first ? (static_cast<uint64_t>(value) ^ sign) << (64 - end) >> (64 - end + first)
                         : 0;
    } else {
      return static_cast<double>(value);
    }
  }
  template <typename K>
  bool operator()(K a, K b) const {
    return IsDescending ? key(b) < key(a) : key(a) < key(b);
  }
};

struct DeviceRadixSort {
#define INDEX64_SORTS(suffix, descends)                                                            \
  template <typename K, typename V, typename Count>                                                \
  INDEX64_CUB(SortPairs##suffix, const K* keys, K* sorted, const V* values, V* moved, Count count, \
              int first = 0, int end = 8 * sizeof(K)) {                                            \
    INDEX64_RUN(sort(keys, sorted, values, moved, count, KeyOrder<descends>{first, end}));         \
  }                                                                                                \
  template <typename K, typename Count>                                                            \
  INDEX64_CUB(SortKeys##suffix, const K* keys, K* sorted, Count count, int first = 0,              \
              int end = 8 * sizeof(K)) {                                                           \
    INDEX64_RUN(sort(keys, sorted, keys, sorted, count, KeyOrder<descends>{first, end}));          \
  }                                                                                                \
  template <typename K, typename V, typename Count>                                                \
  INDEX64_CUB(SortPairs##suffix, DoubleBuffer<K>& keys, DoubleBuffer<V>& values, Count count,      \
              int first = 0, int end = 8 * sizeof(K)) {                                            \
    return SortPairs##suffix(workspace, workspace_bytes, keys.Current(), keys.Current(),           \
                             values.Current(), values.Current(), count, first, end);               \
  }                                                                                                \
  template <typename K, typename Count>                                                            \
  INDEX64_CUB(SortKeys##suffix, DoubleBuffer<K>& keys, Count count, int first = 0,                 \
              int end = 8 * sizeof(K)) {                                                           \
    return SortPairs##suffix(workspace, workspace_bytes, keys, keys, count, first, end);           \
  }
  INDEX64_SORTS(, false)
  INDEX64_SORTS(Descending, true)
#undef INDEX64_SORTS
};

struct DeviceRunLengthEncode {
  template <typename In, typename Out, typename Lengths, typename Count>
  INDEX64_CUB(Encode, In in, Out out, Lengths lengths, Count runs, int count) {
    INDEX64_RUN(in_one_thread(count, [=] {
      int found = 0;
      for (int i = 0, start = 0; i < count; ++i) {
        if (i + 1 < count && in[i] == in[i + 1]) continue;
        out[found] = in[i];
        lengths[found++] = i + 1 - start;
        start = i + 1;
      }
      runs[0] = found;
    }));
  }
};

struct DeviceSegmentedRadixSort {
  INDEX64_NOT_HERE(DeviceSegmentedRadixSort, SortKeys)
  INDEX64_NOT_HERE(DeviceSegmentedRadixSort, SortKeysDescending)
  INDEX64_NOT_HERE(DeviceSegmentedRadixSort, SortPairs)
  INDEX64_NOT_HERE(DeviceSegmentedRadixSort, SortPairsDescending)
};

}  // namespace cub

#undef INDEX64_CUB
#undef INDEX64_RUN
#undef INDEX64_NOT_HERE
