// CUB's operators and small types.
#pragma once

#include <limits>

#include "../cuda_runtime.h"

namespace cub {

struct NullType {};

template <typename K, typename V>
struct KeyValuePair {
  using Key = K;
  using Value = V;
  Key key;
  Value value;
  KeyValuePair() = default;
  KeyValuePair(const Key& given_key, const Value& given_value)
      : key(given_key), value(given_value) {}
};

#define INDEX64_FUNCTOR(name, result)               \
  struct name {                                     \
    template <typename A, typename B>               \
    auto operator()(const A& a, const B& b) const { \
      return result;                                \
    }                                               \
  };
INDEX64_FUNCTOR(Sum, index64::host::wrapping_sum(a, b))
INDEX64_FUNCTOR(Max, a < b ? b : a)
INDEX64_FUNCTOR(Min, b < a ? b : a)
INDEX64_FUNCTOR(Equality, a == b)
INDEX64_FUNCTOR(Inequality, a != b)
INDEX64_FUNCTOR(ArgMax, a.value < b.value || (a.value == b.value && b.key < a.key) ? b : a)
INDEX64_FUNCTOR(ArgMin, b.value < a.value || (a.value == b.value && b.key < a.key) ? b : a)
#undef INDEX64_FUNCTOR

inline unsigned LaneId() { return static_cast<unsigned>(index64::host::lane_id()); }

}  // namespace cub

namespace index64::host {

// The collectives keep their own scratch memory, so the caller's is never used.
struct CubCollective {
  struct alignas(16) TempStorage {
    char unused[16];
  };
  CubCollective() = default;
  CubCollective(TempStorage&) {}
};

inline int rank_in_block() { return static_cast<int>(current.rank); }

}  // namespace index64::host
