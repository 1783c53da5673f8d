// Loads and stores with cache hints, which mean nothing to the CPU.
#pragma once

#include "qualifiers.h"

// Always inlined, so that a probe finds the user's line in the debug information of the access.
#define INDEX64_LOAD(name)                                         \
  template <typename T>                                            \
  __attribute__((always_inline)) inline T name(const T* address) { \
    return *address;                                               \
  }
#define INDEX64_STORE(name)                                                                \
  template <typename T>                                                                    \
  __attribute__((always_inline)) inline void name(T* address, std::remove_cv_t<T> value) { \
    *address = value;                                                                      \
  }

INDEX64_LOAD(__ldg)
INDEX64_LOAD(__ldca)
INDEX64_LOAD(__ldcg)
INDEX64_LOAD(__ldcs)
INDEX64_LOAD(__ldcv)
INDEX64_LOAD(__ldlu)
INDEX64_STORE(__stcg)
INDEX64_STORE(__stcs)
INDEX64_STORE(__stwb)
INDEX64_STORE(__stwt)

#undef INDEX64_LOAD
#undef INDEX64_STORE

// Its result is of use only to inline PTX.
inline size_t __cvta_generic_to_shared(const void* address) {
  return reinterpret_cast<size_t>(address);
}
