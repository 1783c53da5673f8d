// The C entry points of a user's function. Each back end supplies the functions declared first.
#pragma once

#include "index64_standard_headers.h"
#include "index64_values.h"

namespace index64::binding {

struct Launch {
  unsigned grid[3];
  unsigned block[3];
  const char* broken_limit;
  const char* file;
  int line;
};

static void begin_call();
static void end_call();

enum Kind { kLauncher = 1, kKernel = 2, kEither = 3, kThroughWrapper = 6 };

// What a kernel's wrapper launches it with.
static dim3 asked_grid, asked_block;
static size_t asked_shared_bytes;

static Emit emit;
static thread_local jmp_buf* way_out;
// The last exception that this library threw itself, and not torch's or the standard library.
static thread_local const void* own_exception;

// What a launcher does about an error of CUDA's is no limit of its own.
static void tell_cleared(cudaError_t error) {
  if (error == cudaSuccess) return;
  const bool is_memory = error == cudaErrorMemoryAllocation;
  emit(is_memory ? Event::kClearedNoMemory : Event::kClearedError, cudaGetErrorString(error));
}

// A launcher that ends the process has declined the call, and the process is ours.
static void decline(const char* message, const char* file, int line) {
  if (!way_out) return;
  char text[1024];
  snprintf(text, sizeof text, line ? "%s (%s:%d)" : "%s", message, file, line);
  fflush(nullptr);
  emit(Event::kRefusal, text);
  longjmp(*way_out, 1);
}

template <typename Parameter>
struct Held {
  using Plain = std::decay_t<Parameter>;
  decltype(Value<Plain>::take(std::declval<Argument>())) owned;  // what a view looks at
  Plain value;
  explicit Held(const Argument& argument) : owned(Value<Plain>::take(argument)), value(owned) {}
  Parameter&& get() { return static_cast<Parameter&&>(value); }
};

template <typename T>
void describe_type(Event event, Emit to) {
  Type type = type_of<void>("other");
  if constexpr (!std::is_void_v<T>) type = Value<std::decay_t<T>>::type();
  type.name = name_of<T>();
  to(event, &type);
}

template <typename Result, typename... Parameters>
void describe(Result (*)(Parameters...), Emit to) {
  describe_type<Result>(Event::kResultType, to);
  (describe_type<Parameters>(Event::kParameter, to), ...);
}

template <auto Kernel, typename... Parameters>
void launch_kernel(dim3 grid, dim3 block, size_t shared_bytes, Parameters... arguments) {
  void* addresses[] = {static_cast<void*>(&arguments)..., nullptr};
  cudaLaunchKernel(reinterpret_cast<const void*>(Kernel), grid, block, addresses, shared_bytes,
                   nullptr);
}

// `shape` is a kernel's grid, block and bytes of shared memory, or null for a launcher.
template <auto Function, Kind kind, typename Result, typename... Parameters, size_t... I>
void invoke(Result (*)(Parameters...), [[maybe_unused]] const Argument* arguments,
            [[maybe_unused]] const unsigned* shape, std::index_sequence<I...>) {
  if constexpr (kind == kThroughWrapper) {
    asked_grid = dim3(shape[0], shape[1], shape[2]);
    asked_block = dim3(shape[3], shape[4], shape[5]);
    asked_shared_bytes = shape[6];
    Function(Held<Parameters>(arguments[I]).get()...);
  } else if constexpr ((kind & kKernel) != 0 && std::is_void_v<Result>) {
    if (shape) {
      return launch_kernel<Function, std::decay_t<Parameters>...>(
          dim3(shape[0], shape[1], shape[2]), dim3(shape[3], shape[4], shape[5]), shape[6],
          Held<Parameters>(arguments[I]).get()...);
    }
  }
  if constexpr ((kind & kLauncher) != 0) {
    // Through a pointer, since nvcc rejects a direct call of what may be a kernel.
    Result (*volatile function)(Parameters...) = Function;
    if constexpr (std::is_void_v<Result>) {
      function(Held<Parameters>(arguments[I]).get()...);
    } else {
      const std::decay_t<Result> result = function(Held<Parameters>(arguments[I]).get()...);
      if constexpr (std::is_same_v<std::decay_t<Result>, cudaError_t>) {
        if (result == cudaErrorMemoryAllocation) {
          emit(Event::kNoMemory, cudaGetErrorString(result));
        } else if (result != cudaSuccess) {
          emit(Event::kRefusal, cudaGetErrorString(result));
        }
      }
      Value<std::decay_t<Result>>::give(result, emit);
    }
  }
}

template <typename Result, typename... Parameters>
std::index_sequence_for<Parameters...> positions(Result (*)(Parameters...)) {
  return {};
}

template <auto Function, Kind kind>
void call(const Argument* arguments, const unsigned* shape, Emit to) {
  jmp_buf here;
  emit = to;
  way_out = &here;
  own_exception = nullptr;
  begin_call();
  if (setjmp(here) == 0) {
    try {
      binding::invoke<Function, kind>(Function, arguments, shape, binding::positions(Function));
    } catch (const std::bad_alloc& error) {
      emit(Event::kNoMemory, error.what());
#ifdef INDEX64_TORCH
    } catch (const c10::OutOfMemoryError& error) {
      emit(Event::kNoMemory, error.what_without_backtrace());
    } catch (const c10::Error& error) {
      emit(Event::kTorchError, error.what());
      emit(Event::kRefusal, error.what_without_backtrace());
#endif
    } catch (const std::exception& error) {
#ifdef INDEX64_TORCH
      clear_python_error();
#endif
      const bool is_meant = dynamic_cast<const void*>(&error) == own_exception &&
                            !dynamic_cast<const std::bad_optional_access*>(&error) &&
                            !dynamic_cast<const std::bad_variant_access*>(&error);
      emit(is_meant ? Event::kRefusal : Event::kException, error.what());
    } catch (const char* message) {
      emit(Event::kRefusal, message);
    } catch (...) {
      emit(Event::kRefusal, "it threw an exception");
    }
  }
  way_out = nullptr;
  end_call();
}

}  // namespace index64::binding

// The linker sends the library's own calls of these functions here.
extern "C" {
[[noreturn]] void __real_exit(int status);
[[noreturn]] void __real_abort();
[[noreturn]] void __real___cxa_throw(void* exception, void* type, void (*destroy)(void*));

void __wrap___cxa_throw(void* exception, void* type, void (*destroy)(void*)) {
  index64::binding::own_exception = exception;
  __real___cxa_throw(exception, type, destroy);
}

void __wrap_exit(int status) {
  char text[32];
  snprintf(text, sizeof text, "it called exit(%d)", status);
  index64::binding::decline(text, "", 0);
  __real_exit(status);
}

void __wrap_abort() {
  index64::binding::decline("it called abort()", "", 0);
  __real_abort();
}

void __wrap___assert_fail(const char* condition, const char* file, unsigned line, const char*) {
  char text[512];
  snprintf(text, sizeof text, "assertion failed: %s", condition);
  index64::binding::decline(text, file, static_cast<int>(line));
  __real_abort();
}
}

#define INDEX64_PUBLIC extern "C" __attribute__((visibility("default")))

#define INDEX64_EXPORT(number, kind, ...)                                                     \
  INDEX64_PUBLIC int index64_describe_##number(::index64::binding::Emit index64_emit) {       \
    ::index64::binding::describe(&__VA_ARGS__, index64_emit);                                 \
    return ::index64::binding::kind & ::index64::binding::kEither;                            \
  }                                                                                           \
  INDEX64_PUBLIC void index64_call_##number(const ::index64::binding::Argument* index64_args, \
                                            const unsigned* index64_shape,                    \
                                            ::index64::binding::Emit index64_emit) {          \
    constexpr auto index64_function = &__VA_ARGS__;                                           \
    ::index64::binding::call<index64_function, ::index64::binding::kind>(                     \
        index64_args, index64_shape, index64_emit);                                           \
  }
