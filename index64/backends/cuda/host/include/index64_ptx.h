// What source/ptx_instructions.py turns inline PTX into. Meanings are those of the PTX manual.
#pragma once

#include <cmath>
#include <limits>

#include "cuda_runtime.h"
#include "index64_cuda/float16_formats.h"

namespace index64::ptx {

using host::Rounding;

template <typename Format, unsigned short Largest>
struct Narrow {
  static constexpr unsigned short kLargest = Largest;
  unsigned short __x;
  explicit operator float() const { return Format::widen(__x); }
  static Narrow nearest(long double value) { return {Format::narrow(host::round_to_odd(value))}; }
};
using Half = Narrow<host::HalfFormat, 0x7bff>;
using Bfloat = Narrow<host::BfloatFormat, 0x7f7f>;

template <typename T>
struct alignas(4) Pair {
  using Part = T;
  T low, high;
};
using Half2 = Pair<Half>;
using Bfloat2 = Pair<Bfloat>;
template <typename T>
constexpr bool kIsPair = std::is_same_v<T, Half2> || std::is_same_v<T, Bfloat2>;

struct Tf32 {
  uint32_t bits;
  explicit operator float() const { return __builtin_bit_cast(float, bits & ~0x1fffu); }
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

template <size_t Bytes>
using Bits =
    std::conditional_t<Bytes == 2, uint16_t, std::conditional_t<Bytes == 4, uint32_t, uint64_t>>;

// A register has no type of its own: each instruction reads its bits as it likes.
template <typename To, typename From>
INDEX64_INLINE To as(const From& from) {
  if constexpr (std::is_same_v<From, Number> || std::is_same_v<From, Real>) {
    if constexpr (std::is_arithmetic_v<To>) {
      return static_cast<To>(from.value);
    } else {
      return as<To>(from.value);
    }
  } else if constexpr (std::is_pointer_v<std::decay_t<From>>) {
    return as<To>(reinterpret_cast<uintptr_t>(from));
  } else if constexpr (std::is_pointer_v<To>) {
    return reinterpret_cast<To>(as<uintptr_t>(from));
  } else if constexpr (std::is_same_v<To, std::remove_cv_t<From>> ||
                       (std::is_integral_v<To> &&
                        (std::is_integral_v<From> || std::is_enum_v<From>))) {
    return static_cast<To>(from);
  } else {
    const std::remove_cv_t<From> plain = from;
    return __builtin_bit_cast(
        To, static_cast<Bits<sizeof(To)>>(__builtin_bit_cast(Bits<sizeof(From)>, plain)));
  }
}

template <typename To, typename From>
INDEX64_INLINE void put(To& to, const From& from) {
  to = as<std::remove_cv_t<To>>(from);
}

template <typename T, bool IsShared>
INDEX64_INLINE T* at(uint64_t address) {
  return reinterpret_cast<T*>(IsShared ? host::from_shared(address) : address);
}

template <typename T>
INDEX64_INLINE auto number(T value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else {
    return static_cast<float>(value);
  }
}

template <typename To>
To clamped(__int128 value) {
  using Limits = std::numeric_limits<To>;
  return value < Limits::min() ? Limits::min() : value > Limits::max() ? Limits::max() : To(value);
}

template <typename T>
T high_product(T a, T b) {
  using Wide = std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>;
  return static_cast<T>(Wide{a} * b >> 8 * sizeof(T));
}

enum Flag { kFtz = 1, kSat = 2, kRelu = 4, kSatfinite = 8 };

template <int Flags, typename T>
INDEX64_INLINE auto flushed(T operand) {
  const auto value = number(operand);
  const float least = std::is_same_v<T, Half> ? 0x1p-14f : 0x1p-126f;
  if constexpr ((Flags & kFtz) != 0 && sizeof value == 4) {
    if (value < least && value > -least) return decltype(value)(value * 0);
  }
  return value;
}

// A result in its own type, after the flags.
template <typename To, Rounding Mode, int Flags, typename From>
INDEX64_INLINE To rounded(From value) {
  if (Flags & kSat) value = value > 1 ? 1 : value > 0 ? value : 0;
  if (Flags & kRelu && value < 0) value = 0;
  if constexpr (std::is_same_v<To, Tf32>) {
    return {(as<uint32_t>(static_cast<float>(value)) + 0x1000) & ~0x1fffu};
  } else if constexpr (std::is_floating_point_v<To>) {
    const To nearest = static_cast<To>(value);
    if constexpr (Mode == Rounding::rn) return flushed<Flags>(nearest);
    const bool up = Mode == Rounding::ru || (Mode == Rounding::rz && value < 0);
    const long double exact = value;
    const bool is_off = up ? nearest < exact : nearest > exact;
    return flushed<Flags>(is_off ? std::nextafter(nearest, To(up ? INFINITY : -INFINITY))
                                 : nearest);
  } else {
    To result = host::redirect(To::nearest(value), value, Mode);
    if (Flags & kSatfinite && std::isinf(number(result)))
      result.__x = static_cast<unsigned short>((result.__x & 0x8000) | To::kLargest);
    return Flags & kFtz ? To::nearest(flushed<Flags>(result)) : result;
  }
}

template <Rounding Mode, int Flags, typename Formula, typename T>
INDEX64_INLINE T real(Formula formula, T a, T b, T c) {
  if constexpr (kIsPair<T>) {
    return {real<Mode, Flags>(formula, a.low, b.low, c.low),
            real<Mode, Flags>(formula, a.high, b.high, c.high)};
  } else {
    using Wide = std::conditional_t<std::is_floating_point_v<T>, T, double>;
    const Wide x = flushed<Flags>(a), y = flushed<Flags>(b), z = flushed<Flags>(c);
    return rounded<T, Rounding::rn, Flags>(host::compute_rounded<Wide>(Mode, x, y, z, formula));
  }
}

template <typename To, Rounding Mode, int Flags, bool IsWhole, typename From>
INDEX64_INLINE To convert(From from) {
  if constexpr (std::is_integral_v<To> && std::is_integral_v<From>) {
    return Flags & kSat ? clamped<To>(from) : static_cast<To>(from);
  } else if constexpr (std::is_integral_v<From>) {
    return rounded<To, Mode, Flags>(from);
  } else {
    auto value = flushed<Flags>(from);
    if (IsWhole) {
      value = Mode == Rounding::rn   ? std::rint(value)
              : Mode == Rounding::rz ? std::trunc(value)
              : Mode == Rounding::rd ? std::floor(value)
                                     : std::ceil(value);
    }
    if constexpr (!std::is_integral_v<To>) {
      return rounded<To, Mode, Flags>(value);
    } else if constexpr (sizeof(To) < 4) {
      return clamped<To>(host::to_integer<int>(value, Mode));
    } else {
      return host::to_integer<To>(value, Mode);
    }
  }
}

// The first operand goes to the upper half.
template <typename To, Rounding Mode, int Flags, bool>
To convert(float high, float low) {
  return {rounded<typename To::Part, Mode, Flags>(low),
          rounded<typename To::Part, Mode, Flags>(high)};
}

// Bit 4a + 2b + c of the table is the result for those three bits.
inline uint32_t look_up(uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
  uint32_t result = 0;
  for (int row = 0; row < 8; ++row)
    if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  return result;
}

// The top bit of a selector spreads the sign of its byte.
inline uint32_t permute(uint32_t low, uint32_t high, uint32_t selector) {
  uint32_t result = __byte_perm(low, high, selector);
  for (int byte = 0; byte < 4; ++byte) {
    const uint32_t mask = 0xffu << 8 * byte;
    if (selector >> 4 * byte & 8)
      result = result >> 8 * byte & 0x80 ? result | mask : result & ~mask;
  }
  return result;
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
struct OfEachLane {
  T of[32];
  explicit OfEachLane(const T& own) {
    host::gather_lanes<sizeof(T)>(host::kAllLanes, host::kAllLanes, &own, of);
  }
};

// Lanes 8m to 8m + 7 name the rows of matrix m. Four lanes then share each row, or each column.
template <int Count, bool IsTransposed>
INDEX64_INLINE Vector<uint32_t, Count> load_matrices(const char* row) {
  using Row = Vector<uint16_t, 8>;
  const int lane = host::lane_id(), line = lane / 4, first = lane % 4 * 2;
  const OfEachLane<Row> rows(lane < 8 * Count ? *reinterpret_cast<const Row*>(row) : Row{});
  Vector<uint32_t, Count> result{};
  for (int matrix = 0; matrix < Count; ++matrix) {
    for (int half = 0; half < 2; ++half) {
      const Row* of = rows.of + 8 * matrix;
      const uint32_t item =
          IsTransposed ? of[first + half].items[line] : of[line].items[first + half];
      result.items[matrix] |= item << 16 * half;
    }
  }
  return result;
}

template <typename T>
INDEX64_INLINE auto item_of(const uint32_t* words, int position) {
  T item;
  __builtin_memcpy(&item, reinterpret_cast<const char*>(words) + position * sizeof item,
                   sizeof item);
  return number(item);
}

// A 16 x k matrix times a k x 8 one. Four lanes share a row of A, a column of B and a row of C, and
// their words take turns along k. A's words alternate between a row and the one 8 below.
template <typename D, typename A, typename B, typename C, int OfA, int OfB, int OfC>
Vector<uint32_t, sizeof(D)> multiply(Vector<uint32_t, OfA> a, Vector<uint32_t, OfB> b,
                                     Vector<uint32_t, OfC> c) {
  const OfEachLane<Vector<uint32_t, OfA>> left(a);
  const OfEachLane<Vector<uint32_t, OfB>> right(b);
  constexpr int kPerWord = 4 / sizeof(A);
  const int lane = host::lane_id();
  D sums[4];
  for (int i = 0; i < 4; ++i) {
    const int column = lane % 4 * 2 + i % 2;
    std::conditional_t<std::is_integral_v<D>, int64_t, double> sum = item_of<C>(c.items, i);
    for (int word = 0; word < OfB; ++word)
      for (int sharer = 0; sharer < 4; ++sharer)
        for (int k = 0; k < kPerWord; ++k)
          sum += item_of<A>(&left.of[lane / 4 * 4 + sharer].items[2 * word + i / 2], k) *
                 item_of<B>(&right.of[column * 4 + sharer].items[word], k);
    sums[i] = convert<D, Rounding::rn, 0, false>(sum);
  }
  return __builtin_bit_cast(Vector<uint32_t, sizeof(D)>, sums);
}

}  // namespace index64::ptx

template <typename T,
          std::enable_if_t<std::is_same_v<T, index64::ptx::Half> ||
                               std::is_same_v<T, index64::ptx::Bfloat> || index64::ptx::kIsPair<T>,
                           int> = 0>
INDEX64_INLINE T atomicAdd(T* address, T value) {
  using namespace index64::ptx;
  auto* const word = reinterpret_cast<Bits<sizeof(T)>*>(address);
  for (Bits<sizeof(T)> seen = 0;;) {
    const T sum = real<Rounding::rn, 0>([](auto a, auto b, auto) { return a + b; }, as<T>(seen),
                                        value, value);
    if (const auto before = seen;
        (seen = atomicCAS(word, seen, as<Bits<sizeof(T)>>(sum))) == before)
      return as<T>(seen);
  }
}
