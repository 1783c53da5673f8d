// Samples a loop of launches: its first iterations, its middle one and its last.
//
// Nothing says how long a loop is until it has ended. So one run counts, and the next one samples.
#include <map>
#include <tuple>

#include "internal.h"

namespace index64::host::probe {
namespace {

constexpr uint64_t kWhileCounting = 4, kAtEachEnd = 2;
// Past this, a kernel whose grid changes in every iteration is counted as one loop.
constexpr uint64_t kMostGrids = 32;

using Loop = std::tuple<const void*, unsigned, unsigned, unsigned>;
std::map<Loop, uint64_t> iterations, lengths;
std::map<const void*, uint64_t> grids;

}  // namespace

void forget_launch_counts() {
  lengths = options.launches_are_counted ? iterations : decltype(iterations)();
  iterations.clear();
  grids.clear();
}

bool is_sampled_launch(const LaunchConfig& config, const void* kernel) {
  Loop loop{kernel, config.grid.x, config.grid.y, config.grid.z};
  if (!iterations.count(loop) && ++grids[kernel] > kMostGrids) loop = {kernel, 0, 0, 0};
  const uint64_t iteration = iterations[loop]++;
  bool runs = iteration < kWhileCounting;
  if (const auto length = lengths.find(loop); length != lengths.end()) {
    const uint64_t all = length->second;
    runs = all <= options.most_launches || iteration < kAtEachEnd || iteration == all / 2 ||
           iteration + kAtEachEnd >= all;
  }
  observed.skipped_launches += !runs;
  return runs;
}

}  // namespace index64::host::probe
