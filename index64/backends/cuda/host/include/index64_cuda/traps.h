// Ways to stop a kernel, each naming the user's line: __trap, and what needs a GPU.
#pragma once

#include "qualifiers.h"

namespace index64::host {

// As a default argument, the place of the call in the user's file.
struct Caller {
  const char* file;
  int line;
  explicit Caller(const char* in_file = __builtin_FILE(), int at_line = __builtin_LINE())
      : file(in_file), line(at_line) {}
};

// The same for a variadic function, which can have no default argument of its own.
struct FirstArgument : Caller {
  template <typename T>
  FirstArgument(const T&, const char* in_file = __builtin_FILE(), int at_line = __builtin_LINE())
      : Caller(in_file, at_line) {}
};

}  // namespace index64::host

#define INDEX64_CALLER ::index64::host::Caller caller = ::index64::host::Caller()
#define INDEX64_NEEDS_GPU(what) ::index64::host::needs_gpu(what, caller.file, caller.line)

// Declares a function that takes any arguments, so that its file builds, and traps when called.
#define INDEX64_GPU_ONLY(Result, name, what)                                  \
  template <typename..., typename... Rest>                                    \
  static Result name(::index64::host::FirstArgument caller, const Rest&...) { \
    INDEX64_NEEDS_GPU(what);                                                  \
  }
#define INDEX64_LIBRARY_CALL(Status, name) INDEX64_GPU_ONLY(Status, name, #name)

// Declares a library call that only makes or adjusts a handle, which GPU-only calls alone use.
#define INDEX64_SET_UP_ONLY(success, name)      \
  template <typename... Arguments>              \
  decltype(success) name(const Arguments&...) { \
    return success;                             \
  }

[[noreturn]] inline void __trap(INDEX64_CALLER) {
  index64::host::trap("__trap() was called", caller.file, caller.line);
}
[[noreturn]] inline void __brkpt(INDEX64_CALLER) {
  index64::host::trap("__brkpt() was called", caller.file, caller.line);
}
