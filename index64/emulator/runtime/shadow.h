// Follows lost bits to where they matter. Each integer and pointer of an instrumented library has
// a shadow, which says how far it is from its ideal: its value if no integer were too narrow.
#pragma once

#include "internal.h"

namespace index64::host::probe {

using Wide = __int128;

// One call of a hook. emulator/instrument/hooks.py writes these.
struct Site {
  const char* file;
  int32_t line, column;
  uint32_t traits;
  uint32_t origin;  // a hint, which `origin_at` checks

  unsigned bits() const { return traits & 255; }
  unsigned detail() const { return traits >> 8 & 255; }
  bool is(uint32_t trait) const { return traits & trait; }
};

enum Trait : uint32_t {
  kSigned = 1 << 16,
  kUsers = 1 << 17,
  kLeavesLoop = 1 << 18,
  kLocal = 1 << 19,
  kStandsAlone = 1 << 20,
  kAdds = 1 << 21,
};
enum Predicate { kEq, kNe, kLt, kLe, kGt, kGe };
// clang-format off
enum FloatOp { kSame, kFadd, kFsub, kFmul, kFdiv, kFneg, kSqrt, kFloor, kCeil, kTrunc, kRound, kRint,
               kFabs, kMinnum, kMaxnum };
// clang-format on

// The upper 48 bits are the ideal less the value, read as signed. The lowest 13 name an origin.
// A value with no shadow is ideal, and its top bit means what the operation on it takes it for.
using Shadow = uint64_t;
constexpr Shadow kOriginBits = (1 << 13) - 1;
constexpr Shadow kProduct = 1 << 13;  // it has been multiplied, as every hash has
constexpr Shadow kPack = 1 << 14;     // the upper bits number a pair of shadows
constexpr Shadow kUnknown = 1 << 15;  // it comes from data that no sampled block produced

inline int64_t error_of(Shadow shadow) {
  return shadow & (kPack | kUnknown) ? 0 : static_cast<int64_t>(shadow) >> 16;
}
inline int64_t as_signed(uint64_t value, unsigned bits) {
  return bits == 1 ? value : static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}

// The arithmetic that first made a value differ from its ideal. Each site has two: an even one for
// a value that fits unless its sign is misread, and an odd one for a value that fits in no way.
struct Origin {
  const Site* site;
  EventKind kind;
  char sign;  // 0 for a conversion
  Wide left, right;
  unsigned bits;
  bool on_purpose;
  unsigned told;  // a bit for each sink
};

inline bool is_lost(Shadow shadow) { return error_of(shadow) && (shadow & 1); }
Origin& origin_of(Shadow shadow);
// Of two values that have lost bits, the one that their result is put down to. A loss that has been
// reported gives way, or else it would hide the other for good.
inline Shadow less_reported(Shadow first, Shadow second) {
  const auto has_decided = [](Shadow shadow) { return origin_of(shadow).told & ~(1 << kNoSink); };
  return has_decided(first) && !has_decided(second) ? second : first;
}
// Returns the origin's number, or 0 if the site wraps on purpose or there are too many.
Shadow note_origin(Site* site, bool lost, EventKind kind, Wide left, char sign, Wide right,
                   unsigned bits);
// Says that the value, which is not ideal, has decided something.
void reach(Shadow shadow, Sink sink, const Site* site, int region = -1);

Shadow pack(Shadow low, Shadow high);
Shadow unpack(Shadow shadow, uint64_t half);

Shadow shadow_at(const void* address, size_t bytes);
void set_shadow(const void* address, size_t bytes, uint64_t value, Shadow shadow);
// Of the argument with which instrumented code has just called `function`.
Shadow passed_to(const void* function, int argument);
// A call whose arguments have no shadows passes none, so the last must not be taken for its own.
void forget_passed();

// What is known of each thread of the running block.
struct ThreadNotes {
  bool overran;    // it stayed in a loop that its ideal would have left
  bool corrected;  // it has compared an index from a float, and may have put that right
  uint64_t skipped_weight;
};
ThreadNotes& thread_notes();

void forget_origins(const char* on_purpose);
void forget_shadows();
void forget_loops();

}  // namespace index64::host::probe
