// Runs the blocks that a probe asks for, and records every byte that each one touches.
#include <setjmp.h>
#include <sys/time.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <deque>
#include <unordered_map>
#include <utility>

#include "shadow.h"

namespace index64::host::probe {

bool active = false;
TraceOptions options;
Limits limits;
Observed observed;
volatile int busy;

namespace {

constexpr size_t kMaxPagesPerBlock = 40'000;
// Blocks run one at a time, so what a thread has read so often in a row will never change.
constexpr unsigned kMostPolls = 64;
constexpr size_t kMaxPages = 120'000;
// A launcher that has read so much unknown data is working through it, and nothing that it goes on
// to do can be judged. Its loop may be quadratic, as that of a non-maximum suppression is.
constexpr uint64_t kMostUnknownReads = 4096;
// A launcher's own loops are not sampled, so only these keep one from taking all memory.
constexpr size_t kMostLauncherIntervals = size_t{1} << 22;
constexpr size_t kMostLauncherPages = 2 * kMaxPages;

using Bits = std::array<uint64_t, kPageBytes / 64>;

struct PageUse {
  int region;
  size_t page;
  bool is_backed;
  Bits bits[3];       // by AccessKind
  uint64_t words[3];  // those of the bits that may be set
};

void (*on_launch)(const LaunchConfig*);
const Grid* grid;
__thread bool running;
int64_t block = -1;
sigjmp_buf block_exit;
// The running thread's `current`, which costs a call to look up.
const ThreadState* thread;
int only_thread;
unsigned last_rank;
uint64_t& accesses = observed.accesses;
uint64_t accesses_at_last_tick;
uint64_t accesses_since_poll;
uint64_t launchers_unknown_reads;
const Site* last_site;

std::deque<PageUse> uses;
std::unordered_map<uintptr_t, PageUse*> use_of_page;
std::array<std::pair<uintptr_t, PageUse*>, 512> recent_pages;
std::vector<const void*> reported;
// The writable regions that the running kernel was given, if it is a library's.
std::vector<int> library_regions;
std::vector<Interval> intervals;
std::vector<Event> events;

Event& add_ending(EventKind kind, int region, int64_t offset, AccessKind access) {
  Event& event = add_event(kind);
  if (last_site && last_site->is(kUsers)) {
    snprintf(event.file, sizeof event.file, "%s", last_site->file);
    event.line = last_site->line;
  }
  event.region = region;
  event.offset = offset;
  event.access = access;
  return event;
}

[[noreturn]] void stop(EventKind kind, int region = -1, int64_t offset = 0,
                       AccessKind access = kRead) {
  add_ending(kind, region, offset, access);
  abandon_block();
}

[[gnu::noinline]] PageUse& look_up(int region, size_t page, uintptr_t key) {
  const Busy guard;
  PageUse*& use = use_of_page[key];
  if (!use) {
    if (uses.size() >= kMaxPagesPerBlock || backed_pages() >= kMaxPages) stop(kOverBudget);
    use = &uses.emplace_back(PageUse{region, page, false, {}, {}});
  }
  recent_pages[key % recent_pages.size()] = {key, use};
  return *use;
}

inline PageUse& use_of(int region, size_t page) {
  const uintptr_t key =
      reinterpret_cast<uintptr_t>(regions[region].memory.start) / kPageBytes + page;
  const auto& recent = recent_pages[key % recent_pages.size()];
  return recent.first == key ? *recent.second : look_up(region, page, key);
}

void emit(const PageUse& use, AccessKind access, size_t first_of_kind) {
  for (uint64_t words = use.words[access]; words; words &= words - 1) {
    const size_t word = __builtin_ctzll(words);
    for (uint64_t rest = use.bits[access][word]; rest;) {
      const unsigned low = __builtin_ctzll(rest);
      const uint64_t gaps = ~(rest >> low);
      const unsigned length = gaps ? __builtin_ctzll(gaps) : 64;
      const int64_t start = use.page * kPageBytes + word * 64 + low;
      if (intervals.size() > first_of_kind && intervals.back().region == use.region &&
          intervals.back().stop == start) {
        intervals.back().stop += length;
      } else {
        intervals.push_back({block, use.region, access, start, start + length});
      }
      rest = low + length == 64 ? 0 : rest & (~uint64_t{0} << (low + length));
    }
  }
}

void close_block() {
  std::vector<const PageUse*> ordered;
  for (const PageUse& use : uses) ordered.push_back(&use);
  std::sort(ordered.begin(), ordered.end(), [](const PageUse* a, const PageUse* b) {
    return std::pair(a->region, a->page) < std::pair(b->region, b->page);
  });
  for (const AccessKind access : {kRead, kWrite, kAtomic}) {
    const size_t first_of_kind = intervals.size();
    for (const PageUse* use : ordered) emit(*use, access, first_of_kind);
  }
  uses.clear();
  use_of_page = {};
  recent_pages = {};
}

// False if the block was abandoned.
bool trace_block() {
  if (sigsetjmp(block_exit, 0) != 0) return false;
  running = true;
  thread = &current;
  forget_loops();
  run_block(*grid, block, only_thread);
  return true;
}

// Runs the block again for the ways that its data did not take. What goes wrong there may be of no
// data that can occur, so only its losses are kept.
void force_other_ways() {
  const Observed natural = observed;
  const size_t row_count = intervals.size(), event_count = events.size();
  while (begin_forced_pass()) {
    accesses = 0;
    trace_block();
    running = false;
    busy = 0;
    close_block();
  }
  observed = natural;
  intervals.resize(row_count);
  const auto is_dropped = [](const Event& event) { return !event.is_forced; };
  events.erase(std::remove_if(events.begin() + event_count, events.end(), is_dropped),
               events.end());
}

// Ends a block that waits for one that has not run.
void note_poll(int region, const void* address) {
  ThreadNotes& notes = thread_notes();
  observed.polled = true;
  const bool is_again = std::exchange(notes.polled, address) == address && accesses_since_poll == 0;
  notes.polls = is_again ? notes.polls + 1 : 0;
  if (notes.polls > kMostPolls) stop(kNeedsData, region);
}

void set_timer(int seconds) {
  const itimerval timer{{seconds, 0}, {seconds, 0}};
  setitimer(ITIMER_VIRTUAL, &timer, nullptr);
}

}  // namespace

bool in_block() { return running; }

void stop_at(EventKind kind, const Site* site, int region, int64_t offset, AccessKind access) {
  last_site = site;
  stop(kind, region, offset, access);
}

// Tells of an access that would have ended the block.
void recover_from(const Site* site, int region, const void* address, size_t bytes,
                  AccessKind access) {
  const Busy guard;
  if (forced_pass >= 0 || std::count(reported.begin(), reported.end(), site)) return;
  reported.push_back(site);
  last_site = site;
  EventKind kind = kWildAccess;
  int64_t offset = 0;
  if (region >= 0) {
    kind = regions[region].holds(address, bytes) ? kWriteToInput : kOutOfBounds;
    offset = static_cast<const char*>(address) - regions[region].memory.start;
  }
  add_ending(kind, region, offset, access).recovered = true;
}

bool is_known(int index, const void* address, size_t bytes) {
  const Region& region = regions[index];
  if (!region.incomplete || !running) return true;
  const int64_t offset = static_cast<const char*>(address) - region.memory.start;
  const size_t byte = offset % kPageBytes;
  if (use_of(index, offset / kPageBytes).bits[kWrite][byte / 64] >> byte % 64 & 1) return true;
  return region.knows(offset, offset + bytes);
}

Event& add_event(EventKind kind) {
  const Busy guard;
  Event& event = events.emplace_back();
  event.kind = kind;
  event.block = running ? block : -1;
  event.region = -1;
  return event;
}

void abandon_block() { siglongjmp(block_exit, 1); }

// A loop that touches no tensor escapes the access budget, so a timer ends it.
void on_timer() {
  if (!running || busy) return;
  if (accesses == accesses_at_last_tick) stop(kOverBudget);
  accesses_at_last_tick = accesses;
}

void sample(const Grid& launched) {
  grid = &launched;
  library_regions.clear();
  reported.clear();
  enter_grid(launched);
  on_launch(&launched.config);
}

void note_launcher_access(int region, size_t start, size_t stop, AccessKind access) {
  if (intervals.size() >= kMostLauncherIntervals || backed_pages() >= kMostLauncherPages)
    halt(kUnfollowed, kLauncherWorksOnTensor, __FILE__, __LINE__);
  const Interval next{-1, region, access, static_cast<int64_t>(start), static_cast<int64_t>(stop)};
  if (!intervals.empty()) {
    Interval& last = intervals.back();
    const bool is_alike = last.block == -1 && last.region == region && last.access == access;
    if (is_alike && last.start <= next.start && next.start <= last.stop) {
      last.stop = std::max(last.stop, next.stop);
      return;
    }
  }
  intervals.push_back(next);
}

void record(int index, const void* address, size_t bytes, AccessKind access, const Site* site,
            bool moves) {
  last_site = site;
  Region& region = regions[index];
  const int64_t offset = static_cast<const char*>(address) - region.memory.start;
  if (!running) {
    const bool was_refused = launch_count() && launch_record(launch_count() - 1).broken_limit;
    const bool is_unknown =
        access == kRead && (was_refused || !region.knows(offset, offset + bytes));
    if (is_unknown && ++launchers_unknown_reads > kMostUnknownReads && leave_call())
      leave_call()("the launcher works through data that sampled blocks left incomplete");
    return device_touch(address, bytes, access != kRead);
  }
  if (bytes < region.itemsize && !region.has_declared_itemsize) region.itemsize = bytes;
  region.is_indexed |= (access != kRead || !region.writable) && site->is(kOfData);
  if (offset < 0 || offset + bytes > region.memory.bytes) stop(kOutOfBounds, index, offset, access);
  if (access != kRead && !region.writable) stop(kWriteToInput, index, offset, access);
  if (std::exchange(last_rank, thread->rank) != thread->rank && accesses > limits.long_after &&
      !thread->cooperating && thread->rank < thread->thread_count / 16)
    stop(kLongBlock);
  if (++accesses > limits.budget) stop(kOverBudget);
  if (site->is(kPolls)) note_poll(index, address);
  accesses_since_poll = site->is(kPolls) ? 0 : accesses_since_poll + 1;
  for (size_t at = offset, end = offset + bytes; at < end;) {
    PageUse& use = use_of(index, at / kPageBytes);
    if (moves && !use.is_backed) {
      const Busy guard;
      back(index, at, at + 1);
      use.is_backed = true;
    }
    const size_t word = at % kPageBytes / 64, length = std::min(end - at, 64 - at % 64);
    uint64_t bits = ~uint64_t{0} >> (64 - length) << at % 64;
    // Reading back its own write makes a block depend on no other.
    if (access == kRead) bits &= ~use.bits[kWrite][word];
    use.bits[access][word] |= bits;
    use.words[access] |= uint64_t{1} << word;
    at += length;
  }
}

INDEX64_EXPORT void index64_note_library_argument(const void* pointer) {
  const int index = running ? find_region(pointer) : -1;
  if (index < 0 || !regions[index].writable) return;
  const Busy guard;
  if (!std::count(library_regions.begin(), library_regions.end(), index))
    library_regions.push_back(index);
}

INDEX64_EXPORT bool index64_probe_is_in_library() { return grid->config.is_librarys; }

INDEX64_EXPORT size_t index64_probe_library_regions(const int** found) {
  *found = library_regions.data();
  return library_regions.size();
}

// `hash_sites` has a line "file:line:column" for each site whose wraps are not to be followed.
INDEX64_EXPORT void index64_probe_begin(void (*callback)(const LaunchConfig*),
                                        const TraceOptions* how, const char* hash_sites) {
  install_signal_handlers();
  on_launch = callback;
  options = *how;
  observed = {};
  launchers_unknown_reads = 0;
  forget_origins(hash_sites);
  forget_shadows();
  forget_operations();
  forget_caller();
  forget_launch_counts();
  reported.clear();
  intervals.clear();
  events.clear();
  active = true;
}

INDEX64_EXPORT void index64_probe_end() {
  active = false;
  forget_shadows();
  release_regions();
}

// Runs blocks of the launch in progress, until one is abandoned or the budget is spent.
INDEX64_EXPORT void index64_probe_run_blocks(int64_t first, int64_t count, int alone,
                                             const Limits* given) {
  only_thread = alone;
  limits = *given;
  accesses_at_last_tick = ~uint64_t{0};
  set_timer(1);
  bool completed = true;
  for (block = first; completed && block < first + count; ++block) {
    forget_choices();
    completed = trace_block();
    running = false;
    busy = 0;
    close_block();
    if (completed) force_other_ways();
  }
  set_timer(0);
}

// What was recorded since they were last collected. It holds until the next.
INDEX64_EXPORT void index64_probe_collect(Observed* seen) {
  static std::vector<Interval> kept_intervals;
  static std::vector<Event> kept_events;
  kept_intervals = std::exchange(intervals, {});
  kept_events = std::exchange(events, {});
  *seen = std::exchange(observed, {});
  seen->rows = kept_intervals.data();
  seen->row_count = kept_intervals.size();
  seen->events = kept_events.data();
  seen->event_count = kept_events.size();
}

}  // namespace index64::host::probe
