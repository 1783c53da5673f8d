// The steps of a tile program that work on integers and addresses.
#pragma GCC optimize("tree-vectorize")

#include <functional>

#include "tiles.h"

namespace index64::host::tiles {
namespace {

using probe::as_signed;

// Where a value is as it should be, Triton's types already say how to read it.
Shadow kept(const Site* site, Shadow shadow) {
  const bool says_only_its_sign = !probe::error_of(shadow) && !(shadow & probe::kUnknown);
  return says_only_its_sign && site->is(probe::kSigned) ? 0 : shadow;
}

// Whether the result needs no hook. If so, it has its shadows.
bool is_settled(const Work& w, bool nears_limit) {
  const bool is_quiet = w.is_clean() && !(nears_limit && probe::is_followed(w.site));
  if (!is_quiet && !w.is_unknown()) return false;
  *w.to.state = is_quiet ? Shadows::kNone : Shadows::kUnknown;
  return true;
}

template <typename Hook>
void follow(const Work& w, Hook hook, bool nears_limit = false) {
  if (is_settled(w, nears_limit)) return;
  w.to.set_shadows([&](size_t i) {
    return kept(w.site, hook(w.site, w.a[i], w.a.shadow(i), w.b[i], w.b.shadow(i)));
  });
}

template <typename Hook>
void follow_conversion(const Work& w, Hook hook, bool nears_limit = false) {
  if (is_settled(w, nears_limit)) return;
  w.to.set_shadows([&](size_t i) { return kept(w.site, hook(w.site, w.a[i], w.a.shadow(i))); });
}

template <typename Hook, typename Operation>
void plain(const Work& w, Hook hook, Operation operation) {
  const Lane mask = all_ones(w.step.bits);
  each_lane(w.to.lanes, w.to.count, w.a, w.b,
            [=](Lane a, Lane b) { return operation(a, b) & mask; });
  follow(w, hook);
}

// A sum or a product. Below 64 bits it is worked out exactly, and then cut.
template <typename Hook, typename Operation, typename Overflows>
void growing(const Work& w, Hook hook, Operation operation, Overflows overflows) {
  const unsigned bits = w.step.bits;
  const bool is_signed = w.site->is(probe::kSigned);
  Lane* const to = w.to.lanes;
  Lane beyond = 0;
  if (bits == 64) {
    each_lane(to, w.to.count, w.a, w.b, operation);
    if (probe::active && is_signed)
      for (size_t i = 0; i < w.to.count; ++i) beyond |= overflows(w.a[i], w.b[i]);
  } else {
    const Lane top = Lane{1} << (bits - 1), sign = is_signed ? top : 0, mask = all_ones(bits);
    each_lane(to, w.to.count, w.a, w.b,
              [=](Lane a, Lane b) { return operation((a ^ sign) - sign, (b ^ sign) - sign); });
    // An unsigned value with its top bit set may yet be read with a sign.
    const Lane outside = is_signed ? ~mask : ~(top - 1);
    for (size_t i = 0; i < w.to.count; ++i) beyond |= (to[i] + sign) & outside, to[i] &= mask;
  }
  follow(w, hook, beyond && bits > 1);
}

template <typename Test>
void compare(const Work& w, Test test) {
  // With the top bit flipped, signed numbers are in the order of unsigned ones.
  const Lane flip = w.site->is(probe::kSigned) ? Lane{1} << (w.step.bits - 1) : 0;
  each_lane(w.to.lanes, w.to.count, w.a, w.b,
            [=](Lane a, Lane b) -> Lane { return test(a ^ flip, b ^ flip); });
  follow(w, probe::index64_compare);
}

void compare(const Work& w) {
  switch (w.step.detail) {
    case probe::kEq:
      return compare(w, std::equal_to<>());
    case probe::kNe:
      return compare(w, std::not_equal_to<>());
    case probe::kLt:
      return compare(w, std::less<>());
    case probe::kLe:
      return compare(w, std::less_equal<>());
    case probe::kGt:
      return compare(w, std::greater<>());
    default:
      return compare(w, std::greater_equal<>());
  }
}

void truncate(const Work& w) {
  const unsigned from = w.step.bits, to = w.step.detail;
  const Lane top = Lane{1} << (to - 1), mask = all_ones(to), all = all_ones(from);
  Lane beyond = 0;
  for (size_t i = 0; i < w.to.count; ++i) {
    beyond |= (w.a.lanes[i] + top) & all & ~mask;
    w.to.lanes[i] = w.a.lanes[i] & mask;
  }
  follow_conversion(w, probe::index64_trunc, beyond);
}

void offset(const Work& w) {
  const Lane sign = Lane{1} << (w.step.bits - 1), size = w.step.extra;
  const unsigned shift = __builtin_ctzll(size);
  each_lane(w.to.lanes, w.to.count, w.a, w.b,
            [=](Lane base, Lane index) { return base + (((index ^ sign) - sign) << shift); });
  if (is_settled(w, false)) return;
  w.to.set_shadows([&](size_t i) {
    Shadow index = w.b.shadow(i);
    if (w.step.bits < 64) index = probe::index64_sext(w.site, w.b[i], index);
    return probe::index64_offset(w.site, w.a.shadow(i), index, size);
  });
}

void select(const Work& w) {
  if (w.a.count == w.to.count && w.b.count == w.to.count && w.c.count == w.to.count) {
    for (size_t i = 0; i < w.to.count; ++i)
      w.to.lanes[i] = w.c.lanes[i] ^ ((w.b.lanes[i] ^ w.c.lanes[i]) & -w.a.lanes[i]);
  } else {
    for (size_t i = 0; i < w.to.count; ++i) w.to.lanes[i] = w.a[i] ? w.b[i] : w.c[i];
  }
  if (w.is_clean() || w.a.is_unknown()) return w.pass_on_unknown();
  w.to.set_shadows([&](size_t i) {
    return probe::index64_select(w.site, w.a[i], w.a.shadow(i), w.b[i], w.b.shadow(i), w.c[i],
                                 w.c.shadow(i));
  });
}

void histogram(const Work& w) {
  std::fill_n(w.to.lanes, w.to.count, 0);
  Shadow any = 0;
  for (size_t i = 0; i < w.a.count; ++i) {
    if (w.b[i] && w.a[i] < w.to.count) ++w.to.lanes[w.a[i]];
    any |= w.a.shadow(i) | w.b.shadow(i);
  }
  *w.to.state = any & probe::kUnknown ? Shadows::kUnknown : Shadows::kNone;
}

Lane count_bits(BitCount what, Lane value, unsigned bits) {
  if (what == kPopulation) return __builtin_popcountll(value);
  if (what == kLeadingZeros) return value ? __builtin_clzll(value) - (64 - bits) : bits;
  if (what == kFirstSet) return __builtin_ffsll(static_cast<int64_t>(value));
  Lane reversed = 0;
  for (unsigned bit = 0; bit < bits; ++bit) reversed |= (value >> bit & 1) << (bits - 1 - bit);
  return reversed;
}

}  // namespace

void compute_integers(const Work& w) {
  using namespace probe;
  const unsigned bits = w.step.bits;
  const auto number = [=](Lane lane) { return as_signed(lane, bits); };
  switch (w.step.op) {
    case kAdd:
      return growing(w, index64_add, std::plus<Lane>(),
                     [](Lane a, Lane b) { return ((a ^ (a + b)) & (b ^ (a + b))) >> 63; });
    case kSub:
      return growing(w, index64_sub, std::minus<Lane>(),
                     [](Lane a, Lane b) { return ((a ^ b) & (a ^ (a - b))) >> 63; });
    case kMul:
      return growing(w, index64_mul, std::multiplies<Lane>(), [](int64_t a, int64_t b) {
        int64_t product;
        return __builtin_mul_overflow(a, b, &product);
      });
    case kMulHigh:
      return plain(w, index64_mul_high, [=](Lane a, Lane b) {
        return static_cast<Lane>(static_cast<unsigned __int128>(a) * b >> bits);
      });
    case kShl: {
      Lane beyond = 0;
      const Lane mask = all_ones(bits);
      each_lane(w.to.lanes, w.to.count, w.a, w.b, [&](Lane a, Lane b) {
        if (b >= bits) return Lane{0};
        beyond |= a >> (bits - 1 - b);
        return a << b & mask;
      });
      return follow(w, index64_shl, beyond && bits < 64);
    }
    case kLshr:
      return plain(w, index64_lshr, [=](Lane a, Lane b) { return b < bits ? a >> b : 0; });
    case kAshr:
      return plain(w, index64_ashr,
                   [=](Lane a, Lane b) -> Lane { return number(a) >> std::min<Lane>(b, 63); });
    // Lanes that are masked off divide by anything, and a GPU does not trap.
    case kSdiv:
      return plain(w, index64_sdiv, [=](Lane a, Lane b) -> Lane {
        return !b ? 0 : number(b) == -1 ? -a : number(a) / number(b);
      });
    case kSrem:
      return plain(w, index64_srem, [=](Lane a, Lane b) -> Lane {
        return !b || number(b) == -1 ? 0 : number(a) % number(b);
      });
    case kUdiv:
      return plain(w, index64_udiv, [](Lane a, Lane b) { return b ? a / b : 0; });
    case kUrem:
      return plain(w, index64_urem, [](Lane a, Lane b) { return b ? a % b : 0; });
    case kAnd:
      return plain(w, index64_and, std::bit_and<Lane>());
    case kOr:
      return plain(w, index64_or, std::bit_or<Lane>());
    case kXor:
      return plain(w, index64_xor, std::bit_xor<Lane>());
    case kCompare:
      return compare(w);
    case kTrunc:
      return truncate(w);
    case kSext: {
      const Lane sign = Lane{1} << (bits - 1), mask = all_ones(w.step.detail);
      each_lane(w.to.lanes, w.to.count, w.a, w.b,
                [=](Lane a, Lane) { return ((a ^ sign) - sign) & mask; });
      return follow_conversion(w, index64_sext);
    }
    case kZext:
      std::copy_n(w.a.lanes, w.to.count, w.to.lanes);
      return follow_conversion(w, index64_zext);
    case kOffset:
      return offset(w);
    case kSelect:
      return select(w);
    case kHistogram:
      return histogram(w);
    default:
      for (size_t i = 0; i < w.to.count; ++i)
        w.to.lanes[i] = count_bits(static_cast<BitCount>(w.step.extra), w.a[i], bits);
      return w.pass_on_unknown();
  }
}

}  // namespace index64::host::tiles
