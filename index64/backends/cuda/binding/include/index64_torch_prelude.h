// Comes before a torch extension's file, on either back end.
#pragma once

#define INDEX64_TORCH

#include <c10/util/Exception.h>

// Where nothing is bound to Python, a module's definition is a template that nothing uses.
#if !defined(INDEX64_BINDS_MODULE) && (defined(INDEX64_HOST) || !defined(INDEX64_WHOLE_TORCH))
#undef PYBIND11_MODULE
#define PYBIND11_MODULE(name, module, ...) \
  template <typename Module>               \
  void index64_unbound(Module& module)
#endif

namespace index64::binding {

// Python's own functions, under names that cannot clash with Python.h.
#pragma GCC visibility push(default)
int take_python_lock() __asm__("PyGILState_Ensure");
void release_python_lock(int state) __asm__("PyGILState_Release");
void clear_error() __asm__("PyErr_Clear");
#pragma GCC visibility pop

// An error in Python code that torch called stays pending while its C++ exception unwinds.
inline void clear_python_error() {
  const int state = take_python_lock();
  clear_error();
  release_python_lock(state);
}

}  // namespace index64::binding

// Several builds of one file share a process, and torch aborts on a second registration.
#if defined(INDEX64_REGISTERS_OPERATORS) && !defined(INDEX64_BINDS_OPERATORS)
#include <torch/library.h>
#undef TORCH_LIBRARY
#undef TORCH_LIBRARY_FRAGMENT
#undef TORCH_LIBRARY_IMPL
#define TORCH_LIBRARY(space, library) \
  static inline void C10_ANONYMOUS_VARIABLE(index64_unregistered)(torch::Library & library)
#define TORCH_LIBRARY_FRAGMENT(space, library) TORCH_LIBRARY(space, library)
#define TORCH_LIBRARY_IMPL(space, key, library) TORCH_LIBRARY(space, library)
#endif

#ifdef INDEX64_STABLE_ABI
#include <torch/csrc/stable/library.h>
#include <torch/csrc/stable/tensor.h>
#undef STABLE_TORCH_LIBRARY
#undef STABLE_TORCH_LIBRARY_FRAGMENT
#undef STABLE_TORCH_LIBRARY_IMPL
#define STABLE_TORCH_LIBRARY(space, library)                       \
  static inline void C10_ANONYMOUS_VARIABLE(index64_unregistered)( \
      torch::stable::detail::StableLibrary & library)
#define STABLE_TORCH_LIBRARY_FRAGMENT(space, library) STABLE_TORCH_LIBRARY(space, library)
#define STABLE_TORCH_LIBRARY_IMPL(space, key, library) STABLE_TORCH_LIBRARY(space, library)
#endif
