// cub::WarpReduce and cub::WarpScan.
#pragma once

#include "cub_functors.h"

namespace cub {

template <typename T, int Width = 32, int = 0>
class WarpReduce : public index64::host::CubCollective {
 public:
  using CubCollective::CubCollective;

  template <typename Combine>
  T Reduce(T input, Combine combine, int valid = Width) {
    const unsigned lanes = index64::host::lanes_of_part(Width);
    const int end = min(__builtin_ctz(lanes) + max(min(valid, Width), 0), 32);
    return index64::host::fold_lanes(lanes, index64::host::lanes_below(end), input, combine);
  }
  T Sum(T input, int valid = Width) { return Reduce(input, cub::Sum{}, valid); }
  T Max(T input, int valid = Width) { return Reduce(input, cub::Max{}, valid); }
  T Min(T input, int valid = Width) { return Reduce(input, cub::Min{}, valid); }
};

template <typename T, int Width = 32, int = 0>
class WarpScan : public index64::host::CubCollective {
 public:
  using CubCollective::CubCollective;

  template <typename Combine>
  void InclusiveScan(T input, T& output, Combine combine) {
    output = fold_below(index64::host::lane_id() + 1, input, combine);
  }
  template <typename Combine>
  void InclusiveScan(T input, T& output, Combine combine, T& aggregate) {
    aggregate = fold_below(32, input, combine);
    InclusiveScan(input, output, combine);
  }
  void InclusiveSum(T input, T& output) { InclusiveScan(input, output, Sum{}); }
  void InclusiveSum(T input, T& output, T& aggregate) {
    InclusiveScan(input, output, Sum{}, aggregate);
  }

  template <typename Combine>
  void ExclusiveScan(T input, T& output, T initial, Combine combine) {
    const int lane = index64::host::lane_id();
    const T before = fold_below(lane, input, combine);
    output = lane % Width == 0 ? initial : static_cast<T>(combine(initial, before));
  }
  template <typename Combine>
  void ExclusiveScan(T input, T& output, T initial, Combine combine, T& aggregate) {
    aggregate = fold_below(32, input, combine);
    ExclusiveScan(input, output, initial, combine);
  }
  void ExclusiveSum(T input, T& output) { ExclusiveScan(input, output, T{}, Sum{}); }
  void ExclusiveSum(T input, T& output, T& aggregate) {
    ExclusiveScan(input, output, T{}, Sum{}, aggregate);
  }

  T Broadcast(T input, unsigned source) {
    const unsigned lanes = index64::host::lanes_of_part(Width);
    return index64::host::read_lane(lanes, input,
                                    __builtin_ctz(lanes) + static_cast<int>(source % Width));
  }

 private:
  template <typename Combine>
  static T fold_below(int end, T input, Combine combine) {
    return index64::host::fold_lanes(index64::host::lanes_of_part(Width),
                                     index64::host::lanes_below(end), input, combine);
  }
};

}  // namespace cub
