// Gives tests the kernels' size arithmetic, which needs no memory.
#include "tuned/packs.cuh"

bool is_safe(int64_t first, int64_t second, int64_t items) {
  return index64::int32_is_safe({first, second}, items);
}

unsigned cap(int64_t blocks, int threads, int multiprocessors, bool rocm) {
  return index64::cap_grid_dim_x(blocks, threads, multiprocessors, rocm);
}

bool is_valid(int64_t gx, int64_t gy, int64_t gz, int64_t bx, int64_t by, int64_t bz) {
  return index64::is_valid_launch({gx, gy, gz}, {bx, by, bz});
}

int64_t round_up(int64_t count, int size) { return index64::divide_up(count, size); }

int64_t product(int64_t a, int64_t b) { return index64::element_count({a, b}); }

template <typename Index>
__global__ void divide(index64::Divider<Index> divider, Index dividend, Index* result) {
  *result = divider.divide(dividend).quotient;
}

template <typename Index>
Index quotient(Index dividend, Index divisor) {
  Index result;
  divide<<<1, 1>>>(index64::Divider<Index>(divisor), dividend, &result);
  return result;
}
