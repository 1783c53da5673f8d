// What the parts of the host runtime share.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "index64_runtime.h"

#define INDEX64_EXPORT extern "C" __attribute__((visibility("default")))

namespace index64::host {

constexpr size_t kPageBytes = 4096;
// Addresses are in zones as long as a guard. emulator/instrument/shortcuts.py reads these two
// tables.
constexpr unsigned kGuardBits = 36, kZones = 4096, kSearch = 255, kMarks = 1 << 16;
// For each zone: 0, the number of the region that has all of it plus 1, or kSearch.
INDEX64_EXPORT uint8_t index64_owners[kZones];
// Set for each 8 bytes in which a shadow may be kept.
INDEX64_EXPORT bool index64_marks[kMarks + 1];
// After the hook of an access: the bytes to add to its address.
INDEX64_EXPORT int64_t index64_correction;

struct Grid {
  LaunchConfig config;
  void (*run_threads)(const void*);
  const void* body;
  std::vector<Triple> thread_ids;
};

// Readies this CPU thread to run blocks of the grid. Blocks are numbered with x fastest.
void enter_grid(const Grid& grid);
void run_block(const Grid& grid, uint64_t block, int only_thread = -1);

// Leaves out the blocks of the running launch that have not begun.
void stop_launch();

struct WarpValues {
  uint64_t lane[32];
  uint64_t shadows[32];
  unsigned present;  // the lanes that took part
};
// Waits for the lanes in `mask` that have not ended. The result holds until this lane next waits.
const WarpValues& exchange_in_warp(unsigned mask, uint64_t value, uint64_t shadow);
// The same, but it waits again if it has met lanes that are in `active_lanes`.
const WarpValues& meet_lanes(unsigned mask, uint64_t value, uint64_t shadow = 0);

// In a probe, marks memory as holding what was made of `from` out of sight, and returns true.
bool device_forget(void* address, size_t bytes, const void* from);

// Memory between two guards.
struct Mapping {
  char* start;
  size_t bytes;
  char *first, *end;  // with the guards
};
Mapping map_guarded(size_t bytes);
void unmap(const Mapping& mapping);

// Turns a segmentation fault in a probed block into an event, and backs lazy folds.
void install_signal_handlers();

namespace probe {

// Python mirrors the numbers and layouts below, and tests/test_layouts.py holds it to them.
enum EventKind : int32_t {
  kSignedOverflow,
  kUnsignedWrap,
  kNarrowing,
  kOutOfBounds,
  kWriteToInput,
  kWildAccess,
  kTrap,
  kEndlessLoop,
  kOverBudget,
  kLongBlock,   // its threads are independent so far, and better run one at a time
  kNeedsBlock,  // a thread that ran alone came to wait for others
  kUnsupported,
  kUnfollowed,
  kRounding,
  kMisaligned,
  kNeedsData,  // an address or a loop depends on what no sampled block produced
};

// What a value that is not ideal has decided.
enum Sink : int32_t { kNoSink, kAddress, kBranch, kLaunch, kBytes, kValue, kGenerator, kFloat };

enum AccessKind : int64_t { kRead, kWrite, kAtomic, kUnwatchedWrite };

struct Event {
  int32_t kind;
  int32_t line;
  int64_t block;  // -1 in the launcher
  int64_t region;
  int64_t offset;
  int64_t access;
  int32_t column, sink, sink_line;
  bool recovered;  // the block went on from the address that the access was meant for
  bool in_library;
  // Nothing about the loss suggests a hash, so it is a mistake even if small sizes have it too.
  bool is_plain;
  // It shows only if data takes another way than that of the inputs.
  bool is_forced;
  // Of a loss: the operation, as one of + - * < or 0 for a conversion, its operands and its type.
  char sign;
  bool is_signed, is_unsigned;
  int32_t bits;
  // Two 128-bit numbers.
  uint8_t operands[32];
  char file[1024];
  char sink_file[1024];
  char text[512];
};

struct Interval {
  int64_t block, region, access, start, stop;
};

struct Observed {
  const Interval* rows;
  size_t row_count;
  const Event* events;
  size_t event_count;
  uint64_t accesses;
  // Sums over the accesses and over the atomics, which are equal if those were.
  uint64_t digest, atomics;
  bool skipped_iterations, inexact, guessed, counts, needs_values;
  uint64_t skipped_launches;
  bool polled;
};

struct Site;

struct TraceOptions {
  bool widened;               // each branch goes the way that it would if no bits were lost
  bool values;                // floats are worked out even where no address depends on them
  bool has_uniform_data;      // the inputs are constant, so iterations and blocks are alike
  bool surveys;               // each block runs again for the ways that its data did not take
  bool launches_are_counted;  // the last run was of the same call, and has counted its launches
  uint64_t most_launches;     // of one kernel and grid that all run
};

struct Limits {
  uint64_t long_after, budget;               // in accesses
  uint64_t iterations, iterations_together;  // of a loop, before some are left out
  uint64_t weight;                           // how many blocks' atomic sums each one stands for
  bool sampled;
};

struct Fill {
  size_t start, stop;
  uint64_t word, step;  // the region's nth 8 bytes hold word + n * step
};

struct Region {
  Mapping memory;
  const char* pattern;
  size_t period;
  bool writable;
  std::vector<Fill> fills;  // memsets, applied to each page as it is backed
  bool is_signed = false;
  // Of its elements. Where nothing has declared that, the narrowest access so far stands for it.
  size_t itemsize = 8;
  bool has_declared_itemsize = false;
  // A block has left out floats that belong here.
  bool lacks_values = false;
  // Data, and not only a block's position, has decided where it was written or, if it is
  // an input, read.
  bool is_indexed = false;
  const Site* allocated_at = nullptr;
  // If set, it writes each page in place of the pattern.
  void (*compute)(size_t start, size_t stop) = nullptr;
  // If blocks that did not run would have written it: the starts and stops of what is known.
  bool incomplete = false;
  std::vector<int64_t> known = {};

  bool knows(int64_t start, int64_t stop) const {
    const auto after = std::upper_bound(known.begin(), known.end(), start);
    return !incomplete || ((after - known.begin()) % 2 && stop <= *after);
  }

  bool holds(const void* address, size_t bytes) const {
    const size_t offset = static_cast<const char*>(address) - memory.start;
    return offset <= memory.bytes && bytes <= memory.bytes - offset;
  }
};

constexpr char kLauncherWorksOnTensor[] =
    "cannot be probed: the launcher itself works on a large tensor";

extern bool active;
// Returns the user's line that has last made a call, if there is one.
const Site* calling_site();
// The user's line that has launched the running kernel.
extern const Site* launching;
extern TraceOptions options;
extern Limits limits;
extern Observed observed;
inline bool& guessed = observed.guessed;

// While the runtime's own containers are in use, a signal must not jump out.
extern volatile int busy;
struct Busy {
  explicit Busy(bool counts = true) : counts(counts) {
    if (counts) busy = busy + 1;
  }
  ~Busy() {
    if (counts) busy = busy - 1;
  }
  const bool counts;
};

[[noreturn]] void stop_at(EventKind kind, const Site* site, int region = -1, int64_t offset = 0,
                          AccessKind access = kRead);
void recover_from(const Site* site, int region, const void* address, size_t bytes,
                  AccessKind access);
bool is_known(int region, const void* address, size_t bytes);
void move_shadows(void* to, const void* from, size_t bytes);
bool in_block();
Event& add_event(EventKind kind);
[[noreturn]] void abandon_block();
// Ends the probed block, or else the process.
[[noreturn]] void halt(EventKind kind, const char* message, const char* file, int line);
void on_timer();
void sample(const Grid& grid);
// Counts a launch, and tells whether it is among those of its loop that run.
bool is_sampled_launch(const LaunchConfig& config, const void* kernel);
void forget_launch_counts();
void record(int region, const void* address, size_t bytes, AccessKind access, const Site* site,
            bool moves = true);
extern std::vector<Region> regions;
int search_regions(const void* address);
// The region whose memory or guards hold the address, or -1.
inline int find_region(const void* address) {
  const int owner = index64_owners[(reinterpret_cast<uintptr_t>(address) >> kGuardBits) % kZones];
  return owner == kSearch ? search_regions(address) : owner - 1;
}
char* add_region(size_t bytes, const char* pattern, size_t period, bool writable);
void back(int region, size_t start, size_t stop);
void fill(int region, size_t start, size_t stop, uint64_t word, uint64_t step = 0);
size_t backed_pages();
void release_regions();
void note_launcher_access(int region, size_t start, size_t stop, AccessKind access);

}  // namespace probe
}  // namespace index64::host
