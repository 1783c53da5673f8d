// Checks a launch against CUDA's limits and spreads its blocks over the cores.
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <set>
#include <thread>

#include "shadow.h"

namespace index64::host {
namespace {

constexpr int kErrorInvalidConfiguration = 9;
constexpr Line kNoLine{"", 0, 0};

thread_local std::vector<LaunchRecord> launches;

std::atomic<bool> meets_unbuilt;
std::mutex unbuilt_mutex;
std::set<uint64_t> unbuilt;

// While a project's tests are recorded, the blocks that a call has not begun by then are left out.
using Clock = std::chrono::steady_clock;
Clock::time_point deadline = Clock::time_point::max();
std::atomic<bool> was_late, is_stopped;

// Each launch is run in so many parts. If `goes_on` says no between two, no more blocks are run.
uint64_t parts = 1;
bool (*goes_on)();

bool is_late() {
  if (deadline != Clock::time_point::max() && Clock::now() > deadline) was_late = true;
  return was_late || is_stopped;
}

const char* broken_limit(const LaunchConfig& config) {
  const Triple grid = config.grid, block = config.block;
  if (!grid.x || !grid.y || !grid.z) return "a grid needs at least one block on each axis";
  if (!block.x || !block.y || !block.z) return "a block needs at least one thread on each axis";
  if (grid.x > INDEX64_GPU_GRID_X || grid.y > INDEX64_GPU_GRID_Y || grid.z > INDEX64_GPU_GRID_Z)
    return "the grid is too large";
  if (block.x > INDEX64_GPU_BLOCK_X || block.y > INDEX64_GPU_BLOCK_Y ||
      block.z > INDEX64_GPU_BLOCK_Z ||
      block.x * block.y * block.z > INDEX64_GPU_MAX_THREADS_PER_BLOCK)
    return "the block is too large";
  if (config.shared_bytes > INDEX64_GPU_SHARED_MEMORY_PER_BLOCK_OPTIN)
    return "it asks for more shared memory than a block can have";
  return nullptr;
}

void judge_launch(const LaunchConfig& config) {
  const probe::Site site{config.file, config.line, 0, config.line ? probe::kUsers : 0u, 0};
  for (const Triple* shape : {&config.grid, &config.block}) {
    for (const unsigned* size : {&shape->x, &shape->y, &shape->z}) {
      const probe::Shadow shadow = probe::shadow_at(size, sizeof *size);
      if (shadow && probe::as_signed(*size, 32) + probe::error_of(shadow) != *size)
        probe::reach(shadow, probe::kLaunch, &site);
    }
  }
  const probe::Shadow shared = probe::shadow_at(&config.shared_bytes, sizeof config.shared_bytes);
  if (probe::error_of(shared)) probe::reach(shared, probe::kLaunch, &site);
}

unsigned usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void run_blocks(const Grid& grid, uint64_t start, uint64_t stop) {
  const uint64_t cores = std::min<uint64_t>(usable_cores(), stop - start);
  const uint64_t batch = std::clamp<uint64_t>((stop - start) / (cores * 64), 1, 1024);
  std::atomic<uint64_t> next{start};
  const auto work = [&] {
    enter_grid(grid);
    // A block whose threads cooperate may wait for the one before it, as in a look-back. Handed out
    // in batches, such blocks would keep all cores but one spinning.
    uint64_t count = 1;
    for (uint64_t first; (first = next.fetch_add(count)) < stop && !meets_unbuilt && !is_late();) {
      for (uint64_t block = first; block < std::min(first + count, stop) && !is_late(); ++block)
        run_block(grid, block);
      count = current.cooperating ? 1 : batch;
    }
  };
  std::vector<std::thread> others;
  for (uint64_t core = 1; core < cores; ++core) others.emplace_back(work);
  work();
  for (std::thread& other : others) other.join();
}

void run_all_blocks(const Grid& grid) {
  const Triple size = grid.config.grid;
  const uint64_t blocks = uint64_t{size.x} * size.y * size.z, part = (blocks - 1) / parts + 1;
  is_stopped = false;
  for (uint64_t start = 0; start < blocks && !is_late(); start += part) {
    run_blocks(grid, start, std::min(start + part, blocks));
    if (goes_on && !goes_on()) was_late = true;
  }
}

}  // namespace

void stop_launch() { is_stopped = true; }

void run_grid(const LaunchConfig& config, void (*run_threads)(const void*), const void* body) {
  if (probe::active) judge_launch(config);
  const void* const kernel = config.kernel ? config.kernel : reinterpret_cast<void*>(run_threads);
  if (probe::active && !broken_limit(config) && !probe::is_sampled_launch(config, kernel)) return;
  launches.push_back({config, broken_limit(config)});
  if (launches.back().broken_limit) {
    last_error() = kErrorInvalidConfiguration;
    return;
  }
  Grid grid{config, run_threads, body, {}};
  for (unsigned z = 0; z < config.block.z; ++z)
    for (unsigned y = 0; y < config.block.y; ++y)
      for (unsigned x = 0; x < config.block.x; ++x) grid.thread_ids.push_back({x, y, z});
  if (probe::active) {
    probe::launching = probe::calling_site();
    probe::sample(grid);
  } else if (!meets_unbuilt) {
    run_all_blocks(grid);
  }
}

void probe::halt(EventKind kind, const char* message, const char* file, int line) {
  if (probe::in_block()) {
    probe::Event& event = probe::add_event(kind);
    snprintf(event.text, sizeof event.text, "%s", message);
    snprintf(event.file, sizeof event.file, "%s", file);
    event.line = line;
    probe::abandon_block();
  }
  // engine/isolation.py reads this line from the dead worker's output.
  fprintf(stderr, "\nindex64 trap %d: %s:%d: %s\n", kind, file, line, message);
  abort();
}

void trap(const char* message, const char* file, int line) {
  probe::halt(probe::kTrap, message, file, line);
}

void unsupported(const char* message) {
  probe::halt(probe::kUnsupported, message, index64_caller->file, index64_caller->line);
}

void needs_gpu(const char* what) {
  char message[256];
  snprintf(message, sizeof message, "needs a GPU: %.200s. Run it with --device cuda", what);
  unsupported(message);
}

const Line* index64_caller = &kNoLine;
void forget_caller() { index64_caller = &kNoLine; }

const probe::Site* probe::calling_site() {
  return index64_caller->line ? reinterpret_cast<const Site*>(index64_caller) : nullptr;
}

void note_unbuilt(uint64_t kernel) {
  const std::lock_guard lock(unbuilt_mutex);
  unbuilt.insert(kernel);
  meets_unbuilt = true;
}

// One that has been met since it was last taken, or 0.
INDEX64_EXPORT uint64_t index64_take_unbuilt() {
  meets_unbuilt = false;
  return unbuilt.empty() ? 0 : unbuilt.extract(unbuilt.begin()).value();
}

INDEX64_EXPORT void index64_pause_launches(uint64_t count, bool (*between)()) {
  parts = count;
  goes_on = between;
  was_late = false;
}

INDEX64_EXPORT void index64_set_deadline(double seconds) {
  const std::chrono::duration<double> allowed(seconds);
  deadline = Clock::now() + std::chrono::duration_cast<Clock::duration>(allowed);
}

INDEX64_EXPORT bool index64_was_late() { return was_late; }

INDEX64_EXPORT void index64_clear_deadline() {
  deadline = Clock::time_point::max();
  was_late = false;
}

int& last_error() {
  static thread_local int error = 0;
  return error;
}

int& cleared_error() {
  static thread_local int error = 0;
  return error;
}

size_t launch_count() { return launches.size(); }
const LaunchRecord& launch_record(size_t position) { return launches[position]; }
void forget_launches() { launches.clear(); }

}  // namespace index64::host
