// Comes before the user's file on the host: CUDA's names, and what the rewritten syntax calls.
#pragma once

#include <cuda_runtime.h>
#include <index64_runtime.h>

// Every `extern __shared__` array outside a function is another name for this pointer.
#define INDEX64_FILE_SCOPE_SHARED __asm__("index64_dynamic_shared")
#ifdef INDEX64_USES_FILE_SCOPE_SHARED
extern "C" {
__attribute__((used, weak)) __thread void* index64_dynamic_shared;
}
#endif

namespace index64::binding {

using host::in_kernel;

constexpr uint64_t kernel_number(uint64_t file, const char* name) {
  uint64_t hash = 0;
  while (*name) hash = (hash * 131 + static_cast<unsigned char>(*name++)) % 0xffffffffffc5;
  return file << 48 | hash;
}

template <uint64_t Number, uint64_t... Wanted>
constexpr bool kIsAmong = ((Number == Wanted) || ...);

// Opens the body of a kernel template, which the compiler leaves out unless it is wanted.
#define INDEX64_IF_WANTED(file)                                                   \
  if constexpr (constexpr auto index64_number =                                   \
                    ::index64::binding::kernel_number(file, __PRETTY_FUNCTION__); \
                !::index64::binding::kIsAmong<index64_number, INDEX64_WANTED>) {  \
    ::index64::host::note_unbuilt(index64_number);                                \
  } else

// What an `extern __shared__` array inside a function points to.
struct Shared {
  template <typename T>
  operator T*() const {
    return static_cast<T*>(host::current.dynamic_shared);
  }
};

template <typename Call>
struct Launcher {
  host::LaunchConfig config;
  Call call;

  // The arguments are evaluated once, here. Each thread then gets its own copy from `call`.
  template <typename... Args>
  void operator()(Args... args) const {
    if (in_kernel) host::needs_gpu("a launch from a kernel", config.file, config.line);
    in_kernel = true;
    host::launch(config, [call = call, args...] {
#ifdef INDEX64_USES_FILE_SCOPE_SHARED
      index64_dynamic_shared = host::current.dynamic_shared;
      __asm__ volatile("" ::: "memory");
#endif
      call(args...);
    });
    in_kernel = false;
  }
};

// `kernel<<<grid, block>>>(args)` becomes `launcher(file, line, calls_kernel, grid, block)(args)`.
template <typename Call>
Launcher<Call> launcher(const char* file, int line, Call call, dim3 grid, dim3 block,
                        size_t shared_bytes = 0, cudaStream_t = nullptr) {
  return {{grid, block, shared_bytes, file, line}, call};
}

}  // namespace index64::binding
