// Runs programs whose values are tiles, as Triton's are. emulator/tiles.py writes them.
//
// A step works on all the lanes of its registers in a plain loop. Only if some lane has a shadow,
// or nears a limit, does it go through them again with the hooks that instrumented CUDA calls. So a
// loss is judged in one place for both languages, and no compiler has to run.
#pragma once

#include <cstring>

#include "shadow.h"

namespace index64::host::tiles {

using probe::Shadow;
using probe::Site;

// clang-format off
enum Op : uint8_t {
  // Moves. `extra` is where a constant's lanes, or a permutation's sources, start in their table.
  kConstant, kArgument, kProgramId, kProgramCount, kMove, kPermute, kConcatenate, kGather,
  // On integers of `bits` bits. A conversion has its other width in `detail`.
  kAdd, kSub, kMul, kMulHigh, kShl, kLshr, kAshr, kSdiv, kUdiv, kSrem, kUrem, kAnd, kOr, kXor,
  kCompare, kTrunc, kSext, kZext, kOffset, kSelect, kHistogram, kCountBits,
  // On floats of the format in `detail`.
  kFadd, kFsub, kFmul, kFdiv, kFma, kFunction, kRound, kFcompare, kToFloat, kFromFloat, kEncode,
  kDecode, kDot,
  kLoad, kStore, kAtomic,
  // `extra` is the step to jump to, or the number of a loop or of a message.
  kJump, kBranch, kDecide, kTaint, kAssert, kEnterLoop, kLook, kGap, kUnsupported, kReturn,
};
enum Format : uint8_t { kInteger, kF64, kF32, kF16, kBf16, kE4M3, kE5M2 };
enum Update : int32_t { kSum, kMax, kMin, kUmax, kUmin, kBitAnd, kBitOr, kBitXor, kExchange, kSwap };
// A comparison of floats holds for the outcomes whose bits it has.
enum Outcome : int32_t { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };
enum BitCount : int32_t { kPopulation, kLeadingZeros, kFirstSet, kReversed };
// clang-format on

struct Step {
  Op op;
  uint8_t bits, detail;
  // Only floats that are written rest on it, so it is left out where no value is compared.
  bool is_for_values;
  // Registers, or -1. An operand with one lane stands for as many as the result has.
  int32_t to, a, b, c;
  int32_t site, extra;
};

struct Register {
  uint32_t start, lanes;
};

// A register that a loop carries from iteration to iteration.
struct Carried {
  int32_t place;
  // 0 for a float or a truth value, which has no step to go by.
  uint8_t bits;
  bool is_fed_by_data;
};

struct Loop {
  int32_t first_carried, carried_count, test_count;
};

struct Program {
  const Step* steps;
  const Register* registers;
  size_t register_count, lane_count;
  const uint64_t* constants;
  const uint32_t* permutations;
  Site* sites;
  const Loop* loops;
  size_t loop_count;
  const Carried* carried;
  const char* const* messages;
  // It has an entry for each site.
  probe::OperationTable* operations;
};

struct Launch {
  const Program* program;
  const uint64_t* arguments;
  // The start and the end of each tensor that was passed, and then a null.
  const char* const* tensors;
  unsigned grid[3];
  // Outside a probe: the most work for one block, and what has ended a block, if anything has.
  uint64_t budget;
  int32_t ending, ending_site, ending_message;
};

// A lane holds an integer's bits with zeros above them, an address, or the bits of a double.
using Lane = uint64_t;

enum class Shadows : uint8_t { kNone, kUnknown, kEachLane };

// A register, as a step reads or writes it.
struct Tile {
  Lane* lanes;
  Shadow* shadows;
  Shadows* state;
  size_t count;

  Lane operator[](size_t lane) const { return lanes[count == 1 ? 0 : lane]; }
  Shadow shadow(size_t lane) const {
    if (*state == Shadows::kEachLane) return shadows[count == 1 ? 0 : lane];
    return *state == Shadows::kNone ? 0 : probe::kUnknown;
  }
  bool is_clean() const { return *state == Shadows::kNone; }
  bool is_unknown() const { return *state == Shadows::kUnknown; }

  // Gives each lane the shadow that `of` works out for it.
  template <typename Of>
  void set_shadows(Of of) const {
    Shadow any = 0, all = ~Shadow{0};
    // A site keeps the operands of its latest loss, and those of the first lane say most.
    for (size_t lane = count; lane--;) {
      const Shadow shadow = shadows[lane] = of(lane);
      any |= shadow, all &= shadow;
    }
    *state = !any ? Shadows::kNone : all & probe::kUnknown ? Shadows::kUnknown : Shadows::kEachLane;
  }
};

// One step with its operands. One that it lacks is a clean zero.
struct Work {
  const Step& step;
  Site* site;
  Tile to, a, b, c;
  const Launch& launch;

  bool is_clean() const { return a.is_clean() && b.is_clean() && c.is_clean(); }
  bool is_unknown() const { return a.is_unknown() || b.is_unknown() || c.is_unknown(); }
  // For an operation that no lost bit is followed through.
  void pass_on_unknown() const {
    if (is_clean() || is_unknown()) {
      *to.state = is_clean() ? Shadows::kNone : Shadows::kUnknown;
    } else {
      to.set_shadows(
          [&](size_t i) { return (a.shadow(i) | b.shadow(i) | c.shadow(i)) & probe::kUnknown; });
    }
  }
};

template <typename Operation>
inline void each_lane(Lane* __restrict to, size_t count, const Tile& a, const Tile& b,
                      Operation operation) {
  const Lane* __restrict x = a.lanes, * __restrict y = b.lanes;
  if (a.count == count && b.count == count) {
    for (size_t i = 0; i < count; ++i) to[i] = operation(x[i], y[i]);
  } else if (a.count == count) {
    const Lane fixed = *y;
    for (size_t i = 0; i < count; ++i) to[i] = operation(x[i], fixed);
  } else if (b.count == count) {
    const Lane fixed = *x;
    for (size_t i = 0; i < count; ++i) to[i] = operation(fixed, y[i]);
  } else {
    std::fill_n(to, count, operation(*x, *y));
  }
}

template <typename To, typename From>
inline To bits_as(From value) {
  To result;
  memcpy(&result, &value, sizeof result);
  return result;
}
inline double real(Lane lane) { return bits_as<double>(lane); }
inline Lane lane_of(double value) { return bits_as<Lane>(value); }
inline Lane all_ones(unsigned bits) { return ~Lane{0} >> (64 - bits); }

// Between a lane and the bits that memory holds.
void encode(Format format, const Lane* from, Lane* to, size_t count);
void decode(Format format, const Lane* from, Lane* to, size_t count);

void compute_integers(const Work& work);
void compute_floats(const Work& work);
// False if an access lies outside every tensor.
bool access_memory(const Work& work);

}  // namespace index64::host::tiles
