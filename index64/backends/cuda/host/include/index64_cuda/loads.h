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

namespace index64::host {

// A shared address has 32 bits: the number of a window on this thread's memory, and a place in it.
constexpr unsigned kWindowBits = 24, kWindows = 64;
inline thread_local uintptr_t shared_windows[kWindows];

inline size_t to_shared(uintptr_t address) {
  constexpr uintptr_t kMargin = 1 << 20;
  size_t window = 0;
  for (; window < kWindows - 1 && shared_windows[window]; ++window)
    if (address - shared_windows[window] - kMargin < (1 << kWindowBits) - 2 * kMargin) break;
  if (!shared_windows[window]) shared_windows[window] = (address / kMargin - 4) * kMargin;
  return (window << kWindowBits) + (address - shared_windows[window]);
}

inline uintptr_t from_shared(size_t address) {
  return shared_windows[(address >> kWindowBits) % kWindows] + address % (1 << kWindowBits);
}

}  // namespace index64::host

inline size_t __cvta_generic_to_shared(const void* address) {
  return index64::host::to_shared(reinterpret_cast<uintptr_t>(address));
}
inline void* __cvta_shared_to_generic(size_t address) {
  return reinterpret_cast<void*>(index64::host::from_shared(address));
}
inline size_t __cvta_generic_to_global(const void* address) {
  return reinterpret_cast<size_t>(address);
}
