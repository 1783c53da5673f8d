// What lowered code needs from the host runtime: launches, waits and memory.
#pragma once

#include <cstddef>
#include <cstdint>

#pragma GCC visibility push(default)
namespace index64::host {

struct Triple {
  unsigned x, y, z;
};

// The CUDA thread that this CPU thread is running.
struct ThreadState {
  Triple thread;
  Triple block;
  Triple block_dim;
  Triple grid_dim;
  unsigned rank;  // of the thread within its block
  unsigned started;
  unsigned thread_count;
  bool cooperating;  // some thread of this block has waited for another
  const Triple* thread_ids;
  unsigned stop;  // the rank before which to stop, since a probe may run one thread alone
};
extern __thread ThreadState current;

struct LaunchConfig {
  Triple grid;
  Triple block;
  size_t shared_bytes;
  const char* file;
  int line;
  // Tells kernels apart, where they all share one function that runs their threads.
  const void* kernel = nullptr;
  // The kernel's code is a library's, such as CUB's.
  bool is_librarys = false;
};

// Runs a grid to its end. Past CUDA's limits it runs nothing and sets the last error.
void run_grid(const LaunchConfig& config, void (*run_threads)(const void*), const void* body);
void thread_finished();
// Ends the running thread from anywhere within its kernel.
[[noreturn]] void exit_thread();

// Starts the block's next thread, if it has one. When one waits, another fiber carries on from
// here.
[[gnu::always_inline]] inline bool start_thread() {
  ThreadState& state = current;
  if (state.started >= state.stop) return false;
  state.rank = state.started++;
  state.thread = state.thread_ids[state.rank];
  return true;
}

[[gnu::always_inline]] inline void end_thread() {
  if (current.cooperating) thread_finished();
}

template <typename Body>
void run_threads(const void* body) {
  for (; start_thread(); end_thread()) (*static_cast<const Body*>(body))();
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

// Each of these waits for the lanes in `mask` that have not ended.
// Returns the value of lane `source`, or the caller's own where that lane is absent.
uint32_t shuffle(unsigned mask, uint32_t value, unsigned source);
// Returns the lanes that offer `wanted`.
unsigned lanes_offering(unsigned mask, uint64_t offered, uint64_t wanted);
// Puts the lanes' values in lane order, and returns how many there are.
unsigned gather_lanes(unsigned mask, uint32_t value, uint32_t* values);
// Returns the lanes that reach the same call, once every other has ended or is waiting elsewhere.
unsigned active_lanes();

// The types that tensor cores take, by their names in PTX.
enum class Element { f16, bf16, tf32, f32, f64, e4m3, e5m2, s4, u4, s8, u8, s32 };

// One lane's part in d = a * b + c, where a is m by k and b is k by n.
struct MatrixProduct {
  int m, n, k;
  // Whether each lane holds a run of each matrix, row after row. Else it holds what `mma` gives it.
  bool is_in_runs;
  Element d_type, a_type, b_type, c_type;
  void* d;
  const void *a, *b, *c;
};
void multiply_matrices(const MatrixProduct& own);

// Moves 8 by 8 matrices of 16-bit numbers between the lanes' words and the rows that they name.
void move_matrices(int count, bool is_transposed, bool stores, void* row, uint32_t* words);

// A place in the user's files. The rest of its layout is that of probe::Site.
struct Line {
  const char* file;
  int32_t line, column;
};
// The user's line that has last made a call, which lowered code keeps. Never null.
extern "C" const Line* index64_caller;
void forget_caller();

// Ends the kernel as a failed device-side assertion does.
[[noreturn]] void trap(const char* message, const char* file, int line);
// These end it too, or the launcher, but are no fault of theirs. They name the caller's line.
[[noreturn]] void unsupported(const char* message);
[[noreturn]] void needs_gpu(const char* what);
// A kernel's printf, whose arguments lie side by side.
int print(const char* format, const char* arguments);

// Guarded memory, backed on first touch during a probe. Null when there is none.
void* device_malloc(size_t bytes);
void device_free(void* address);
void device_memset(void* address, int byte, size_t bytes);
void device_memcpy(void* to, const void* from, size_t bytes);
// Shows a probe a count of bytes, before anything is made of it.
void note_byte_count(size_t bytes);
// Says that code which a probe cannot watch is about to read or write this memory.
void device_touch(const void* address, size_t bytes, bool write);

// Ends the call under way from anywhere in its launcher. The binding sets it for each call.
using LeaveCall = void (*)(const char* why);
LeaveCall& leave_call();

// Shows a probe a pointer that a library's kernel was given.
extern "C" void index64_note_library_argument(const void* pointer);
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
