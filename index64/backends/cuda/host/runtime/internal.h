// What the parts of the host runtime share.
#pragma once

#include <vector>

#include "index64_runtime.h"

#define INDEX64_EXPORT extern "C" __attribute__((visibility("default")))

namespace index64::host {

constexpr size_t kPageBytes = 4096;

struct Grid {
  LaunchConfig config;
  void (*run_threads)(const void*);
  const void* body;
  std::vector<uint3> thread_ids;
};

// Readies this CPU thread to run blocks of the grid. Blocks are numbered with x fastest.
void enter_grid(const Grid& grid);
void run_block(const Grid& grid, uint64_t block, int only_thread = -1);

// Memory between two guards.
struct Mapping {
  char* start;
  size_t bytes;
  size_t guard;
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
};

enum AccessKind : int64_t { kRead, kWrite, kAtomic, kUnwatchedWrite };

struct Event {
  int32_t kind;
  int32_t line;
  int64_t block;  // -1 in the launcher
  int64_t region;
  int64_t offset;
  int64_t access;
  uint64_t code_address;
  char file[1024];
  char text[256];
};

struct Interval {
  int64_t block, region, access, start, stop;
};

struct Harvest {
  const Interval* rows;
  size_t row_count;
  const Event* events;
  size_t event_count;
  uint64_t accesses;
  bool loops_backwards;
};

struct Fill {
  size_t start, stop;
  int byte;
};

struct Region {
  Mapping memory;
  const char* pattern;
  size_t period;
  bool writable;
  std::vector<Fill> fills;  // memsets, applied to each page as it is backed
};

extern bool active;
bool in_block();
Event& add_event(EventKind kind);
[[noreturn]] void abandon_block();
// Ends the probed block, or else the process.
[[noreturn]] void halt(EventKind kind, const char* message, const char* file, int line);
void on_timer();
void sample(const Grid& grid);
void record(const void* address, size_t bytes, AccessKind access, const void* code_address);
// True the first time that a source location reports during a launch.
bool first_report(const void* site);

extern std::vector<Region> regions;
// The region whose memory or guards hold the address, or -1.
int find_region(const void* address);
char* add_region(size_t bytes, const char* pattern, size_t period, bool writable);
void back(int region, size_t start, size_t stop);
void fill(int region, size_t start, size_t stop, int byte);
size_t backed_pages();
void release_regions();
void note_launcher_access(int region, size_t start, size_t stop, AccessKind access);

}  // namespace probe
}  // namespace index64::host
