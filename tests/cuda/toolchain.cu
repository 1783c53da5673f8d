// Code that only a real compiler and the real headers can make sense of.
#include <mma.h>

#include <cstdint>

__global__ void negate_k(const float* x, float* y, int64_t n) {
  const int64_t i = blockIdx.x * blockDim.x + threadIdx.x;  // narrow in negate
  if (i < n) y[i] = -x[i];
}

struct negate_op {
  using Count = int64_t;
  int threads = 256;
  void run(const float* x, float* y, Count n);
};
#define IMPLEMENT(name) void name##_op::run
IMPLEMENT(negate)(const float* x, float* y, Count n) {
  negate_k<<<(n + threads - 1) / threads, threads>>>(x, y, n);
}

using Real = float;
void digits(Real* out, double declared_only);
void digits(int* out, int first = 1, int second = 2 * (1 + 1), int third = 3);
void digits(int* out, int first, int second, int third) {
  *out = 100 * first + 10 * second + third;
}

// The struct is returned whole, by a function that is not inlined.
template <typename Index>
struct Places {
  char tag;
  Index of[3];
};
template <typename Index>
__device__ __noinline__ Places<Index> places_of(Index row) {
  return {0, {0, 0, row * 4096}};  // narrow in rows
}
template <typename Index>
__global__ void rows(float* y) {
  // A shuffle moves 64 bits as two words.
  const long long start = __shfl_sync(~0u, 0ll + places_of<Index>(blockIdx.x).of[2], 0);
  for (int column = threadIdx.x; column < 4096; column += 32) y[start + column] = 1;
}

// c (16 x 16, by columns) += a (by rows) * b (by columns).
__global__ void multiply(float* c, const half* a, const half* b) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, half, row_major> left;
  fragment<matrix_b, 16, 16, 16, half, col_major> right;
  fragment<accumulator, 16, 16, 16, float> sums;
  load_matrix_sync(left, a, 16);
  load_matrix_sync(right, b, 16);
  load_matrix_sync(sums, c, 16, mem_col_major);
  mma_sync(sums, left, right, sums);
  store_matrix_sync(c, sums, 16, mem_col_major);
}

__constant__ int steps[2];
__managed__ int total = 5;
__global__ void add_steps() {
  if (threadIdx.x % 2) asm volatile("exit;");
  __syncthreads();
  atomicAdd(&total, steps[1]);
  if (threadIdx.x == 0) printf("%d%% of %lld is %.1f %s\n", 50, 3ll, 1.5, "here");
}
int with_variables() {
  const int given[] = {1, 10};
  cudaMemcpyToSymbol(steps, given, sizeof given);
  add_steps<<<1, 8>>>();
  cudaDeviceSynchronize();
  fflush(stdout);
  return total;
}

// A framework's own array, whose numbers are private.
class Pair {
 public:
  int64_t& operator[](int at) { return numbers_[at]; }
  constexpr int size() const { return 2; }

 private:
  int64_t numbers_[2];
};
int64_t difference(Pair pair) { return pair[0] - pair[1]; }
