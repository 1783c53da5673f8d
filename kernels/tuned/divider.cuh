// Division by a multiplication and a shift. A GPU has no divide instruction, and the routine that
// stands in for it in 64 bits is most of what wide indices usually cost.
#pragma once

#include <cuda_runtime.h>

#include <type_traits>

namespace index64 {

// For dividends and divisors from 0 up to the largest signed Index.
template <typename Index>
struct Divider {
  using Unsigned = std::make_unsigned_t<Index>;
  struct Result {
    Index quotient, remainder;
  };

  Index divisor = 1;
  Unsigned multiplier = 1;
  int shift = 0;

  Divider() = default;
  explicit Divider(Index by) : divisor(by) {
    if (divisor < 1) return;
    const unsigned __int128 one = 1;
    while ((one << shift) < static_cast<Unsigned>(divisor)) ++shift;
    const auto excess = (one << shift) - divisor;
    multiplier = static_cast<Unsigned>((excess << 8 * sizeof(Unsigned)) / divisor + 1);
  }

  __device__ Result divide(Index dividend) const {
    Unsigned high;
    if constexpr (sizeof(Unsigned) == 4) {
      high = __umulhi(dividend, multiplier);
    } else {
      high = __umul64hi(dividend, multiplier);
    }
    const Index quotient = (high + dividend) >> shift;
    return {quotient, dividend - quotient * divisor};
  }
};

}  // namespace index64
