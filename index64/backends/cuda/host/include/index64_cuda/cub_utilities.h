// What files build collectives of their own from.
#pragma once

#include "cub_block.h"

#define CUB_WARP_THREADS(unused) 32
#define CUB_PTX_WARP_THREADS 32
#define CUB_MIN(a, b) ((b) < (a) ? (b) : (a))
#define CUB_MAX(a, b) ((b) > (a) ? (b) : (a))

namespace cub {

template <int N>
struct Log2 {
  static constexpr int VALUE = N <= 1 ? 0 : 32 - __builtin_clz(N - 1);
};

template <int N>
struct PowerOfTwo {
  static constexpr bool VALUE = (N & (N - 1)) == 0;
};

template <int N>
struct Int2Type {
  static constexpr int VALUE = N;
};

template <typename T>
struct Uninitialized {
  alignas(T) char storage[sizeof(T)];
  T& Alias() { return reinterpret_cast<T&>(*this); }
};

inline void CTA_SYNC() { __syncthreads(); }
inline void WARP_SYNC(unsigned mask) { __syncwarp(mask); }
inline int RowMajorTid(int, int, int) { return index64::host::rank_in_block(); }

template <int Width, int = 0>
unsigned WarpMask(unsigned part) {
  return index64::host::lanes_below(Width)
         << (PowerOfTwo<Width>::VALUE && Width < 32 ? part * Width : 0);
}

template <int Width, typename T>
T ShuffleIndex(T value, int source, unsigned mask) {
  return index64::host::read_lane(mask, value,
                                  index64::host::lane_id() / Width * Width + source % Width);
}

template <int Width, typename T>
T ShuffleDown(T value, int distance, int last, unsigned mask) {
  const int lane = index64::host::lane_id();
  return index64::host::read_lane(mask, value,
                                  lane % Width + distance <= last ? lane + distance : lane);
}

template <int Width, typename T>
T ShuffleUp(T value, int distance, int first, unsigned mask) {
  const int lane = index64::host::lane_id();
  return index64::host::read_lane(mask, value,
                                  lane % Width - distance >= first ? lane - distance : lane);
}

// A slot for each thread, which one warp goes through in segments.
template <typename T, int Threads, int = 0>
struct BlockRakingLayout {
  static constexpr int SHARED_ELEMENTS = Threads;
  static constexpr int MAX_RAKING_THREADS = Threads < 32 ? Threads : 32;
  static constexpr int SEGMENT_LENGTH = (Threads - 1) / MAX_RAKING_THREADS + 1;
  static constexpr int RAKING_THREADS = (Threads - 1) / SEGMENT_LENGTH + 1;
  static constexpr int GRID_ELEMENTS = RAKING_THREADS * SEGMENT_LENGTH;
  static constexpr bool UNGUARDED = Threads % RAKING_THREADS == 0;

  struct TempStorage : Uninitialized<T[GRID_ELEMENTS]> {};
  static T* PlacementPtr(TempStorage& grid, unsigned rank) { return grid.Alias() + rank; }
  static T* RakingPtr(TempStorage& grid, unsigned rank) {
    return grid.Alias() + rank * SEGMENT_LENGTH;
  }
};

template <typename T, int DimX, int Items, bool = false, int DimY = 1, int DimZ = 1, int = 0>
class BlockExchange : public index64::host::CubCollective {
  static constexpr int kThreads = DimX * DimY * DimZ;
  struct Own {
    T items[Items];
  };

  // `place(rank, i)` says which of the block's items, counted thread by thread, ends up there.
  template <typename Output, typename Place>
  static void exchange(const T (&inputs)[Items], Output (&outputs)[Items], Place place) {
    const Own* all = index64::host::pool_in_block(reinterpret_cast<const Own&>(inputs));
    for (int i = 0; i < Items; ++i) {
      const int from = place(index64::host::rank_in_block(), i);
      outputs[i] = all[from / Items].items[from % Items];
    }
    __syncthreads();
  }

 public:
  using CubCollective::CubCollective;

  template <typename Output>
  void BlockedToStriped(const T (&inputs)[Items], Output (&outputs)[Items]) {
    exchange(inputs, outputs, [](int rank, int i) { return i * kThreads + rank; });
  }
  template <typename Output>
  void StripedToBlocked(const T (&inputs)[Items], Output (&outputs)[Items]) {
    exchange(inputs, outputs, [](int rank, int i) {
      return (rank * Items + i) % kThreads * Items + (rank * Items + i) / kThreads;
    });
  }
  void BlockedToStriped(T (&items)[Items]) { BlockedToStriped(items, items); }
  void StripedToBlocked(T (&items)[Items]) { StripedToBlocked(items, items); }
};

}  // namespace cub
