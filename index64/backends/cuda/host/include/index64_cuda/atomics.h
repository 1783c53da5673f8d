// Atomic operations. Blocks run on several CPU threads, so these are really atomic.
#pragma once

#include "qualifiers.h"

namespace index64::host {

template <size_t Bytes>
using Word =
    std::conditional_t<Bytes == 2, uint16_t, std::conditional_t<Bytes == 4, uint32_t, uint64_t>>;

// Replaces *address with update(*address) and returns the old value.
template <typename T, typename Update>
T update_atomically(T* address, Update update) {
  using Bits = Word<sizeof(T)>;
  Bits* word = reinterpret_cast<Bits*>(address);
  Bits old = __atomic_load_n(word, __ATOMIC_RELAXED);
  while (!__atomic_compare_exchange_n(word, &old,
                                      __builtin_bit_cast(Bits, update(__builtin_bit_cast(T, old))),
                                      true, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)) {
  }
  return __builtin_bit_cast(T, old);
}

}  // namespace index64::host

#define INDEX64_ATOMIC_SCOPES(name, T)                                        \
  inline T name##_block(T* address, T value) { return name(address, value); } \
  inline T name##_system(T* address, T value) { return name(address, value); }

// An operation that the CPU has.
#define INDEX64_NATIVE_ATOMIC(name, T, builtin)                                            \
  inline T name(T* address, T value) { return builtin(address, value, __ATOMIC_SEQ_CST); } \
  INDEX64_ATOMIC_SCOPES(name, T)

// One that stores `updated`, an expression of `old` and `value`.
#define INDEX64_ATOMIC(name, T, updated)                                    \
  inline T name(T* address, T value) {                                      \
    return index64::host::update_atomically(                                \
        address, [value]([[maybe_unused]] T old) -> T { return updated; }); \
  }                                                                         \
  INDEX64_ATOMIC_SCOPES(name, T)

#define INDEX64_ATOMIC_CAS(name, T)                               \
  inline T name(T* address, T expected, T value) {                \
    return __sync_val_compare_and_swap(address, expected, value); \
  }

#define INDEX64_INTEGER_ATOMICS(T)                          \
  INDEX64_NATIVE_ATOMIC(atomicAdd, T, __atomic_fetch_add)   \
  INDEX64_NATIVE_ATOMIC(atomicAnd, T, __atomic_fetch_and)   \
  INDEX64_NATIVE_ATOMIC(atomicOr, T, __atomic_fetch_or)     \
  INDEX64_NATIVE_ATOMIC(atomicXor, T, __atomic_fetch_xor)   \
  INDEX64_NATIVE_ATOMIC(atomicExch, T, __atomic_exchange_n) \
  INDEX64_ATOMIC(atomicMin, T, value < old ? value : old)   \
  INDEX64_ATOMIC(atomicMax, T, old < value ? value : old)   \
  INDEX64_ATOMIC_CAS(atomicCAS, T)                          \
  INDEX64_ATOMIC_CAS(atomicCAS_block, T)                    \
  INDEX64_ATOMIC_CAS(atomicCAS_system, T)

// Only the overloads that CUDA has: files define the missing ones for themselves.
INDEX64_INTEGER_ATOMICS(int)
INDEX64_INTEGER_ATOMICS(unsigned)
INDEX64_INTEGER_ATOMICS(unsigned long long)
INDEX64_NATIVE_ATOMIC(atomicSub, int, __atomic_fetch_sub)
INDEX64_NATIVE_ATOMIC(atomicSub, unsigned, __atomic_fetch_sub)
INDEX64_NATIVE_ATOMIC(atomicAnd, long long, __atomic_fetch_and)
INDEX64_NATIVE_ATOMIC(atomicOr, long long, __atomic_fetch_or)
INDEX64_NATIVE_ATOMIC(atomicXor, long long, __atomic_fetch_xor)
INDEX64_ATOMIC(atomicMin, long long, value < old ? value : old)
INDEX64_ATOMIC(atomicMax, long long, old < value ? value : old)
INDEX64_ATOMIC(atomicInc, unsigned, old >= value ? 0 : old + 1)
INDEX64_ATOMIC(atomicDec, unsigned, old == 0 || old > value ? value : old - 1)
INDEX64_ATOMIC(atomicAdd, float, old + value)
INDEX64_ATOMIC(atomicAdd, double, old + value)
INDEX64_ATOMIC(atomicExch, float, value)
INDEX64_ATOMIC_CAS(atomicCAS, unsigned short)

#undef INDEX64_INTEGER_ATOMICS
#undef INDEX64_ATOMIC_CAS
#undef INDEX64_NATIVE_ATOMIC
