// Faults that leave little or nothing to see, each with its twin, and correct kernels that could
// be taken for faulty. A comment "here" marks the line that must be named.
#include <cooperative_groups.h>

#include <cmath>

#include "table.cuh"

// A batch's start wraps, at a size at which the last batch happens to land on the tensor's end.
template <typename Stride>
__global__ void batches_kernel(Call c, Stride stride) {
  const auto start = blockIdx.y * stride;  // here
  for (int64_t i = thread_number(); i < c.cols; i += gridDim.x * kTile)
    c.out[start + i] = c.x[start + i];
}

template <typename Stride>
void batches(Call c) {
  batches_kernel<Stride><<<dim3(blocks_for(c.cols, kTile, 64), c.n), kTile>>>(c, c.cols);
}

// Sums land in another row of a table that a memset has already covered.
template <typename Id>
__global__ void scatter_kernel(Call c) {
  const Id row = c.ids[blockIdx.x];
  const auto start = row * Id{256};  // here
  atomicAdd(reinterpret_cast<unsigned*>(c.out + start), 1u);
}

template <typename Id>
void scatter(Call c) {
  cudaMemset(c.out, 0, c.n * 256);
  scatter_kernel<Id><<<9, 1>>>(c);
}

__global__ void mark_one(Call c) { c.out[0] = c.x[c.n - 1]; }

template <typename Bytes>
void cleared(Call c) {
  const Bytes bytes = c.n;  // here
  cudaMemset(c.out, 0, bytes);
  mark_one<<<1, 1>>>(c);
}

template <typename Step>
__global__ void stepping_kernel(Call c) {
  const Step step = Step{gridDim.x} * blockDim.x;  // here
  for (int64_t i = thread_number(); i < c.n; i += step) c.out[i] = c.x[i];
}

// The step is 0 where the grid has exactly 2^32 threads.
template <typename Step>
void zero_step(Call c) {
  stepping_kernel<Step><<<blocks_for(c.n), kTile>>>(c);
}

template <typename Offset>
__global__ void peak_kernel(Call c) {
  __shared__ int peak;
  if (threadIdx.x == 0) peak = 0;
  __syncthreads();
  for (int64_t i = threadIdx.x; i < c.n / 3; i += blockDim.x)
    atomicMax(&peak, c.x[Offset(i) * 3]);  // here
  __syncthreads();
  if (threadIdx.x == 0) c.out[0] = peak;
}

template <typename Offset>
void one_block(Call c) {
  peak_kernel<Offset><<<1, 128>>>(c);
}

__global__ void copy_to(const Byte* from, Byte* to, int64_t n) {
  if (thread_number() < n) to[thread_number()] = from[thread_number()];
}

template <typename Offset>
__global__ void copy_back(const Byte* from, Byte* to, int64_t n) {
  const Offset i = thread_number();  // here
  if (thread_number() < n) to[thread_number()] = from[i];
}

// The first launch reads all of x and the second writes all of out, so nothing is left out.
template <typename Offset>
void chained(Call c) {
  Byte* spare;
  cudaMalloc(&spare, c.n);
  copy_to<<<blocks_for(c.n), kTile>>>(c.x, spare, c.n);
  copy_back<Offset><<<blocks_for(c.n), kTile>>>(spare, c.out, c.n);
  cudaFree(spare);
}

template <typename Offset>
__global__ void copy_tiles(Call c) {
  const int64_t start = int64_t{blockIdx.x} * kTile;
  const Offset from = start;  // here
  memcpy(c.out + start, c.x + from, least(kTile, c.n - start));
}

template <typename Offset>
void hidden_read(Call c) {
  copy_tiles<int64_t><<<blocks_for(c.n), 1>>>(c);
  copy_tiles<Offset><<<blocks_for(c.n), 1>>>(c);
}

template <typename Offset>
__global__ void shifted_kernel(Call c) {
  const auto start = Offset{blockIdx.x} << 10;  // here
  const int64_t i = int64_t(start) + threadIdx.x;
  if (i < c.n) c.out[i] = c.x[i];
}

template <typename Offset>
__global__ void shifted_by_argument_kernel(Call c, int bits) {
  const auto start = Offset{blockIdx.x} << bits;  // here
  const int64_t i = int64_t(start) + threadIdx.x;
  if (i < c.n) c.out[i] = c.x[i];
}

template <typename Offset>
void shifted_by_argument(Call c) {
  shifted_by_argument_kernel<Offset><<<blocks_for(c.n), kTile>>>(c, 10);
}

template <typename Offset>
void shifted(Call c) {
  shifted_kernel<Offset><<<blocks_for(c.n), kTile>>>(c);
}

// A tile is longer than the margin by which the usual sizes pass a boundary.
template <typename Offset>
__global__ void long_tiles_kernel(Call c) {
  const int64_t start = Offset{blockIdx.x} * 30000;  // here
  for (int64_t i = start + threadIdx.x; i < least(start + 30000, c.n); i += blockDim.x)
    c.out[i] = c.x[i];
}

template <typename Offset>
void long_tiles(Call c) {
  long_tiles_kernel<Offset><<<blocks_for(c.n, 30000), 256>>>(c);
}

// The bound is worked out anew in each round, with a branch.
__global__ void few_chunks_kernel(Call c, int64_t chunk) {
  for (int64_t i = blockIdx.x * chunk; i < least((blockIdx.x + 1) * chunk, c.n); ++i)
    c.out[i] = c.x[i];
}

void few_chunks(Call c) { few_chunks_kernel<<<4, 1>>>(c, c.n / 4 + 1); }

template <typename Real>
__global__ void rounded_kernel(Call c) {
  const Real place = thread_number();  // here
  if (thread_number() < c.n) c.out[thread_number()] = c.x[least(place, c.n - 1)];
}

template <typename Real>
void rounded(Call c) {
  rounded_kernel<Real><<<blocks_for(c.n), kTile>>>(c);
}

// The pair (row, column) of a triangle, from its number. No law holds along it.
template <typename Real>
__global__ void pairs_kernel(Call c) {
  const int64_t k = thread_number();
  if (k >= c.n * (c.n - 1) / 2) return;
  const int64_t row = (1 + std::sqrt(Real(1 + 8 * k))) / 2;  // here
  c.out[k] = c.x[row] ^ c.x[k - row * (row - 1) / 2];
}

template <typename Real>
void pairs(Call c) {
  pairs_kernel<Real><<<blocks_for(c.n * (c.n - 1) / 2), kTile>>>(c);
}

template <typename Count>
__global__ void count_kernel(Call c, Count* count) {
  Count mine = 0;
  for (int64_t i = blockIdx.x * int64_t{4096}; i < least((blockIdx.x + int64_t{1}) * 4096, c.n);
       ++i)
    mine += c.x[i] % 2;
  atomicAdd(count, mine);  // here
}

template <typename Count>
__global__ void widen_count(Call c, const Count* count) {
  *reinterpret_cast<int64_t*>(c.out) = *count;
}

template <typename Count>
void counted(Call c) {
  Count* count;
  cudaMalloc(&count, sizeof *count);
  cudaMemset(count, 0, sizeof *count);
  count_kernel<<<blocks_for(c.n, 4096), 1>>>(c, count);
  widen_count<<<1, 1>>>(c, count);
  cudaFree(count);
}

template <typename Count>
__global__ void share_kernel(Call c, Count count) {
  if (thread_number() < c.n) c.out[thread_number()] = c.x[thread_number()] * 1e3f / count > 1;
}

// A size is narrowed, and then only divides.
template <typename Count>
void averaged(Call c) {
  share_kernel<Count><<<blocks_for(c.n), kTile>>>(c, c.n);  // here
}

template <typename Index>
__global__ void last_row_kernel(Call c) {
  const Index row = c.n / 256 - (c.x[c.n - 1] == 255);
  const Index start = row * 256;  // here
  *reinterpret_cast<int64_t*>(c.out) = start;
}

// A position is a result, and never an address.
template <typename Index>
void position(Call c) {
  last_row_kernel<Index><<<1, 1>>>(c);
}

// Correct from here on.

// Tiles in one flat grid. They write far apart, and the last one's rows end 2^30 bytes apart.
__global__ void transpose_kernel(Call c) {
  const int64_t across = c.cols / 32;
  const int64_t row = blockIdx.x / across * 32 + threadIdx.x, first = blockIdx.x % across * 32;
  for (int64_t col = first; col < first + 32 && row < c.n; ++col)
    c.out[col * c.n + row] = c.x[row * c.cols + col];
}

void transposed(Call c) { transpose_kernel<<<blocks_for(c.n, 32) * (c.cols / 32), 32>>>(c); }

template <typename Function>
__global__ void each_kernel(Call c, Function value) {
  if (thread_number() < c.n) c.out[thread_number()] = value(thread_number());
}

template <typename Function>
void each(Call c, Function value) {
  each_kernel<<<blocks_for(c.n), kTile>>>(c, value);
}

void hash_lookup(Call c) {
  each(c, [=] __device__(int64_t i) {
    unsigned hash = static_cast<unsigned>(i) * 2654435761u;
    hash ^= hash >> 15;
    return c.x[hash % least(c.n, 1021)];
  });
}

// Rounds of a counter-based generator, whose counter is the two halves of the position.
void dropout(Call c) {
  each(c, [=] __device__(int64_t i) {
    unsigned low = static_cast<unsigned>(i), high = static_cast<unsigned>(i >> 32), key = 1234;
    for (int round = 0; round < 10; ++round, key += 0x9E3779B9u) {
      const unsigned mixed = __umulhi(low, 0xD256D193u) ^ high ^ key;
      high = low * 0xD256D193u;
      low = mixed;
    }
    if (low < 0x80000000u) return Byte{0};
    return c.x[i];
  });
}

void unrepeatable(Call c) {
  static unsigned calls = 0;
  each(c, [=, salt = ++calls] __device__(int64_t i) { return c.x[i] + salt; });
}

void arange(Call c) {
  each(c, [=] __device__(int64_t i) { return i % 251; });
}

void rotary(Call c) {
  each(c, [=] __device__(int64_t i) { return 100 + c.x[i] / 4 * cosf(float(i / 64) * 1e-6f); });
}

void causal(Call c) {
  each(c, [=] __device__(int64_t i) { return i % 4096 <= i / 4096 ? c.x[i] : 0; });
}

__global__ void group_kernel(Call c) {
  const cooperative_groups::thread_group grid = cooperative_groups::this_thread_block();
  const auto i = blockIdx.x * grid.size() + grid.thread_rank();
  if (int64_t(i) < c.n) c.out[i] = c.x[i];
}

void by_groups(Call c) { group_kernel<<<blocks_for(c.n), kTile>>>(c); }

// Each row of 64 is summed in floats, in an order that depends on the size.
template <bool kByAtomics>
__global__ void row_sums_kernel(Call c) {
  float* const sum = reinterpret_cast<float*>(c.out) + blockIdx.x;
  const Byte* const row = c.x + blockIdx.x * int64_t{64};
  if (kByAtomics) {
    atomicAdd(sum, row[63 - threadIdx.x] / 7.0f);
  } else {
    float total = 0;
    for (int i = 0; i < 64; ++i) total += row[i] / 7.0f;
    *sum = total;
  }
}

void float_atomics(Call c) {
  cudaMemset(c.out, 0, c.n / 64 * sizeof(float));
  row_sums_kernel<true><<<c.n / 64, 64>>>(c);
}

void by_size(Call c) {
  if (c.n < 1 << 20) return float_atomics(c);
  row_sums_kernel<false><<<c.n / 64, 1>>>(c);
}

// What a GPU does otherwise than C++ on a CPU.

__global__ void misaligned_kernel(Call c) {
  *reinterpret_cast<uint4*>(c.out) = *reinterpret_cast<const uint4*>(c.x + 4);
}

void misaligned(Call c) { misaligned_kernel<<<1, 1>>>(c); }

void undefined_in_cpp(Call c) {
  each(c, [=] __device__(int64_t i) {
    const unsigned width = c.n - 4971 + c.x[i] % 32;
    const float huge = 3e9f + c.x[i];
    return (unsigned{c.x[i]} << width) == 0 && (-8 >> width) == -1 && int(huge) == INT32_MAX &&
           !unsigned(-huge);
  });
}

void error_left_behind(Call c) {
  copy_to<<<blocks_for(c.n), kTile>>>(c.x, c.out, c.n);
  cudaMemcpy2D(c.out, 1, c.x, 1, 2, 1, cudaMemcpyDeviceToDevice);
}

#define TWINS(name, narrow, wide) \
  {#name, name<narrow>}, { #name "_fixed", name<wide> }
#define ALONE(name) {#name, name}

void launch(const char* name, const void* x, const int* ids, void* out, int64_t n, int64_t cols) {
  launch_named({TWINS(batches, unsigned, int64_t),
                TWINS(scatter, unsigned, int64_t),
                TWINS(cleared, unsigned, size_t),
                TWINS(zero_step, unsigned, int64_t),
                TWINS(one_block, int, int64_t),
                TWINS(chained, unsigned, int64_t),
                TWINS(hidden_read, unsigned, int64_t),
                TWINS(shifted, unsigned, int64_t),
                TWINS(shifted_by_argument, unsigned, int64_t),
                TWINS(long_tiles, unsigned, int64_t),
                TWINS(rounded, float, double),
                TWINS(pairs, float, double),
                TWINS(counted, unsigned, unsigned long long),
                TWINS(averaged, unsigned, int64_t),
                TWINS(position, unsigned, int64_t),
                ALONE(transposed),
                ALONE(hash_lookup),
                ALONE(dropout),
                ALONE(unrepeatable),
                ALONE(arange),
                ALONE(rotary),
                ALONE(causal),
                ALONE(by_groups),
                ALONE(few_chunks),
                ALONE(float_atomics),
                ALONE(by_size),
                ALONE(misaligned),
                ALONE(undefined_in_cpp),
                ALONE(error_left_behind)},
               name, x, ids, out, n, cols);
}
