// Writes i % 251 to each element, in one of several orders, rightly or not.
#include <cuda_runtime.h>

#include <cstdint>

enum Way { kRising, kFalling, kSpoilsTheStart, kLeavesOne, kOneWrong, kStopsHalfway };
constexpr int64_t kTile = 4096;

__global__ void fill_kernel(uint8_t* out, int64_t n, int way) {
  const int64_t tile = way == kFalling ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
  if (way == kStopsHalfway && tile > gridDim.x / 2) return;
  for (int64_t i = tile * kTile; i < min((tile + 1) * kTile, n); ++i) {
    if (i != n / 3 || way != kLeavesOne) out[i] = i % 251 + (i == n / 3 && way == kOneWrong);
  }
  if (way == kSpoilsTheStart && tile == gridDim.x - 1) out[7] = 0;
}

void fill(uint8_t* out, int64_t n, int way) {
  fill_kernel<<<(n + kTile - 1) / kTile, 1>>>(out, n, way);
}
