// Without our own instrumentation: what a compiler's sanitizers call. Their libraries are not
// linked.
#include <cstdio>
#include <cstring>
#include <string>

#include "internal.h"

namespace index64::host {

void note_atomic(const void* address, size_t bytes) {
  if (probe::active) probe::record(address, bytes, probe::kAtomic, __builtin_return_address(0));
}

namespace probe {
namespace {

// These three layouts are the compilers' own.
struct SourceLocation {
  const char* file;
  uint32_t line, column;
};

struct Type {
  uint16_t kind, info;
  char quoted_name[1];

  bool is_signed() const { return info & 1; }
  unsigned bits() const { return 1u << (info >> 1); }
};

struct Check {
  SourceLocation where;
  const Type* type;
  const Type* converted_type;  // conversions only
};

std::string number(const Type& type, uintptr_t value) {
  if (type.bits() > 64) return "a 128-bit value";
  const unsigned unused = 64 - type.bits();
  if (!type.is_signed()) return std::to_string(value << unused >> unused);
  return std::to_string(static_cast<int64_t>(value << unused) >> unused);
}

std::string name(const Type& type) {
  const char* start = type.quoted_name + 1;
  return std::string(start, strcspn(start, "'"));
}

void report(EventKind kind, const Check& check, const std::string& value, const Type& type) {
  Event& event = add_event(kind);
  snprintf(event.file, sizeof event.file, "%s", check.where.file ? check.where.file : "");
  snprintf(event.text, sizeof event.text, "%s does not fit in %s", value.c_str(),
           name(type).c_str());
  event.line = static_cast<int32_t>(check.where.line);
  event.column = static_cast<int32_t>(check.where.column);
  // These hooks cannot follow a result, so a signed overflow counts where it happens.
  if (kind == kSignedOverflow) event.sink = kValue;
}

void overflow(const Check* check, uintptr_t left, const char* sign, uintptr_t right) {
  if (!active || !first_report(check)) return;
  const Type& type = *check->type;
  report(type.is_signed() ? kSignedOverflow : kUnsignedWrap, *check,
         number(type, left) + sign + number(type, right), type);
}

}  // namespace

#define INDEX64_OVERFLOW_HOOK(operation, sign)                                               \
  INDEX64_EXPORT void __ubsan_handle_##operation##_overflow(void* check, void* a, void* b) { \
    overflow(static_cast<Check*>(check), reinterpret_cast<uintptr_t>(a), sign,               \
             reinterpret_cast<uintptr_t>(b));                                                \
  }
INDEX64_OVERFLOW_HOOK(add, " + ")
INDEX64_OVERFLOW_HOOK(sub, " - ")
INDEX64_OVERFLOW_HOOK(mul, " * ")
INDEX64_OVERFLOW_HOOK(divrem, " / ")

INDEX64_EXPORT void __ubsan_handle_negate_overflow(void* check, void* value) {
  overflow(static_cast<Check*>(check), 0, " - ", reinterpret_cast<uintptr_t>(value));
}

INDEX64_EXPORT void __ubsan_handle_implicit_conversion(const Check* check, uintptr_t from,
                                                       uintptr_t) {
  if (active && first_report(check))
    report(kNarrowing, *check, number(*check->type, from), *check->converted_type);
}

#define INDEX64_WATCH(address, bytes, access) \
  if (active) record(address, bytes, access, __builtin_return_address(0))

#define INDEX64_ACCESS_HOOKS(prefix, bytes)                                                        \
  INDEX64_EXPORT void prefix##read##bytes(void* address) { INDEX64_WATCH(address, bytes, kRead); } \
  INDEX64_EXPORT void prefix##write##bytes(void* address) { INDEX64_WATCH(address, bytes, kWrite); }

#define INDEX64_HOOKS_OF_WIDTH(bytes)  \
  INDEX64_ACCESS_HOOKS(__tsan_, bytes) \
  INDEX64_ACCESS_HOOKS(__tsan_unaligned_, bytes)
INDEX64_HOOKS_OF_WIDTH(1)
INDEX64_HOOKS_OF_WIDTH(2)
INDEX64_HOOKS_OF_WIDTH(4)
INDEX64_HOOKS_OF_WIDTH(8)
INDEX64_HOOKS_OF_WIDTH(16)

INDEX64_EXPORT void __tsan_read_range(void* address, size_t bytes) {
  INDEX64_WATCH(address, bytes, kRead);
}
INDEX64_EXPORT void __tsan_write_range(void* address, size_t bytes) {
  INDEX64_WATCH(address, bytes, kWrite);
}

#define INDEX64_COPY_HOOK(hook)                                         \
  INDEX64_EXPORT void* hook(void* to, const void* from, size_t bytes) { \
    INDEX64_WATCH(from, bytes, kRead);                                  \
    INDEX64_WATCH(to, bytes, kWrite);                                   \
    return memmove(to, from, bytes);                                    \
  }
INDEX64_COPY_HOOK(__wrap_memcpy)
INDEX64_COPY_HOOK(__wrap_memmove)
INDEX64_COPY_HOOK(__tsan_memcpy)
INDEX64_COPY_HOOK(__tsan_memmove)

#define INDEX64_FILL_HOOK(hook)                                 \
  INDEX64_EXPORT void* hook(void* to, int byte, size_t bytes) { \
    INDEX64_WATCH(to, bytes, kWrite);                           \
    return memset(to, byte, bytes);                             \
  }
INDEX64_FILL_HOOK(__wrap_memset)
INDEX64_FILL_HOOK(__tsan_memset)

INDEX64_EXPORT void __tsan_init() {}
INDEX64_EXPORT void __tsan_func_entry(void*) {}
INDEX64_EXPORT void __tsan_func_exit() {}
INDEX64_EXPORT void __tsan_vptr_read(void**) {}
INDEX64_EXPORT void __tsan_vptr_update(void**, void*) {}
INDEX64_EXPORT void __tsan_atomic_thread_fence(int) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
INDEX64_EXPORT void __tsan_atomic_signal_fence(int) {}

// The instrumentation also takes over C++ atomics, such as a tensor's reference count.
#define INDEX64_ATOMIC_UPDATE(bits, hook, builtin)                                        \
  INDEX64_EXPORT uint##bits##_t __tsan_atomic##bits##_##hook(uint##bits##_t* address,     \
                                                             uint##bits##_t value, int) { \
    INDEX64_WATCH(address, bits / 8, kAtomic);                                            \
    return builtin(address, value, __ATOMIC_SEQ_CST);                                     \
  }

#define INDEX64_ATOMIC_SWAP(bits, strength)                                                \
  INDEX64_EXPORT int __tsan_atomic##bits##_compare_exchange_##strength(                    \
      uint##bits##_t* address, uint##bits##_t* expected, uint##bits##_t value, int, int) { \
    INDEX64_WATCH(address, bits / 8, kAtomic);                                             \
    return __atomic_compare_exchange_n(address, expected, value, false, __ATOMIC_SEQ_CST,  \
                                       __ATOMIC_SEQ_CST);                                  \
  }

#define INDEX64_ATOMIC_HOOKS(bits)                                                               \
  INDEX64_ATOMIC_UPDATE(bits, exchange, __atomic_exchange_n)                                     \
  INDEX64_ATOMIC_UPDATE(bits, fetch_add, __atomic_fetch_add)                                     \
  INDEX64_ATOMIC_UPDATE(bits, fetch_sub, __atomic_fetch_sub)                                     \
  INDEX64_ATOMIC_UPDATE(bits, fetch_and, __atomic_fetch_and)                                     \
  INDEX64_ATOMIC_UPDATE(bits, fetch_or, __atomic_fetch_or)                                       \
  INDEX64_ATOMIC_UPDATE(bits, fetch_xor, __atomic_fetch_xor)                                     \
  INDEX64_ATOMIC_SWAP(bits, strong)                                                              \
  INDEX64_ATOMIC_SWAP(bits, weak)                                                                \
  INDEX64_EXPORT uint##bits##_t __tsan_atomic##bits##_compare_exchange_val(                      \
      uint##bits##_t* address, uint##bits##_t expected, uint##bits##_t value, int, int) {        \
    __tsan_atomic##bits##_compare_exchange_strong(address, &expected, value, 0, 0);              \
    return expected;                                                                             \
  }                                                                                              \
  INDEX64_EXPORT uint##bits##_t __tsan_atomic##bits##_load(const uint##bits##_t* address, int) { \
    INDEX64_WATCH(address, bits / 8, kRead);                                                     \
    return __atomic_load_n(address, __ATOMIC_SEQ_CST);                                           \
  }                                                                                              \
  INDEX64_EXPORT void __tsan_atomic##bits##_store(uint##bits##_t* address, uint##bits##_t value, \
                                                  int) {                                         \
    __tsan_atomic##bits##_exchange(address, value, 0);                                           \
  }
INDEX64_ATOMIC_HOOKS(8)
INDEX64_ATOMIC_HOOKS(16)
INDEX64_ATOMIC_HOOKS(32)
INDEX64_ATOMIC_HOOKS(64)

}  // namespace probe
}  // namespace index64::host
