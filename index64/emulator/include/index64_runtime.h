// What the stand-in CUDA headers need from the host runtime: launches, waits and memory.
#pragma once

#include <cstddef>
#include <cstdint>

struct uint3 {
  unsigned x, y, z;
};

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned vx = 1, unsigned vy = 1, unsigned vz = 1) : x(vx), y(vy), z(vz) {}
  constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};

#pragma GCC visibility push(default)
namespace index64::host {

// The CUDA thread that this CPU thread is running.
struct ThreadState {
  uint3 thread;
  uint3 block;
  uint3 block_dim;
  uint3 grid_dim;
  unsigned rank;  // of the thread within its block
  unsigned started;
  unsigned thread_count;
  bool cooperating;  // some thread of this block has waited for another
  const uint3* thread_ids;
  void* dynamic_shared;
  unsigned stop;  // the rank before which to stop, since a probe may run one thread alone
};
extern __thread ThreadState current;

struct LaunchConfig {
  dim3 grid;
  dim3 block;
  size_t shared_bytes;
  const char* file;
  int line;
  // Tells kernels apart, where they all share one function that runs their threads.
  const void* kernel = nullptr;
};

// Runs a grid to its end. Past CUDA's limits it runs nothing and sets the last error.
void run_grid(const LaunchConfig& config, void (*run_threads)(const void*), const void* body);
void thread_finished();

// Starts the block's threads in turn. When one waits, another fiber carries on from here.
template <typename Body>
void run_threads(const void* erased) {
  const Body& body = *static_cast<const Body*>(erased);
  ThreadState& state = current;
  while (state.started < state.stop) {
    state.rank = state.started++;
    state.thread = state.thread_ids[state.rank];
    body();
    if (state.cooperating) thread_finished();
  }
}

// `body()` calls the kernel with its arguments.
template <typename Body>
void launch(const LaunchConfig& config, const Body& body) {
  run_grid(config, &run_threads<Body>, &body);
}

struct BlockVote {
  unsigned yes;
  unsigned voters;
};
// Waits for every thread of the block that has not ended.
BlockVote sync_block(bool vote = false);

struct WarpValues {
  uint64_t lane[32];
  unsigned present;  // the lanes that took part
};
// Waits for the lanes in `mask` that have not ended. The result holds until this lane next waits.
const WarpValues& exchange_in_warp(unsigned mask, uint64_t value);

// Ends the kernel as a failed device-side assertion does.
[[noreturn]] void trap(const char* message, const char* file, int line);
// These end it too, but are no fault of its own.
[[noreturn]] void unsupported(const char* message, const char* file, int line);
[[noreturn]] void needs_gpu(const char* what, const char* file, int line);

// Guarded memory, backed on first touch during a probe. Null when there is none.
void* device_malloc(size_t bytes);
void device_free(void* address);
void device_memset(void* address, int byte, size_t bytes);
void device_memcpy(void* to, const void* from, size_t bytes);
// Shows a probe a count of bytes, before anything is made of it.
void note_byte_count(size_t bytes);
// Shows a probe a number that picks a random generator's place in its stream.
void note_counter(uint64_t counter);
// Says that code which a probe cannot watch is about to read or write this memory.
void device_touch(const void* address, size_t bytes, bool write);

// In a probe, marks memory as holding what a library made of `from`, and returns true.
bool device_forget(void* address, size_t bytes, const void* from);
// Says that the next launch is a library's, so that a probe names the line that called it.
void note_library_call();
// A kernel whose body was left out has been reached. The call is made again once it is built.
void note_unbuilt(uint64_t kernel);

// CUDA's last error, as its number.
int& last_error();
// The last one that cudaGetLastError has taken away.
int& cleared_error();

struct LaunchRecord {
  LaunchConfig config;
  const char* broken_limit;  // null for a valid launch
};
// The launches since the last `forget_launches`.
size_t launch_count();
const LaunchRecord& launch_record(size_t position);
void forget_launches();

}  // namespace index64::host
#pragma GCC visibility pop
