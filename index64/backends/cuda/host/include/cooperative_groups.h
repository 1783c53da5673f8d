// Cooperative groups: grids, blocks, tiles of a warp, coalesced lanes, reductions and scans.
#pragma once

#include "cuda_runtime.h"

namespace cooperative_groups {

// The grid, a block, or some lanes of one warp. Its ranks are 64-bit, since it may be the grid;
// those of the classes below are as wide as each needs.
class thread_group {
 public:
  explicit thread_group(unsigned lanes, bool is_grid = false) : lanes_(lanes), is_grid_(is_grid) {}

  void sync(INDEX64_CALLER) const {
    if (is_grid_) INDEX64_NEEDS_GPU("a grid-wide sync");
    lanes_ ? __syncwarp(lanes_) : __syncthreads();
  }
  unsigned long long thread_rank() const;
  unsigned long long num_threads() const;
  unsigned long long size() const { return num_threads(); }
  unsigned lanes() const { return lanes_; }

 protected:
  unsigned rank_in_lanes() const {
    return __builtin_popcount(lanes_ & index64::host::lanes_below(index64::host::lane_id()));
  }
  unsigned lane_count() const { return __builtin_popcount(lanes_); }

 private:
  unsigned lanes_;  // 0 for a block or the grid
  bool is_grid_;
};

class thread_block : public thread_group {
 public:
  thread_block() : thread_group(0) {}

  static void sync() { __syncthreads(); }
  static unsigned thread_rank() { return index64::host::current.rank; }
  static unsigned num_threads() { return index64::host::current.thread_count; }
  static unsigned size() { return num_threads(); }
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 dim_threads() { return blockDim; }
  static dim3 group_dim() { return blockDim; }
};

inline thread_block this_thread_block() { return {}; }

class grid_group : public thread_group {
 public:
  grid_group() : thread_group(0, true) {}

  static bool is_valid() { return false; }
  static unsigned long long block_rank() {
    return (1ull * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
  static unsigned long long thread_rank() {
    return block_rank() * thread_block::size() + thread_block::thread_rank();
  }
  static unsigned long long num_threads() { return num_blocks() * thread_block::size(); }
  static unsigned long long size() { return num_threads(); }
  static dim3 block_index() { return blockIdx; }
  static dim3 dim_blocks() { return gridDim; }
  static dim3 group_dim() { return gridDim; }

  // These two multiply in 32 bits, as CUDA's do, so they wrap at 2^32 threads along an axis.
  INDEX64_INLINE static dim3 thread_index() {
    return {blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y,
            blockIdx.z * blockDim.z + threadIdx.z};
  }
  INDEX64_INLINE static dim3 dim_threads() {
    return {gridDim.x * blockDim.x, gridDim.y * blockDim.y, gridDim.z * blockDim.z};
  }
};

inline grid_group this_grid() { return {}; }

inline unsigned long long thread_group::thread_rank() const {
  if (is_grid_) return grid_group::thread_rank();
  return lanes_ ? rank_in_lanes() : thread_block::thread_rank();
}
inline unsigned long long thread_group::num_threads() const {
  if (is_grid_) return grid_group::num_threads();
  return lanes_ ? lane_count() : thread_block::num_threads();
}

struct cluster_group : grid_group {
  template <typename T>
  static T* map_shared_rank(T*, int, INDEX64_CALLER) {
    INDEX64_NEEDS_GPU("a cluster of blocks");
  }
};

inline cluster_group this_cluster(INDEX64_CALLER) { INDEX64_NEEDS_GPU("a cluster of blocks"); }

// Lanes of one warp, addressed by their rank within the group.
class coalesced_group : public thread_group {
 public:
  explicit coalesced_group(unsigned lanes, unsigned meta_rank = 0, unsigned meta_size = 1)
      : thread_group(lanes), meta_rank_(meta_rank), meta_size_(meta_size) {}

  unsigned thread_rank() const { return rank_in_lanes(); }
  unsigned num_threads() const { return lane_count(); }
  unsigned size() const { return num_threads(); }
  unsigned meta_group_rank() const { return meta_rank_; }
  unsigned meta_group_size() const { return meta_size_; }

  template <typename T>
  T shfl(T value, int source) const {
    return read_rank(value, static_cast<unsigned>(source) % size());
  }
  template <typename T>
  T shfl_down(T value, unsigned delta) const {
    return read_rank(value, int64_t{thread_rank()} + delta);
  }
  template <typename T>
  T shfl_up(T value, int delta) const {
    return read_rank(value, int64_t{thread_rank()} - delta);
  }
  template <typename T>
  T shfl_xor(T value, unsigned flipped) const {
    return read_rank(value, thread_rank() ^ flipped);
  }

  int any(int vote) const { return __any_sync(lanes(), vote); }
  int all(int vote) const { return __all_sync(lanes(), vote); }
  unsigned ballot(int vote) const { return as_ranks(__ballot_sync(lanes(), vote)); }
  template <typename T>
  unsigned match_any(T value) const {
    return as_ranks(__match_any_sync(lanes(), value));
  }
  template <typename T>
  unsigned match_all(T value, int& all_match) const {
    return as_ranks(__match_all_sync(lanes(), value, &all_match));
  }

  // The lanes whose ranks are `first` or more and below `end`.
  unsigned lanes_ranked(unsigned first, unsigned end) const {
    unsigned chosen = 0, rank = 0;
    for (unsigned rest = lanes(); rest && rank < end; rest &= rest - 1, ++rank) {
      if (rank >= first) chosen |= 1u << __builtin_ctz(rest);
    }
    return chosen;
  }

 private:
  template <typename T>
  T read_rank(T value, int64_t rank) const {
    const auto source = static_cast<unsigned>(rank >= 0 && rank < size() ? rank : thread_rank());
    return index64::host::read_lane(lanes(), value,
                                    __builtin_ctz(lanes_ranked(source, source + 1)));
  }

  unsigned as_ranks(unsigned chosen) const {
    unsigned ranks = 0, rank = 0;
    for (unsigned rest = lanes(); rest; rest &= rest - 1, ++rank) {
      ranks |= (chosen >> __builtin_ctz(rest) & 1) << rank;
    }
    return ranks;
  }

  unsigned meta_rank_, meta_size_;
};

inline coalesced_group coalesced_threads(INDEX64_CALLER) {
  return coalesced_group(__activemask(caller));
}

namespace details {

inline coalesced_group tile_of(const thread_group& parent, unsigned size, INDEX64_CALLER) {
  if (size > 32) INDEX64_NEEDS_GPU("a tile of more than 32 threads");
  if (size == 0 || (size & (size - 1))) __trap(caller);
  const unsigned first = static_cast<unsigned>(parent.thread_rank()) / size * size;
  const unsigned threads = static_cast<unsigned>(parent.size());
  const unsigned lanes =
      parent.lanes()
          ? coalesced_group(parent.lanes()).lanes_ranked(first, first + size)
          : index64::host::lanes_below(static_cast<int>(min(size, threads - first))) << first % 32;
  return coalesced_group(lanes, first / size, (threads + size - 1) / size);
}

}  // namespace details

inline thread_group tiled_partition(const thread_group& parent, unsigned size, INDEX64_CALLER) {
  return details::tile_of(parent, size, caller);
}
inline coalesced_group tiled_partition(const coalesced_group& parent, unsigned size,
                                       INDEX64_CALLER) {
  return details::tile_of(parent, size, caller);
}

// The parent is part of the type only in name.
template <unsigned Size, typename Parent = void>
class thread_block_tile : public coalesced_group {
 public:
  explicit thread_block_tile(const coalesced_group& lanes) : coalesced_group(lanes) {}
  template <typename OtherParent>
  thread_block_tile(const thread_block_tile<Size, OtherParent>& other) : coalesced_group(other) {}

  static unsigned thread_rank() { return thread_block::thread_rank() % Size; }
  static constexpr unsigned num_threads() { return Size; }
  static constexpr unsigned size() { return Size; }
};

template <unsigned Size, typename Parent>
thread_block_tile<Size, Parent> tiled_partition(const Parent& parent, INDEX64_CALLER) {
  return thread_block_tile<Size, Parent>(details::tile_of(parent, Size, caller));
}

// In CUDA a tile is no coalesced_group, so its parts have 64-bit ranks.
template <unsigned Size, typename Parent>
thread_group tiled_partition(const thread_block_tile<Size, Parent>& parent, unsigned size,
                             INDEX64_CALLER) {
  return details::tile_of(parent, size, caller);
}

inline thread_block_tile<1> this_thread() { return tiled_partition<1>(this_thread_block()); }

template <typename Label>
coalesced_group labeled_partition(const coalesced_group& parent, Label label) {
  return coalesced_group(__match_any_sync(parent.lanes(), label));
}
inline coalesced_group binary_partition(const coalesced_group& parent, bool side) {
  return labeled_partition(parent, side);
}

inline void sync(const thread_group& group, INDEX64_CALLER) { group.sync(caller); }

template <typename Group>
auto thread_rank(const Group& group) -> decltype(group.thread_rank()) {
  return group.thread_rank();
}
template <typename Group>
auto group_size(const Group& group) -> decltype(group.num_threads()) {
  return group.num_threads();
}

INDEX64_GPU_ONLY(void, memcpy_async, "cooperative_groups::memcpy_async")
inline void wait(const thread_group& group) { group.sync(); }

#define INDEX64_FUNCTOR(name, result)                               \
  template <typename T>                                             \
  struct name {                                                     \
    T operator()(T a, T b) const { return static_cast<T>(result); } \
  };
INDEX64_FUNCTOR(plus, index64::host::wrapping_sum(a, b))
// These two give the lesser and the greater value, not a truth value.
INDEX64_FUNCTOR(less, b < a ? b : a)
INDEX64_FUNCTOR(greater, a < b ? b : a)
INDEX64_FUNCTOR(bit_and, (a & b))
INDEX64_FUNCTOR(bit_or, (a | b))
INDEX64_FUNCTOR(bit_xor, (a ^ b))
#undef INDEX64_FUNCTOR

template <typename T, typename Combine>
T reduce(const coalesced_group& group, T value, Combine combine) {
  return index64::host::fold_lanes(group.lanes(), group.lanes(), value, combine);
}

template <typename T, typename Combine = plus<T>>
T inclusive_scan(const coalesced_group& group, T value, Combine combine = {}) {
  const unsigned so_far = index64::host::lanes_below(index64::host::lane_id() + 1);
  return index64::host::fold_lanes(group.lanes(), so_far, value, combine);
}

template <typename T, typename Combine = plus<T>>
T exclusive_scan(const coalesced_group& group, T value, Combine combine = {}) {
  const unsigned before = index64::host::lanes_below(index64::host::lane_id());
  const T folded = index64::host::fold_lanes(group.lanes(), before, value, combine);
  return group.thread_rank() == 0 ? T{} : folded;
}

}  // namespace cooperative_groups
