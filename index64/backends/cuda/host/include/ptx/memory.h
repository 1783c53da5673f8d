// Addresses, copies and atomics. Blocks run on several CPU threads, so these are really atomic.
#pragma once

#include "floats.h"

// A block runs on one CPU thread, so all shared memory is the library's thread-local storage.
// Every `extern __shared__` array is another name for this one.
extern "C" __thread char index64_dynamic_shared[];

namespace index64::ptx {

// A shared address has 32 bits. It counts from so far before the dynamic shared memory.
constexpr uintptr_t kSharedReach = 1 << 24;

INDEX64_INLINE uintptr_t shared_origin() {
  return reinterpret_cast<uintptr_t>(index64_dynamic_shared) - kSharedReach;
}
INDEX64_INLINE uint64_t to_shared(uint64_t address) { return address - shared_origin(); }
INDEX64_INLINE uint64_t from_shared(uint64_t address) { return shared_origin() + address; }
INDEX64_INLINE bool is_shared(uint64_t address) { return to_shared(address) < 2 * kSharedReach; }

// A pointer is the host's own address, and a number in shared memory is not.
template <typename T, bool IsShared, typename Base>
INDEX64_INLINE T* at(Base base, int64_t offset = 0) {
  char* address = as<char*>(base);
  if constexpr (IsShared && !std::is_pointer_v<Base>)
    address = as<char*>(from_shared(as<uint64_t>(base)));
  return reinterpret_cast<T*>(address + offset);
}

// Another block may be looking at the same place, so the access is made once and in one piece.
template <typename T>
using Indivisible =
    std::conditional_t<sizeof(T) <= 8, Bits<sizeof(T)>,
                       uint64_t __attribute__((vector_size(sizeof(T) < 16 ? 16 : sizeof(T))))>;

template <typename T>
INDEX64_INLINE T load_at_once(const T* address) {
  const Indivisible<T> bits = *reinterpret_cast<const volatile Indivisible<T>*>(address);
  return __builtin_bit_cast(T, bits);
}

template <typename T>
INDEX64_INLINE void store_at_once(T* address, T value) {
  *reinterpret_cast<volatile Indivisible<T>*>(address) = __builtin_bit_cast(Indivisible<T>, value);
}

// `taken` is how many bytes are read, or a predicate that says that none are. The rest become 0.
template <typename Taken>
INDEX64_INLINE void copy(char* to, const char* from, uint32_t bytes, Taken taken) {
  const uint32_t count =
      std::is_same_v<Taken, bool> ? bytes * !as<uint32_t>(taken) : as<uint32_t>(taken);
  if (count == 16) {
    *reinterpret_cast<Vector<uint32_t, 4>*>(to) =
        *reinterpret_cast<const Vector<uint32_t, 4>*>(from);
  } else {
    if (count) __builtin_memcpy(to, from, count);
    __builtin_memset(to + count, 0, bytes - count);
  }
}

template <typename T>
INDEX64_INLINE T compare_and_swap(T* address, T expected, T value) {
  return __sync_val_compare_and_swap(address, expected, value);
}

// Replaces *address with update(*address), and returns the old value.
template <typename T, typename Update>
INDEX64_INLINE T update_atomically(T* address, Update update) {
  using Word = Bits<sizeof(T)>;
  for (Word seen = 0;;) {
    const Word before = seen, after = as<Word>(update(as<T>(before)));
    seen = compare_and_swap(reinterpret_cast<Word*>(address), before, after);
    if (seen == before) return as<T>(seen);
  }
}

template <typename T>
INDEX64_INLINE T add_atomically(T* address, T value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return __atomic_fetch_add(address, value, __ATOMIC_SEQ_CST);
  } else {
    const auto sum = [](auto a, auto b, auto) { return a + b; };
    return update_atomically(
        address, [=](T old) { return real<Rounding::rn, 0, false>(sum, old, value, old); });
  }
}

}  // namespace index64::ptx
