// Runs one block on one CPU thread. Threads run as a plain loop until one of them waits.
#include <setjmp.h>
#include <sys/mman.h>

#include <cstdlib>
#include <memory>

#include "fiber.h"
#include "shadow.h"

namespace index64::host {

__thread ThreadState current;

namespace {

constexpr unsigned kMaxThreads = 1024;
// Not a power of two, or the tops of all stacks would share one cache set.
constexpr size_t kStackBytes = 1024 * 1024 + 576;

struct Warp {
  unsigned live;
  unsigned waiting;
  unsigned mask[32];
  uint64_t offered[32];
  probe::Shadow shadows[32];
  // A result stays until all its readers wait again, so several can be in use at once.
  unsigned result_of[32];
  unsigned readers[33];
  WarpValues results[33];
};

class Block {
 public:
  ~Block() {
    if (stacks_) munmap(stacks_, kMaxThreads * kStackBytes);
  }

  void run(const Grid& grid, int only_thread);
  BlockVote sync(bool vote);
  const WarpValues& exchange(unsigned mask, uint64_t value, probe::Shadow shadow);
  void finish_thread();
  [[noreturn]] void exit_thread();

  ThreadState& state = current;

 private:
  void run_threads();
  void begin_cooperating();
  void wait();
  Fiber* next_fiber();
  jmp_buf& restart() { return restarts_[running_ == &home_ ? kMaxThreads : running_ - fibers_]; }
  void wake(unsigned rank) { ready_[ready_end_++ % kMaxThreads] = rank; }
  void release_barrier();
  void release_lanes(unsigned warp_index, unsigned lanes);
  void release_complete_groups(unsigned warp_index);
  static void fiber_main();

  const Grid* grid_ = nullptr;
  bool alone_ = false;
  char* stacks_ = nullptr;
  Fiber home_;
  Fiber fibers_[kMaxThreads];
  unsigned fibers_made_ = 0;
  Fiber* idle_[kMaxThreads];
  unsigned idle_count_ = 0;
  Fiber* running_ = nullptr;
  // For each fiber, and then for the home one: where its next thread starts if one exits.
  jmp_buf restarts_[kMaxThreads + 1];
  Fiber* fiber_of_[kMaxThreads];
  unsigned ready_[kMaxThreads];
  unsigned ready_begin_ = 0, ready_end_ = 0;
  unsigned live_ = 0;
  unsigned at_barrier_[kMaxThreads];
  BlockVote votes_{}, last_votes_{};
  Warp warps_[kMaxThreads / 32];
};

thread_local std::unique_ptr<Block> owned_block;
__thread Block* this_block;

void Block::run(const Grid& grid, int only_thread) {
  grid_ = &grid;
  alone_ = only_thread >= 0;
  state.started = alone_ ? only_thread : 0;
  state.stop = alone_ ? only_thread + 1 : state.thread_count;
  state.cooperating = false;
  running_ = &home_;
  run_threads();
  if (state.cooperating && live_ > 0) home_.switch_to(*next_fiber());
}

void Block::run_threads() {
  _setjmp(restart());
  grid_->run_threads(grid_->body);
}

void Block::exit_thread() {
  end_thread();
  _longjmp(restart(), 1);
}

void Block::begin_cooperating() {
  if (alone_) {
    probe::add_event(probe::kNeedsBlock);
    probe::abandon_block();
  }
  state.cooperating = true;
  fibers_made_ = idle_count_ = ready_begin_ = ready_end_ = 0;
  votes_ = {};
  live_ = state.thread_count - state.rank;  // the threads before this one have ended
  for (unsigned first = 0; first < state.thread_count; first += 32) {
    Warp& warp = warps_[first / 32];
    warp.live = warp.waiting = 0;
    for (unsigned lane = 0; lane < 32; ++lane) {
      const unsigned rank = first + lane;
      if (rank >= state.rank && rank < state.thread_count) warp.live |= 1u << lane;
      warp.result_of[lane] = warp.readers[lane] = 0;
    }
    warp.readers[32] = 0;
  }
}

void Block::fiber_main() {
  Block& block = *this_block;
  for (;;) {
    block.run_threads();
    Fiber* self = block.running_;
    Fiber* next = block.live_ > 0 ? block.next_fiber() : &block.home_;
    block.idle_[block.idle_count_++] = self;
    self->switch_to(*next);
  }
}

Fiber* Block::next_fiber() {
  if (ready_begin_ == ready_end_ && state.started < state.thread_count) {
    if (idle_count_ > 0) return running_ = idle_[--idle_count_];
    if (!stacks_) {
      // Shared, so that it does not count towards a cap on what the launcher allocates.
      void* memory = mmap(nullptr, kMaxThreads * kStackBytes, PROT_READ | PROT_WRITE,
                          MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
      if (memory == MAP_FAILED) trap("out of memory for thread stacks", __FILE__, __LINE__);
      stacks_ = static_cast<char*>(memory);
      madvise(stacks_, kMaxThreads * kStackBytes, MADV_NOHUGEPAGE);
    }
    running_ = &fibers_[fibers_made_];
    running_->prepare(stacks_ + fibers_made_++ * kStackBytes, kStackBytes, &fiber_main);
    return running_;
  }
  // Nothing can run: lanes wait for others that took another branch. Let them go on alone.
  for (unsigned index = 0; ready_begin_ == ready_end_; ++index) {
    const Warp& warp = warps_[index];
    if (warp.waiting) release_lanes(index, warp.waiting);
  }
  state.rank = ready_[ready_begin_++ % kMaxThreads];
  state.thread = state.thread_ids[state.rank];
  return running_ = fiber_of_[state.rank];
}

void Block::wait() {
  Fiber* self = fiber_of_[state.rank] = running_;
  Fiber* next = next_fiber();
  if (next != self) self->switch_to(*next);
}

void Block::release_barrier() {
  for (unsigned i = 0; i < votes_.voters; ++i) wake(at_barrier_[i]);
  last_votes_ = votes_;
  votes_ = {};
}

BlockVote Block::sync(bool vote) {
  if (!state.cooperating) begin_cooperating();
  at_barrier_[votes_.voters++] = state.rank;
  votes_.yes += vote;
  if (votes_.voters == live_) release_barrier();
  wait();
  return last_votes_;
}

void Block::release_lanes(unsigned warp_index, unsigned lanes) {
  Warp& warp = warps_[warp_index];
  unsigned slot = 0;
  while (warp.readers[slot] & warp.live) ++slot;
  warp.readers[slot] = warp.results[slot].present = lanes;
  warp.waiting &= ~lanes;
  for (unsigned rest = lanes; rest; rest &= rest - 1) {
    const unsigned lane = __builtin_ctz(rest);
    warp.results[slot].lane[lane] = warp.offered[lane];
    warp.results[slot].shadows[lane] = warp.shadows[lane];
    warp.result_of[lane] = slot;
    wake(warp_index * 32 + lane);
  }
}

void Block::release_complete_groups(unsigned warp_index) {
  Warp& warp = warps_[warp_index];
  for (unsigned rest = warp.waiting; rest;) {
    const unsigned mask = warp.mask[__builtin_ctz(rest)];
    unsigned group = 0;
    for (unsigned lane = 0; lane < 32; ++lane) group |= unsigned{warp.mask[lane] == mask} << lane;
    group &= rest;
    if (group == (mask & warp.live)) release_lanes(warp_index, group);
    rest &= ~group;
  }
}

const WarpValues& Block::exchange(unsigned mask, uint64_t value, probe::Shadow shadow) {
  if (!state.cooperating) begin_cooperating();
  const unsigned lane = state.rank % 32, bit = 1u << lane;
  Warp& warp = warps_[state.rank / 32];
  warp.readers[warp.result_of[lane]] &= ~bit;
  warp.mask[lane] = mask | bit;
  warp.offered[lane] = value;
  warp.shadows[lane] = shadow;
  warp.waiting |= bit;
  if (!(mask & warp.live & ~warp.waiting)) release_complete_groups(state.rank / 32);
  wait();
  return warp.results[warp.result_of[lane]];
}

void Block::finish_thread() {
  Warp& warp = warps_[state.rank / 32];
  warp.live &= ~(1u << state.rank % 32);
  --live_;
  if (warp.waiting) release_complete_groups(state.rank / 32);
  if (live_ > 0 && votes_.voters == live_) release_barrier();
}

}  // namespace

void enter_grid(const Grid& grid) {
  if (!owned_block) owned_block.reset(new Block);
  this_block = owned_block.get();
  current.block_dim = grid.config.block;
  current.grid_dim = grid.config.grid;
  current.thread_count = static_cast<unsigned>(grid.thread_ids.size());
  current.thread_ids = grid.thread_ids.data();
}

void run_block(const Grid& grid, uint64_t block, int only_thread) {
  const Triple size = grid.config.grid;
  const uint64_t line = block / size.x;
  current.block = {static_cast<unsigned>(block % size.x), static_cast<unsigned>(line % size.y),
                   static_cast<unsigned>(line / size.y)};
  this_block->run(grid, only_thread);
}

BlockVote sync_block(bool vote) { return this_block->sync(vote); }

const WarpValues& exchange_in_warp(unsigned mask, uint64_t value, uint64_t shadow) {
  return this_block->exchange(mask, value, shadow);
}

void exit_thread() { this_block->exit_thread(); }

void thread_finished() { this_block->finish_thread(); }

}  // namespace index64::host
