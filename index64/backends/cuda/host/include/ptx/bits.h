// The instructions that work on the bits of integers. A probe follows no index through these.
#pragma once

#include "registers.h"

namespace index64::ptx {

template <typename To>
INDEX64_INLINE To clamped(__int128 value) {
  using Limits = std::numeric_limits<To>;
  return value < Limits::min() ? Limits::min() : value > Limits::max() ? Limits::max() : To(value);
}

template <typename T>
INDEX64_INLINE T low_24_bits(T value) {
  return static_cast<T>(static_cast<uint32_t>(value) << 8) >> 8;
}

// Bit 4a + 2b + c of the table is the result for those three bits.
INDEX64_INLINE uint32_t look_up(uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
  uint32_t result = 0;
  for (int row = 0; row < 8; ++row)
    if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  return result;
}

// The top bit of a selector spreads the sign of its byte.
INDEX64_INLINE uint32_t permute(uint32_t low, uint32_t high, uint32_t selector) {
  uint32_t result = 0;
  for (int byte = 0; byte < 4; ++byte, selector >>= 4) {
    const uint32_t taken = (selector & 4 ? high : low) >> (selector & 3) * 8 & 0xff;
    result |= (selector & 8 ? (taken >> 7) * 0xff : taken) << 8 * byte;
  }
  return result;
}

template <bool IsLeft, bool Clamps>
INDEX64_INLINE uint32_t funnel_shift(uint32_t low, uint32_t high, uint32_t count) {
  count = Clamps ? (count < 32 ? count : 32) : count % 32;
  return static_cast<uint32_t>((uint64_t{high} << 32 | low) >> (IsLeft ? 32 - count : count));
}

template <typename T>
INDEX64_INLINE T low_ones(uint32_t count) {
  return count < kWidth<T> ? ~(~T{0} << count) : ~T{0};
}

template <typename T>
INDEX64_INLINE T field_of(T value, uint32_t start, uint32_t length) {
  using Unsigned = Bits<sizeof(T)>;
  start &= 0xff, length &= 0xff;
  const Unsigned mask = low_ones<Unsigned>(length), field = value >> start & mask;
  const bool is_negative = std::is_signed_v<T> && length && value >> (start + length - 1) & 1;
  return is_negative ? field | ~mask : field;
}

template <typename T>
INDEX64_INLINE T with_field(T field, T value, uint32_t start, uint32_t length) {
  const T mask = low_ones<T>(length & 0xff) << (start & 0xff);
  return (value & ~mask) | (field << (start & 0xff) & mask);
}

template <bool AsShift, typename T>
INDEX64_INLINE uint32_t top_bit(T value) {
  const Bits<sizeof(T)> bits = value < 0 ? ~value : value;
  const uint32_t zeros = __builtin_clzg(bits, 0);
  return !bits ? ~0u : AsShift ? zeros : kWidth<T> - 1 - zeros;
}

// Returns the place of the nth set bit from `base` on: upward, or downward for a negative n.
inline uint32_t nth_set_bit(uint32_t mask, uint32_t base, int nth) {
  if (nth == 0) return mask >> base & 1 ? base : ~0u;
  const int step = nth > 0 ? 1 : -1;
  for (int place = base; 0 <= place && place < 32; place += step)
    if (mask >> place & 1 && (nth -= step) == 0) return place;
  return ~0u;
}

// Returns the nth of a register's `Count` equal parts, with T's sign.
template <typename T, int Count>
INDEX64_INLINE int part_of(T value, int nth) {
  return field_of(value, nth * (32 / Count), 32 / Count);
}

template <int Count, typename A, typename B>
INDEX64_INLINE uint32_t dot_product(A a, B b, uint32_t sum, int first_byte) {
  int64_t exact = sum;
  for (int nth = 0; nth < Count; ++nth)
    exact += part_of<A, Count>(a, nth) * part_of<B, 4>(b, first_byte + nth);
  return as<Vector<uint32_t, 2>>(exact).items[0];
}

// The SIMD video instructions: the formula on each pair of parts, packed or added to `sum`.
template <typename To, int Count, bool Saturates, bool Adds, typename Formula, typename A,
          typename B>
INDEX64_INLINE uint32_t each_part(Formula formula, A a, B b, uint32_t sum) {
  using Unsigned = Bits<4 / Count>;
  using Part = std::conditional_t<std::is_signed_v<To>, std::make_signed_t<Unsigned>, Unsigned>;
  Vector<Part, Count> parts;
  for (int nth = 0; nth < Count; ++nth) {
    const int exact = formula(part_of<A, Count>(a, nth), part_of<B, Count>(b, nth));
    parts.items[nth] = Saturates ? clamped<Part>(exact) : static_cast<Part>(exact);
    if constexpr (Adds) sum += exact;
  }
  return Adds ? sum : as<uint32_t>(parts);
}

}  // namespace index64::ptx
