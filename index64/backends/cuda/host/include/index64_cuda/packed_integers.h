// Intrinsics on each byte (__vadd4) or each half (__vadd2) of a word.
#pragma once

#include "integer_math.h"

namespace index64::host {

template <typename Part>
int saturate(int value) {
  constexpr int kValues = 1 << 8 * sizeof(Part), kLeast = std::is_signed_v<Part> ? -kValues / 2 : 0;
  return min(max(value, kLeast), kLeast + kValues - 1);
}

}  // namespace index64::host

// `result` is an expression of `a` and `b`, one part of each operand.
#define INDEX64_PER_PART(name, PartType, result)                                         \
  template <typename Part = PartType>                                                    \
  unsigned name(unsigned left, unsigned right) {                                         \
    unsigned packed = 0;                                                                 \
    for (size_t bit = 0; bit < 32; bit += 8 * sizeof(Part)) {                            \
      const int a = static_cast<Part>(left >> bit), b = static_cast<Part>(right >> bit); \
      packed |= unsigned{static_cast<std::make_unsigned_t<Part>>(result)} << bit;        \
    }                                                                                    \
    return packed;                                                                       \
  }
#define INDEX64_PACKED(name, sign, result)          \
  INDEX64_PER_PART(__v##name##4, sign char, result) \
  INDEX64_PER_PART(__v##name##2, sign short, result)

INDEX64_PACKED(add, unsigned, a + b)
INDEX64_PACKED(sub, unsigned, a - b)
INDEX64_PACKED(addss, signed, index64::host::saturate<Part>(a + b))
INDEX64_PACKED(addus, unsigned, index64::host::saturate<Part>(a + b))
INDEX64_PACKED(subss, signed, index64::host::saturate<Part>(a - b))
INDEX64_PACKED(subus, unsigned, index64::host::saturate<Part>(a - b))
INDEX64_PACKED(cmpeq, unsigned, a == b ? -1 : 0)
INDEX64_PACKED(cmpne, unsigned, a != b ? -1 : 0)
INDEX64_PACKED(maxs, signed, max(a, b))
INDEX64_PACKED(maxu, unsigned, max(a, b))
INDEX64_PACKED(mins, signed, min(a, b))
INDEX64_PACKED(minu, unsigned, min(a, b))
INDEX64_PACKED(absdiffs, signed, abs(a - b))
INDEX64_PACKED(absdiffu, unsigned, abs(a - b))
INDEX64_PACKED(cmplts, signed, a < b ? -1 : 0)
INDEX64_PACKED(cmpltu, unsigned, a < b ? -1 : 0)
INDEX64_PACKED(cmples, signed, a <= b ? -1 : 0)
INDEX64_PACKED(cmpleu, unsigned, a <= b ? -1 : 0)
INDEX64_PACKED(cmpgts, signed, a > b ? -1 : 0)
INDEX64_PACKED(cmpgtu, unsigned, a > b ? -1 : 0)
INDEX64_PACKED(cmpges, signed, a >= b ? -1 : 0)
INDEX64_PACKED(cmpgeu, unsigned, a >= b ? -1 : 0)

#undef INDEX64_PACKED
#undef INDEX64_PER_PART
