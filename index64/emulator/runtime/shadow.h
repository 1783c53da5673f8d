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
  kOfTiles = 1 << 22,
  // instrument/provenance.py explains the rest.
  kLeftFixed = 1 << 23,
  kRightFixed = 1 << 24,
  kOfPosition = 1 << 25,
  kNoCounter = 1 << 26,
  kOfData = 1 << 27,
  kScrambles = 1 << 28,
  kForceable = 1 << 29,
  kPolls = 1 << 30,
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
constexpr Shadow kOpaque = 1 << 13;   // it rests on a loss, but its ideal is out of sight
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
  // Of a site in a library: the user's line that had led there, if any.
  const Site* caller;
  EventKind kind;
  char sign;  // 0 for a conversion
  Wide left, right;
  unsigned bits;
  bool is_hash;
  // It multiplies by a large odd argument, which may be a hash's or may be a stride.
  bool may_scramble;
  // It has given equal values for different places, so a generator that it feeds repeats itself.
  bool repeats;
  // What rests on it has been mixed, as by a hash or a generator.
  bool is_mixed;
  unsigned told, told_when_forced;  // a bit for each sink

  bool scrambles() const { return site && site->is(kScrambles); }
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
// Gives the shadow of what a hash or a generator makes of a value, whose ideal cannot be followed.
Shadow opaque(Shadow source, bool is_mixed);
// Says that the value, which is not ideal, has decided something.
void reach(Shadow shadow, Sink sink, const Site* site, int region = -1, bool is_meant = true);

Shadow pack(Shadow low, Shadow high);
Shadow unpack(Shadow shadow, uint64_t half);

Shadow shadow_at(const void* address, size_t bytes);
void set_shadow(const void* address, size_t bytes, uint64_t value, Shadow shadow);
// Of the argument with which instrumented code has just called `function`.
Shadow passed_to(const void* function, int argument);
// Hands instrumented code the shadow of what `function` is about to return.
void give_back(const void* function, Shadow shadow);
// A call whose arguments have no shadows passes none, so the last must not be taken for its own.
void forget_passed();

// Judges and records the access of some lanes that lie side by side, and gives whether all that
// they read is known. It moves an address that has gone astray. Unless the access `moves` data, its
// pages stay as they are. `sum` stands for what is written.
bool watch(const Site* site, char*& address, Shadow shadow, size_t bytes, AccessKind access,
           bool moves, uint64_t sum);
// Judges a value that is written, and keeps its shadow.
void note_stored(const Site* site, void* address, size_t bytes, uint64_t value, Shadow shadow);
bool keeps_shadows();
// False outside a probe, and for a site that is known to wrap on purpose.
bool is_followed(const Site* site);

// An operation of 32 bits or fewer, or a branch that stands before some. A report lists them.
struct Operation {
  const char* file;
  int32_t line, column;
  int32_t guard;  // the branch that decides whether it runs, by its place in the table, or -1
  // One of + - * <, n for a narrowing, f for a conversion to float, ? for a branch, or = for each
  // side of a comparison in turn.
  char sign;
  uint8_t bits;
  bool is_on_data;  // of a branch
  uint64_t peak;    // 0 until it runs, and then 1 more than its largest magnitude
};

// Those of one function.
struct OperationTable {
  uint64_t probe;  // the number of the last one in which the function ran
  uint64_t count;
  Operation* operations;
};

INDEX64_EXPORT uint64_t index64_probe_number;
INDEX64_EXPORT void index64_enter(OperationTable* table);
void forget_operations();

// The pass in which a block is running again with the ways of its data forced, or -1.
extern int forced_pass;
// Gives the way to go at a test of data.
INDEX64_EXPORT uint64_t index64_choose(Site* site, uint64_t way);
void forget_choices();
// Chooses the ways for the next run of the block, unless it needs no more.
bool begin_forced_pass();

// The runtime first looks at a loop in this iteration.
constexpr uint64_t kFirstLook = 2;

// These three are laid out on the thread's stack by emulator/instrument/instrument.py.
struct LoopState {
  uint64_t looks;    // so far, of the three that show a steady step
  uint64_t spacing;  // the iterations between them
  uint64_t jumps, laps;
  uint64_t weight;      // what this loop has multiplied the thread's by
  uint64_t has_waited;  // since the last jump, for a counter to get clear of a limit
  uint64_t unused[2];
};

struct Counter {
  uint64_t nature;  // its width, and 256 if data can change it
  uint64_t value;
  Shadow shadow;
  uint64_t last, step;
  Shadow last_shadow;
};

struct Test {
  int64_t gap, last, step;
};

// The hooks. Each gives the shadow of its result, unless its definition says otherwise.
using Binary = Shadow(Site*, uint64_t, Shadow, uint64_t, Shadow);
using Conversion = Shadow(Site*, uint64_t, Shadow);
INDEX64_EXPORT Binary index64_add, index64_sub, index64_mul, index64_mul_high, index64_shl,
    index64_lshr, index64_ashr, index64_sdiv, index64_udiv, index64_srem, index64_urem, index64_and,
    index64_or, index64_xor, index64_compare;
INDEX64_EXPORT Conversion index64_trunc, index64_sext, index64_zext, index64_branch,
    index64_to_float;
INDEX64_EXPORT Shadow index64_reinterpret(Site*, Shadow);
INDEX64_EXPORT Shadow index64_offset(Site*, Shadow, Shadow, uint64_t);
INDEX64_EXPORT Shadow index64_select(Site*, uint64_t, Shadow, uint64_t, Shadow, uint64_t, Shadow);
INDEX64_EXPORT Shadow index64_float(Site*, double, Shadow, double, Shadow, double);
INDEX64_EXPORT Shadow index64_from_float(Site*, double, Shadow, uint64_t);
INDEX64_EXPORT Shadow index64_atomic(Site*, void*, Shadow, size_t, uint64_t, Shadow);
INDEX64_EXPORT uint64_t index64_loop(Site*, LoopState*, size_t, size_t, uint64_t);

// What is known of each thread of the running block.
struct ThreadNotes {
  bool overran;    // it stayed in a loop that its ideal would have left
  bool corrected;  // it has compared an index from a float, and may have put that right
  uint64_t skipped_weight;
  // The place that it has last polled, and how often in a row.
  const void* polled;
  unsigned polls;
};
ThreadNotes& thread_notes();

void forget_origins(const char* hash_sites);
void forget_shadows();
void forget_loops();

}  // namespace index64::host::probe
