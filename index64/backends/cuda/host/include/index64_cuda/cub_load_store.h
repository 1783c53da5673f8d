// cub::BlockLoad and cub::BlockStore. An algorithm matters only for the arrangement that it gives.
#pragma once

#include "cub_functors.h"

namespace cub {

enum BlockLoadAlgorithm {
  BLOCK_LOAD_DIRECT,
  BLOCK_LOAD_STRIPED,
  BLOCK_LOAD_VECTORIZE,
  BLOCK_LOAD_TRANSPOSE,
  BLOCK_LOAD_WARP_TRANSPOSE,
  BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED
};

template <typename T, int DimX, int Items, BlockLoadAlgorithm Algorithm = BLOCK_LOAD_DIRECT,
          int DimY = 1, int DimZ = 1, int = 0>
class BlockLoad : public index64::host::CubCollective {
 public:
  using CubCollective::CubCollective;

  template <typename Iterator>
  __attribute__((always_inline)) void Load(Iterator tile, T (&items)[Items], int valid = INT_MAX) {
    const int rank = index64::host::rank_in_block();
    for (int i = 0; i < Items; ++i) {
      const int place =
          Algorithm == BLOCK_LOAD_STRIPED ? i * DimX * DimY * DimZ + rank : rank * Items + i;
      if (place < valid) items[i] = tile[place];
    }
  }

  template <typename Iterator, typename Default>
  __attribute__((always_inline)) void Load(Iterator tile, T (&items)[Items], int valid,
                                           Default fill) {
    for (T& item : items) item = static_cast<T>(fill);
    Load(tile, items, valid);
  }
};

enum BlockStoreAlgorithm {
  BLOCK_STORE_DIRECT,
  BLOCK_STORE_STRIPED,
  BLOCK_STORE_VECTORIZE,
  BLOCK_STORE_TRANSPOSE,
  BLOCK_STORE_WARP_TRANSPOSE,
  BLOCK_STORE_WARP_TRANSPOSE_TIMESLICED
};

template <typename T, int DimX, int Items, BlockStoreAlgorithm Algorithm = BLOCK_STORE_DIRECT,
          int DimY = 1, int DimZ = 1, int = 0>
class BlockStore : public index64::host::CubCollective {
 public:
  using CubCollective::CubCollective;

  template <typename Iterator>
  __attribute__((always_inline)) void Store(Iterator tile, T (&items)[Items], int valid = INT_MAX) {
    const int rank = index64::host::rank_in_block();
    for (int i = 0; i < Items; ++i) {
      const int place =
          Algorithm == BLOCK_STORE_STRIPED ? i * DimX * DimY * DimZ + rank : rank * Items + i;
      if (place < valid) tile[place] = items[i];
    }
  }
};

}  // namespace cub
