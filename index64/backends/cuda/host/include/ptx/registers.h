// The types that PTX gives to registers, and the moves between them.
#pragma once

#include <index64_float_formats.h>
#include <index64_runtime.h>

#include <limits>
#include <type_traits>

#define INDEX64_INLINE __attribute__((always_inline)) inline

namespace index64::ptx {

template <size_t Bytes>
using Bits = std::conditional_t<
    Bytes <= 2, std::conditional_t<Bytes == 1, uint8_t, uint16_t>,
    std::conditional_t<Bytes <= 8, std::conditional_t<Bytes == 4, uint32_t, uint64_t>,
                       __uint128_t>>;

template <typename OwnFormat, typename Word, Word Largest>
struct Narrow {
  using Format = OwnFormat;
  static constexpr Word kLargest = Largest;
  Word bits;
  INDEX64_INLINE explicit operator float() const { return Format::widen(bits); }
};
using Half = Narrow<host::HalfFormat, uint16_t, 0x7bff>;
using Bfloat = Narrow<host::BfloatFormat, uint16_t, 0x7f7f>;
using E4M3 = Narrow<host::E4M3Format, uint8_t, 0x7e>;
using E5M2 = Narrow<host::E5M2Format, uint8_t, 0x7b>;

template <typename T>
struct alignas(2 * sizeof(T)) Pair {
  using Part = T;
  T low, high;
};
template <typename T>
constexpr bool kIsPair = false;
template <typename T>
constexpr bool kIsPair<Pair<T>> = true;

struct Tf32 {
  uint32_t bits;
};

template <typename T, int Count>
struct alignas(sizeof(T) * Count < 16 ? sizeof(T) * Count : 16) Vector {
  T items[Count];
};

// Constants in an instruction's text.
struct Number {
  int64_t value;
};
struct Real {
  double value;
};

// A register has no type of its own: each instruction reads its bits as it likes.
template <typename To, typename From>
INDEX64_INLINE To as(const From& from) {
  if constexpr (std::is_same_v<From, Number> || std::is_same_v<From, Real>) {
    if constexpr (std::is_arithmetic_v<To>) {
      return static_cast<To>(from.value);
    } else {
      return as<To>(from.value);
    }
  } else if constexpr (std::is_same_v<To, From>) {
    return from;
  } else if constexpr (std::is_pointer_v<From>) {
    return as<To>(reinterpret_cast<uintptr_t>(from));
  } else if constexpr (std::is_pointer_v<To>) {
    return reinterpret_cast<To>(as<uintptr_t>(from));
  } else if constexpr (std::is_integral_v<To> && std::is_integral_v<From>) {
    return static_cast<To>(from);
  } else {
    return __builtin_bit_cast(
        To, static_cast<Bits<sizeof(To)>>(__builtin_bit_cast(Bits<sizeof(From)>, from)));
  }
}

template <typename To, typename From>
INDEX64_INLINE void put(To& to, const From& from) {
  to = as<To>(from);
}

template <typename T>
INDEX64_INLINE auto number(T value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else {
    return static_cast<float>(value);
  }
}

template <typename T>
constexpr unsigned kWidth = 8 * sizeof(T);

template <typename T>
INDEX64_INLINE T high_product(T a, T b) {
  using Signed = std::conditional_t<sizeof(T) == 8, __int128, int64_t>;
  using Wide = std::conditional_t<std::is_signed_v<T>, Signed, Bits<sizeof(Signed)>>;
  return static_cast<T>(Wide{a} * b >> kWidth<T>);
}

// Applies the function to the operands, or to their lower and their upper halves.
template <typename Function, typename T, typename... Others>
INDEX64_INLINE auto each_half(Function function, T first, Others... others) {
  if constexpr (kIsPair<T>) {
    using Part = decltype(function(first.low, others.low...));
    return Pair<Part>{function(first.low, others.low...), function(first.high, others.high...)};
  } else {
    return function(first, others...);
  }
}

}  // namespace index64::ptx
