// Asynchronous copies to shared memory, done at once.
#pragma once

#include "cuda_runtime.h"

inline void __pipeline_memcpy_async(void* to, const void* from, size_t bytes, size_t zeros = 0) {
  for (size_t i = 0; i < bytes; ++i) {
    static_cast<char*>(to)[i] = i + zeros < bytes ? static_cast<const char*>(from)[i] : char{0};
  }
}
inline void __pipeline_commit() {}
inline void __pipeline_wait_prior(size_t) {}
