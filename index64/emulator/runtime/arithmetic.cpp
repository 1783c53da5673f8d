// Works out the shadow of each result. Outside a probe every shadow is 0.
#include <cmath>
#include <cstring>

#include "shadow.h"

namespace index64::host::probe {
namespace {

// An index is never this far off, and a hash soon is. A shadow has no room for more.
constexpr Wide kMostError = Wide{1} << 46;

Wide ideal(uint64_t value, Shadow shadow, unsigned bits, bool is_signed) {
  if (shadow && !(shadow & kPack)) return Wide{as_signed(value, bits)} + error_of(shadow);
  return is_signed || bits == 64 ? Wide{as_signed(value, bits)} : Wide{value};
}

uint64_t cut(Wide number, unsigned bits) {
  return static_cast<uint64_t>(number) << (64 - bits) >> (64 - bits);
}

bool fits(Wide number, unsigned bits, bool is_signed) {
  const Wide half = Wide{1} << (bits - 1);
  return number >= -half && number < (is_signed ? half : 2 * half);
}

// Whether the operation would take the value for something other than its ideal.
bool misread(uint64_t value, Shadow shadow, unsigned bits, bool is_signed) {
  return ideal(value, shadow, bits, is_signed) != ideal(value, 0, bits, is_signed);
}

Shadow shadow_for(Wide exact, uint64_t value, unsigned bits, Shadow source, bool mixes = false) {
  if (!(source & kOriginBits)) return 0;
  const Wide error = exact - as_signed(value, bits);
  if (source & kOpaque || error >= kMostError || error <= -kMostError) return opaque(source, mixes);
  if (!error && (bits == 64 || exact >= 0)) return 0;
  return static_cast<Shadow>(error) << 16 | (source & kOriginBits);
}

// A value from Python or from a library is the user's once their line misreads it.
Shadow blamed(Site* site, Shadow shadow, Wide exact) {
  const Origin origin = origin_of(shadow);
  if (!origin.site || origin.site->is(kUsers) || !site->is(kUsers) || (shadow & 1)) return shadow;
  return note_origin(site, false, kNarrowing, exact, 0, 0, origin.bits);
}

struct Operands {
  Site* site;
  uint64_t a;
  Shadow sa;
  uint64_t b;
  Shadow sb;
  bool is_signed;
  unsigned bits = site->bits();
  Wide left = ideal(a, sa, bits, is_signed), right = ideal(b, sb, bits, is_signed);

  bool unknown() const { return (sa | sb) & kUnknown; }

  // The operand whose loss the result inherits, if any.
  Shadow source() const {
    if ((sa | sb) & kOpaque) return sa & kOpaque ? sa : sb;
    if (is_lost(sa) && is_lost(sb)) return less_reported(sa, sb);
    if (is_lost(sa) || is_lost(sb)) return is_lost(sa) ? sa : sb;
    const bool counts = is_signed || bits == 64;
    const auto beyond = [&](uint64_t value, Shadow shadow, Wide exact) {
      return counts ? misread(value, shadow, bits, is_signed) : !fits(exact, bits, false);
    };
    if (beyond(a, sa, left)) return blamed(site, sa, left);
    return beyond(b, sb, right) ? blamed(site, sb, right) : 0;
  }
};

// A sum or a product, which can lose bits of its own.
Shadow grown(const Operands& o, char sign, Wide exact, uint64_t actual) {
  if (!active || o.unknown()) return active ? kUnknown : 0;
  Shadow source = o.source();
  if (!source) {
    if (o.bits == 64 && (!o.is_signed || fits(exact, 64, true))) return 0;
    if (exact >= 0 && fits(exact, o.bits, true)) return 0;
    const EventKind kind = o.is_signed ? kSignedOverflow : kUnsignedWrap;
    const bool lost = !fits(exact, o.bits, o.is_signed);
    source = note_origin(o.site, lost, kind, o.left, sign, o.right, o.bits);
    // Nothing could follow an error of 2^64, so it counts where it happens.
    if (o.bits == 64) reach(source, kValue, o.site);
  }
  // A sum of two positions may be what takes a counter past all its bits.
  if (sign == '+' && !o.site->is(kNoCounter) && exact >> o.bits > 0 && source & kOriginBits)
    origin_of(source).repeats |=
        !origin_of(source).scrambles() && o.bits == 32 && !(source & kOpaque);
  if (sign == '*' && o.source() && o.site->is(kScrambles) && !origin_of(source).scrambles())
    return opaque(source, true);
  // Only a hash multiplies a wrapped value so far that the product wraps again.
  const bool mixes =
      sign == '*' && o.source() && (static_cast<unsigned __int128>(o.a) * o.b) >> o.bits;
  return shadow_for(exact, cut(actual, o.bits), o.bits, source, mixes);
}

// A quotient or a remainder. `reduces` if it is how a hash would be brought into range.
template <typename Operation>
Shadow shrunk(const Operands& o, bool reduces, Operation operation) {
  if (o.unknown()) return kUnknown;
  const Wide left = ideal(o.a, 0, o.bits, o.is_signed), right = ideal(o.b, 0, o.bits, o.is_signed);
  const Shadow source = o.source();
  if (source & kOpaque) return source;
  if (!source || !right || !o.right || (!o.is_signed && (o.left < 0 || left < 0))) return 0;
  if (reduces && origin_of(source).scrambles() && !error_of(o.sb)) return 0;
  return shadow_for(operation(o.left, o.right), cut(operation(left, right), o.bits), o.bits,
                    source);
}

template <typename Operation>
Shadow bitwise(Site* site, uint64_t a, Shadow sa, uint64_t b, Shadow sb, Operation operation) {
  if ((sa | sb) & kUnknown) return kUnknown;
  if ((sa | sb) & kOpaque) return sa & kOpaque ? sa : sb;
  const unsigned bits = site->bits();
  const auto is_off = [&](Shadow shadow) {
    return bits == 32 ? is_lost(shadow) : error_of(shadow);
  };
  const Wide exact = operation(ideal(a, sa, bits, true), ideal(b, sb, bits, true));
  if (!is_off(sa) && !is_off(sb)) {
    // A number that fits only without a sign may still be misread.
    const bool needs_no_sign = bits == 32 && exact >> 31 == 1 && (error_of(sa) || error_of(sb));
    return needs_no_sign ? shadow_for(exact, operation(a, b), bits, error_of(sa) ? sa : sb) : 0;
  }
  const Shadow shadow = shadow_for(exact, operation(a, b), bits, is_off(sa) ? sa : sb);
  // A mask that leaves the ideal's own bits has undone the loss.
  return bits > 1 && exact == operation(a, b) ? 0 : shadow;
}

bool is_small(uint64_t a, uint64_t b, unsigned bits) { return !((a | b) >> (bits - 2)); }

// A constant is printed with its sign, as in `i + -1`.
Operands of_a_sum(Site* site, uint64_t a, Shadow sa, uint64_t b, Shadow sb) {
  Operands o{site, a, sa, b, sb, site->is(kSigned)};
  if (site->detail() & 2 && as_signed(b, o.bits) >= -65536) o.right = as_signed(b, o.bits);
  return o;
}

double ideal_float(double value, Shadow shadow) {
  float error = 0;
  const uint32_t bits = static_cast<uint32_t>(shadow >> 32);
  memcpy(&error, &bits, sizeof error);
  return value + error;
}

Shadow float_shadow(double exact, double value, Shadow source) {
  const float error = static_cast<float>(exact - value);
  uint32_t bits;
  memcpy(&bits, &error, sizeof bits);
  const bool counts = error != 0 && std::isfinite(error) && (source & kOriginBits);
  return counts ? Shadow{bits} << 32 | (source & kOriginBits) : 0;
}

}  // namespace

#define INDEX64_BINARY(name) \
  INDEX64_EXPORT Shadow index64_##name(Site* site, uint64_t a, Shadow sa, uint64_t b, Shadow sb)

INDEX64_BINARY(add) {
  if (!(sa | sb) && is_small(a, b, site->bits())) return 0;
  const Operands o = of_a_sum(site, a, sa, b, sb);
  return grown(o, '+', o.left + o.right, a + b);
}

INDEX64_BINARY(sub) {
  if (!(sa | sb) && is_small(a, b, site->bits()) && (a >= b || site->bits() == 64)) return 0;
  const Operands o = of_a_sum(site, a, sa, b, sb);
  return grown(o, '-', o.left - o.right, a - b);
}

INDEX64_BINARY(mul) {
  uint64_t product;
  if (!(sa | sb) && !__builtin_mul_overflow(a, b, &product) && !(product >> (site->bits() - 1)))
    return 0;
  const Operands o{site, a, sa, b, sb, site->is(kSigned)};
  return grown(o, '*', o.left * o.right, a * b);
}

// The upper half of a product.
INDEX64_BINARY(mul_high) {
  if (!(sa | sb)) return 0;
  const Operands o{site, a, sa, b, sb, false};
  return o.unknown() ? kUnknown : opaque(o.source(), true);
}

INDEX64_BINARY(shl) {
  const unsigned bits = site->bits();
  if (b >= bits || (!sa && !(a >> (bits - 1 - b)))) return (sa | sb) & kUnknown;
  // Nothing says whether a shift is signed, so a small negative number is taken for one.
  Operands o{site, a, sa, b, sb & kUnknown, false};
  if (!sa && as_signed(a, bits) >= -65536) o.left = as_signed(a, bits);
  return grown(o, '<', o.left * (Wide{1} << b), a << b);
}

#define INDEX64_SHRINKING(name, is_signed, reduces, operation)      \
  INDEX64_BINARY(name) {                                            \
    if (!(sa | sb)) return 0;                                       \
    return shrunk({site, a, sa, b, sb, is_signed}, reduces,         \
                  [](Wide left, Wide right) { return operation; }); \
  }

INDEX64_SHRINKING(sdiv, true, false, left / right)
INDEX64_SHRINKING(udiv, false, false, left / right)
INDEX64_SHRINKING(srem, true, true, left % right)
INDEX64_SHRINKING(urem, false, true, left % right)
INDEX64_SHRINKING(ashr, true, b >= 8, left >> (right & 63))
INDEX64_SHRINKING(lshr, false, b >= 8, left >> (right & 63))

INDEX64_BINARY(and) {
  return sa | sb ? bitwise(site, a, sa, b, sb, [](auto x, auto y) { return x & y; }) : 0;
}

INDEX64_BINARY(or) {
  return sa | sb ? bitwise(site, a, sa, b, sb, [](auto x, auto y) { return x | y; }) : 0;
}

INDEX64_BINARY(xor) {
  if (!(sa | sb)) return 0;
  if ((sa | sb) & kUnknown) return kUnknown;
  // An index finds its partner by its low bits, one bit, or all below one. The rest is mixing.
  const Shadow source = sb & kOpaque || !error_of(sa) ? sb : sa;
  const uint64_t flipped = source == sa ? b : a;
  const bool finds_partner = !(flipped >> 16 && flipped & (flipped - 1) && flipped & (flipped + 1));
  const bool mixes =
      (error_of(sa) && error_of(sb)) || origin_of(source).scrambles() || !finds_partner;
  if (mixes && site->bits() > 1) return error_of(source) ? opaque(source, true) : 0;
  return bitwise(site, a, sa, b, sb, [](auto x, auto y) { return x ^ y; });
}

INDEX64_BINARY(compare) {
  if (!(sa | sb)) return 0;
  const unsigned predicate = site->detail(), bits = site->bits();
  const bool is_order = predicate >= kLt, is_signed = site->is(kSigned);
  const Operands o{site, a, sa, b, sb, is_signed};
  if (o.unknown()) return kUnknown;
  if ((sa | sb) & kOpaque) return is_order ? o.source() : 0;
  const auto holds = [&](Wide left, Wide right) {
    if (!is_signed) left = cut(left, 64), right = cut(right, 64);
    const bool answers[] = {left == right, left != right,  (left < right),
                            left <= right, (left > right), left >= right};
    return answers[predicate];
  };
  // Equality knows no sign. And a narrowed value is compared with its source to see whether it
  // fits.
  if (!is_order && (a != b || !(is_lost(sa) || is_lost(sb)))) return 0;
  const bool actual = holds(ideal(a, 0, bits, is_signed), ideal(b, 0, bits, is_signed));
  if (holds(o.left, o.right) == actual) return 0;
  Shadow source = o.source();
  if (!source) source = misread(a, sa, bits, is_signed) ? sa : sb;
  return shadow_for(!actual, actual, 1, source);
}

INDEX64_EXPORT Shadow index64_trunc(Site* site, uint64_t value, Shadow shadow) {
  const unsigned from = site->bits(), to = site->detail();
  if (shadow & kOpaque) return shadow;
  if (to < 16 || shadow & (kUnknown | kPack)) return shadow & kUnknown;
  if ((!shadow && !(value >> (to - 1))) || !active) return 0;
  const Wide exact = ideal(value, shadow, from, true);
  if (!(from == 64 ? error_of(shadow) : is_lost(shadow)))
    shadow = note_origin(site, !fits(exact, to, false), kNarrowing, exact, 0, 0, to);
  return shadow_for(exact, cut(value, to), to, shadow);
}

static Shadow widened(Site* site, uint64_t value, Shadow shadow, bool is_signed) {
  const unsigned from = site->bits(), to = site->detail();
  if (shadow & (kUnknown | kPack)) return shadow & kUnknown;
  Wide exact = ideal(value, shadow, from, is_signed), actual = ideal(value, 0, from, is_signed);
  if (from == 1 && is_signed) exact = -exact, actual = -actual;
  if (exact != actual) shadow = blamed(site, shadow, exact);
  return shadow_for(exact, cut(actual, to), to, shadow);
}

INDEX64_EXPORT Shadow index64_sext(Site* site, uint64_t value, Shadow shadow) {
  return shadow ? widened(site, value, shadow, true) : 0;
}

INDEX64_EXPORT Shadow index64_zext(Site* site, uint64_t value, Shadow shadow) {
  return shadow ? widened(site, value, shadow, false) : 0;
}

INDEX64_EXPORT Shadow index64_offset(Site*, Shadow base, Shadow index, uint64_t stride) {
  if (!index) return base;
  if ((base | index) & kUnknown) return kUnknown;
  const Wide error = error_of(base) + Wide{error_of(index)} * stride;
  if ((base | index) & kOpaque) return base & kOpaque ? base : index;
  const Shadow source = error_of(base) ? base : index;
  return shadow_for(error, 0, 64, error_of(index) ? less_reported(source, index) : source);
}

INDEX64_EXPORT Shadow index64_select(Site* site, uint64_t test, Shadow tested, uint64_t yes,
                                     Shadow if_yes, uint64_t no, Shadow if_no) {
  const unsigned bits = site->bits();
  if (!error_of(tested) || !bits) return tested & kUnknown ? kUnknown : test ? if_yes : if_no;
  const Wide other = test ? ideal(no, if_no, bits, true) : ideal(yes, if_yes, bits, true);
  return shadow_for(other, test ? yes : no, bits, tested);
}

// Returns what to branch on, which in a widened run is the ideal.
INDEX64_EXPORT uint64_t index64_branch(Site* site, uint64_t value, Shadow shadow) {
  if (!shadow) return value;
  if (shadow & kUnknown) {
    guessed = true;
    if (site->is(kLeavesLoop) && in_block()) stop_at(kNeedsData, site);
  }
  if (site->bits() == 1 ? !error_of(shadow) : !is_lost(shadow)) return value;
  reach(shadow, kBranch, site);
  if (shadow & kOpaque || origin_of(shadow).kind == kRounding) return value;
  if (site->is(kLeavesLoop) && in_block()) thread_notes().overran = true;
  return options.widened ? value + error_of(shadow) : value;
}

// Random bits may become a float as they are.
INDEX64_EXPORT Shadow index64_reinterpret(Site* site, Shadow shadow) {
  if (shadow & kOpaque) reach(shadow, kValue, site);
  return 0;
}

// In a launcher it leaves in `index64_correction` what to add to the integer first.
INDEX64_EXPORT Shadow index64_to_float(Site* site, uint64_t value, Shadow shadow) {
  if (!active) return 0;
  index64_correction = 0;
  if (!shadow && value <= 1 << 24) return 0;
  if (shadow & kOpaque) return index64_reinterpret(site, shadow);
  if (shadow & (kUnknown | kPack)) return shadow & kUnknown;
  const bool is_signed = site->is(kSigned);
  const Wide number = ideal(value, 0, site->bits(), is_signed);
  const double actual = site->detail() ? static_cast<double>(number) : static_cast<float>(number);
  const double exact = static_cast<double>(ideal(value, shadow, site->bits(), is_signed));
  if (misread(value, shadow, site->bits(), is_signed)) {
    // Floats are not followed as far as a result, so a count or a position is judged here. But a
    // launcher often prepares a narrow form that it then does not choose, so there a widened run
    // must show that it matters.
    const Origin& origin = origin_of(shadow);
    const bool overflowed = is_lost(shadow) && origin.kind == kSignedOverflow;
    if (overflowed || (in_block() && origin.bits >= 32)) {
      reach(shadow, kValue, site);
    } else if (!in_block()) {
      reach(shadow, kFloat, site);
      if (options.widened)
        index64_correction = ideal(value, shadow, site->bits(), is_signed) - number;
    }
    return float_shadow(exact, actual, shadow);
  }
  if (exact == actual || (number < 0 && !is_signed)) return 0;
  return float_shadow(exact, actual, note_origin(site, true, kRounding, number, 0, 0, 24));
}

INDEX64_EXPORT Shadow index64_float(Site* site, double a, Shadow sa, double b, Shadow sb,
                                    double result) {
  if ((!(sa | sb) && !(std::fabs(result) >= 1 << 23)) || !active) return 0;
  if ((sa | sb) & kUnknown) return kUnknown;
  const double x = ideal_float(a, sa), y = ideal_float(b, sb);
  const double results[] = {x,        x + y,   x - y,    x * y,      x / y,
                            -x,       sqrt(x), floor(x), ceil(x),    trunc(x),
                            round(x), rint(x), fabs(x),  fmin(x, y), fmax(x, y)};
  const unsigned step = site->detail();
  const double exact = results[step], lost = std::fabs(exact - result);
  if (sa | sb) return float_shadow(exact, result, sa ? sa : sb);
  // Below a whole unit it is ordinary rounding, unless it drops the half of a pixel's centre.
  const bool counts = lost >= 1 || (lost == 0.5 && (step == kFadd || step == kFsub));
  if (!counts || !(std::fabs(exact) < 0x1p62)) return 0;
  const Shadow origin = note_origin(site, true, kRounding, static_cast<Wide>(exact), 0, 0, 24);
  return float_shadow(exact, result, origin);
}

INDEX64_EXPORT Shadow index64_from_float(Site* site, double value, Shadow shadow, uint64_t result) {
  const unsigned bits = site->bits();
  if (shadow & kUnknown) return kUnknown;
  const double exact = ideal_float(value, shadow);
  if ((!shadow && value < 0x1p31) || bits < 32 || !active || !(std::fabs(exact) < 0x1p62)) return 0;
  const Wide whole = static_cast<Wide>(exact);
  if (whole == ideal(result, 0, bits, site->is(kSigned))) return 0;
  if (!shadow) shadow = note_origin(site, true, kNarrowing, whole, 0, 0, bits);
  return shadow_for(whole, result, bits, shadow);
}

}  // namespace index64::host::probe
