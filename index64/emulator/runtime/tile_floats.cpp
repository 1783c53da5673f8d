// The steps of a tile program that work on floats. Each works in doubles, and rounds its result.
#pragma GCC optimize("tree-vectorize")

#include <cmath>
#include <functional>
#include <string_view>

#include "tiles.h"

namespace index64::host::tiles {
namespace {

// A float of fewer than 32 bits. A conversion past `kLargest` gives that, be it infinity or not.
template <int kExponentBits, int kFractionBits, uint32_t kLargest, uint32_t kFirstNan>
struct Narrow {
  static constexpr int kShift = 23 - kFractionBits, kSign = kExponentBits + kFractionBits;
  static constexpr uint32_t kRebias = 128 - (1 << (kExponentBits - 1));

  static Lane encode(double value) {
    const auto bits = bits_as<uint32_t>(static_cast<float>(value));
    const uint32_t magnitude = bits & 0x7fffffff;
    // To add this leaves a subnormal's units in the lowest bits, rounded to even.
    constexpr uint32_t kUnits = (kRebias + kShift + 1) << 23;
    const uint32_t small = bits_as<uint32_t>(bits_as<float>(magnitude) + bits_as<float>(kUnits));
    const uint32_t half = (1 << (kShift - 1)) - 1 + (magnitude >> kShift & 1);
    const uint32_t normal = (magnitude - (kRebias << 23) + half) >> kShift;
    const uint32_t result = magnitude < (kRebias + 1) << 23 ? small - kUnits : normal;
    if (magnitude > 0x7f800000) return (1 << kSign) - 1;
    return std::min(result, kLargest) | bits >> 31 << kSign;
  }

  static double decode(Lane stored) {
    const auto magnitude = static_cast<uint32_t>(stored) & ((1 << kSign) - 1);
    const bool has_infinity = kFirstNan != (1 << kSign) - 1;
    uint32_t bits = (magnitude << kShift) + (kRebias << 23);
    if (!(magnitude >> kFractionBits) && kRebias) {
      const float least_normal = bits_as<float>((kRebias + 1) << 23);
      bits = bits_as<uint32_t>(bits_as<float>(bits + (1 << 23)) - least_normal);
    }
    if (magnitude >= kFirstNan - has_infinity)
      bits = magnitude < kFirstNan ? 0x7f800000 : 0x7fc00000;
    return bits_as<float>(bits | static_cast<uint32_t>(stored >> kSign << 31));
  }
};

struct Single {
  static Lane encode(double value) { return bits_as<uint32_t>(static_cast<float>(value)); }
  static double decode(Lane stored) { return bits_as<float>(static_cast<uint32_t>(stored)); }
};

template <typename Use>
void with_format(Format format, Use use) {
  if (format == kF32) use(Single());
  if (format == kF16) use(Narrow<5, 10, 0x7c00, 0x7c01>());
  if (format == kBf16) use(Narrow<8, 7, 0x7f80, 0x7f81>());
  // Triton's conversions to 8 bits saturate.
  if (format == kE4M3) use(Narrow<4, 3, 0x7e, 0x7f>());
  if (format == kE5M2) use(Narrow<5, 2, 0x7b, 0x7d>());
}

void round_lanes(const Work& w) {
  with_format(static_cast<Format>(w.step.detail),
              [lanes = w.to.lanes, count = w.to.count](auto as) {
                for (size_t i = 0; i < count; ++i)
                  lanes[i] = lane_of(as.decode(as.encode(real(lanes[i]))));
              });
}

double inverse_erf(double y) {
  if (!(std::fabs(y) < 1)) return std::fabs(y) == 1 ? y * INFINITY : NAN;
  double low = -6, high = 6;
  for (int halving = 0; halving < 64; ++halving)
    (std::erf((low + high) / 2) < y ? low : high) = (low + high) / 2;
  return y == 0 ? y : high;
}

struct Function {
  std::string_view name;
  double (*compute)(double, double);
  // How a rounded index is followed through it, or -1.
  int followed;
};

#define INDEX64_FUNCTION(name, result, followed) \
  {#name, [](double x, [[maybe_unused]] double y) -> double { return result; }, followed}
#define INDEX64_OF_ONE(name) INDEX64_FUNCTION(name, std::name(x), -1)
#define INDEX64_OF_TWO(name) INDEX64_FUNCTION(name, std::name(x, y), -1)

// clang-format off
const Function kFunctions[] = {
    INDEX64_FUNCTION(neg, -x, probe::kFneg), INDEX64_FUNCTION(sqrt, std::sqrt(x), probe::kSqrt),
    INDEX64_FUNCTION(floor, std::floor(x), probe::kFloor),
    INDEX64_FUNCTION(ceil, std::ceil(x), probe::kCeil),
    INDEX64_FUNCTION(trunc, std::trunc(x), probe::kTrunc),
    INDEX64_FUNCTION(round, std::round(x), probe::kRound),
    INDEX64_FUNCTION(rint, std::rint(x), probe::kRint),
    INDEX64_FUNCTION(fabs, std::fabs(x), probe::kFabs),
    INDEX64_FUNCTION(fmin, x < y || y != y ? x : y, probe::kMinnum),
    INDEX64_FUNCTION(fmax, x > y || y != y ? x : y, probe::kMaxnum),
    INDEX64_FUNCTION(minimum, x < y || x != x ? x : y, probe::kMinnum),
    INDEX64_FUNCTION(maximum, x > y || x != x ? x : y, probe::kMaxnum),
    INDEX64_OF_ONE(exp), INDEX64_OF_ONE(exp2), INDEX64_OF_ONE(expm1), INDEX64_OF_ONE(log),
    INDEX64_OF_ONE(log2), INDEX64_OF_ONE(log10), INDEX64_OF_ONE(log1p), INDEX64_OF_ONE(logb),
    INDEX64_OF_ONE(cbrt), INDEX64_OF_ONE(sin), INDEX64_OF_ONE(cos), INDEX64_OF_ONE(tan),
    INDEX64_OF_ONE(sinh), INDEX64_OF_ONE(cosh), INDEX64_OF_ONE(tanh), INDEX64_OF_ONE(asin),
    INDEX64_OF_ONE(acos), INDEX64_OF_ONE(atan), INDEX64_OF_ONE(asinh), INDEX64_OF_ONE(acosh),
    INDEX64_OF_ONE(atanh), INDEX64_OF_ONE(erf), INDEX64_OF_ONE(erfc), INDEX64_OF_ONE(lgamma),
    INDEX64_OF_ONE(tgamma), INDEX64_OF_TWO(pow), INDEX64_OF_TWO(atan2), INDEX64_OF_TWO(hypot),
    INDEX64_OF_TWO(fmod), INDEX64_OF_TWO(remainder), INDEX64_OF_TWO(copysign), INDEX64_OF_TWO(fdim),
    INDEX64_FUNCTION(rcp, 1 / x, -1), INDEX64_FUNCTION(rsqrt, 1 / std::sqrt(x), -1),
    INDEX64_FUNCTION(exp10, std::pow(10, x), -1), INDEX64_FUNCTION(erfinv, inverse_erf(x), -1),
    INDEX64_FUNCTION(sinpi, std::sin(M_PI * x), -1), INDEX64_FUNCTION(cospi, std::cos(M_PI * x), -1),
    INDEX64_FUNCTION(normcdf, std::erfc(-x * M_SQRT1_2) / 2, -1),
    INDEX64_FUNCTION(saturate, x > 0 ? std::fmin(x, 1) : 0, -1),
    INDEX64_FUNCTION(ldexp, std::ldexp(x, static_cast<int>(y)), -1),
    INDEX64_FUNCTION(signbit, std::signbit(x), -1),
    INDEX64_FUNCTION(nextafter, std::nextafter(x, y), -1),
    INDEX64_FUNCTION(nextafterf, std::nextafterf(x, y), -1),
};
// clang-format on

// Only a float on its way to an integer has a site.
void finish(const Work& w, bool is_followed) {
  round_lanes(w);
  if (!(is_followed && w.site && probe::active) || w.is_unknown()) return w.pass_on_unknown();
  const Tile& b = w.step.b < 0 ? w.a : w.b;
  w.to.set_shadows([&](size_t i) {
    return probe::index64_float(w.site, real(w.a[i]), w.a.shadow(i), real(b[i]), b.shadow(i),
                                real(w.to.lanes[i]));
  });
}

template <typename Operation>
void arithmetic(const Work& w, Operation operation, bool is_followed = true) {
  each_lane(w.to.lanes, w.to.count, w.a, w.b,
            [=](Lane a, Lane b) { return lane_of(operation(real(a), real(b))); });
  finish(w, is_followed);
}

void compare(const Work& w) {
  const int32_t wanted = w.step.extra;
  each_lane(w.to.lanes, w.to.count, w.a, w.b, [=](Lane a, Lane b) -> Lane {
    const double x = real(a), y = real(b);
    return (wanted & (x < y ? kLess : x > y ? kGreater : x == y ? kEqual : kUnordered)) != 0;
  });
  w.pass_on_unknown();
}

void to_float(const Work& w) {
  const unsigned bits = w.step.bits;
  const bool is_signed = w.site->is(probe::kSigned), may_index = w.step.extra;
  each_lane(w.to.lanes, w.to.count, w.a, w.b, [=](Lane a, Lane) {
    return lane_of(is_signed ? static_cast<double>(probe::as_signed(a, bits)) : a);
  });
  round_lanes(w);
  if (w.a.is_unknown() || (w.a.is_clean() && !(may_index && probe::active)))
    return w.pass_on_unknown();
  w.to.set_shadows([&](size_t i) {
    if (!may_index && !w.a.shadow(i)) return Shadow{0};
    const Shadow shadow = probe::index64_to_float(w.site, w.a[i], w.a.shadow(i));
    return may_index ? shadow : shadow & probe::kUnknown;
  });
}

// It saturates, as on a GPU.
void from_float(const Work& w) {
  const unsigned bits = w.step.bits;
  const bool is_signed = w.site->is(probe::kSigned);
  const Lane mask = all_ones(bits), most = is_signed ? mask >> 1 : mask;
  const double past = std::ldexp(1, bits - is_signed), least = is_signed ? -past : 0;
  bool nears_limit = false;
  each_lane(w.to.lanes, w.to.count, w.a, w.b, [&](Lane a, Lane) -> Lane {
    const double x = real(a);
    nears_limit |= x >= 0x1p31;
    if (!(x < past)) return x == x ? most : 0;
    return (x < 0 ? static_cast<int64_t>(std::max(x, least)) : static_cast<Lane>(x)) & mask;
  });
  if (w.a.is_unknown() || (w.a.is_clean() && !nears_limit)) return w.pass_on_unknown();
  w.to.set_shadows([&](size_t i) {
    return probe::index64_from_float(w.site, real(w.a[i]), w.a.shadow(i), w.to.lanes[i]);
  });
}

template <typename Number>
[[gnu::always_inline]] inline void multiply(const Work& w) {
  const size_t depth = w.step.extra, rows = w.a.count / depth;
  const size_t columns = w.to.count / rows, batch_rows = rows / (w.b.count / (depth * columns));
  for (size_t row = 0; row < rows; ++row) {
    auto* __restrict sums = reinterpret_cast<Number*>(w.to.lanes) + row * columns;
    const auto* left = reinterpret_cast<const Number*>(w.a.lanes) + row * depth;
    const auto* right = reinterpret_cast<const Number*>(w.b.lanes);
    right += row / batch_rows * depth * columns;
    for (size_t k = 0; k < depth; ++k, right += columns) {
      const Number factor = left[k];
      for (size_t column = 0; column < columns; ++column) sums[column] += factor * right[column];
    }
  }
}

// Integers come already widened to the width of their sum.
void dot(const Work& w) {
  Shadow any = 0;
  for (const Tile* tile : {&w.a, &w.b, &w.c})
    for (size_t i = 0; i < tile->count && !tile->is_clean(); ++i) any |= tile->shadow(i);
  *w.to.state = any & probe::kUnknown ? Shadows::kUnknown : Shadows::kNone;
  for (size_t i = 0; i < w.to.count; ++i) w.to.lanes[i] = w.c[i];
  if (w.to.is_unknown()) return;
  if (w.step.detail != kInteger) return multiply<double>(w), round_lanes(w);
  multiply<Lane>(w);
  for (size_t i = 0; i < w.to.count; ++i) w.to.lanes[i] &= all_ones(w.step.bits);
}

}  // namespace

void encode(Format format, const Lane* from, Lane* to, size_t count) {
  if (format <= kF64 && from != to) std::copy_n(from, count, to);
  with_format(format, [=](auto as) {
    for (size_t i = 0; i < count; ++i) to[i] = as.encode(real(from[i]));
  });
}

void decode(Format format, const Lane* from, Lane* to, size_t count) {
  if (format <= kF64 && from != to) std::copy_n(from, count, to);
  with_format(format, [=](auto as) {
    for (size_t i = 0; i < count; ++i) to[i] = lane_of(as.decode(from[i]));
  });
}

void compute_floats(const Work& w) {
  const auto format = static_cast<Format>(w.step.detail);
  switch (w.step.op) {
    case kFadd:
      return arithmetic(w, std::plus<>());
    case kFsub:
      return arithmetic(w, std::minus<>());
    case kFmul:
      return arithmetic(w, std::multiplies<>());
    case kFdiv:
      return arithmetic(w, std::divides<>());
    case kRound:
      return arithmetic(w, [](double x, double) { return x; });
    case kFunction:
      return arithmetic(w, kFunctions[w.step.extra].compute,
                        kFunctions[w.step.extra].followed >= 0);
    case kFma:
      for (size_t i = 0; i < w.to.count; ++i)
        w.to.lanes[i] = lane_of(real(w.a[i]) * real(w.b[i]) + real(w.c[i]));
      return finish(w, false);
    case kFcompare:
      return compare(w);
    case kToFloat:
      return to_float(w);
    case kFromFloat:
      return from_float(w);
    case kEncode:
      return encode(format, w.a.lanes, w.to.lanes, w.to.count), w.pass_on_unknown();
    case kDecode:
      decode(format, w.a.lanes, w.to.lanes, w.to.count);
      for (size_t i = 0; i < w.a.count && *w.a.state == Shadows::kEachLane; ++i)
        probe::index64_reinterpret(w.site, w.a.shadows[i]);
      return w.pass_on_unknown();
    default:
      return dot(w);
  }
}

// Gives the number by which a step names a function, or -1, and how an index is followed through
// it.
INDEX64_EXPORT int index64_tiles_function(const char* name, int* followed) {
  for (const Function& each : kFunctions)
    if (each.name == name) return *followed = each.followed, static_cast<int>(&each - kFunctions);
  return -1;
}

}  // namespace index64::host::tiles
