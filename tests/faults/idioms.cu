// Ways of writing a kernel that could mislead a probe. With `Offset` 64 bits wide each is correct;
// with `unsigned` it wraps in silence.
#include "table.cuh"

// Grids and block orders. Each copies x to out.

template <typename Offset, bool kTransposed>
__global__ void tiles_kernel(Call c) {
  const int64_t row = int64_t{kTransposed ? blockIdx.y : blockIdx.x} * 16 + threadIdx.y;
  const int64_t col = int64_t{kTransposed ? blockIdx.x : blockIdx.y} * 16 + threadIdx.x;
  const Offset i = row * c.cols + col;
  if (row < c.n && col < c.cols) c.out[i] = c.x[i];
}

template <typename Offset>
void grid_2d(Call c) {
  const dim3 grid(blocks_for(c.cols, 16), blocks_for(c.n, 16));
  tiles_kernel<Offset, true><<<grid, dim3(16, 16)>>>(c);
}

template <typename Offset>
void transposed(Call c) {
  const dim3 grid(blocks_for(c.n, 16), blocks_for(c.cols, 16));
  tiles_kernel<Offset, false><<<grid, dim3(16, 16)>>>(c);
}

template <typename Offset>
__global__ void grid_3d_kernel(Call c) {
  const int64_t block = (int64_t{blockIdx.z} * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const Offset i = block * blockDim.x + threadIdx.x;
  if (int64_t(i) < c.n) c.out[i] = c.x[i];
}

// The grid is rounded up, so its last blocks are idle.
template <typename Offset>
void grid_3d(Call c) {
  const unsigned blocks = blocks_for(c.n), x = least(blocks, 1000), y = blocks_for(blocks, x, 37);
  grid_3d_kernel<Offset><<<dim3(x, y, blocks_for(blocks, x * y)), kTile>>>(c);
}

template <typename Offset>
__global__ void reversed_kernel(Call c) {
  const Offset i = int64_t{gridDim.x - 1 - blockIdx.x} * blockDim.x + threadIdx.x;
  if (int64_t(i) < c.n) c.out[i] = c.x[i];
}

template <typename Offset>
void reversed(Call c) {
  reversed_kernel<Offset><<<blocks_for(c.n), kTile>>>(c);
}

// Blocks take their place from a counter, in whatever order they start.
__global__ void ticket_kernel(Call c, unsigned* tickets) {
  const int64_t start = int64_t{atomicAdd(tickets, 1u)} * kTile;
  for (int64_t i = start; i < least(start + kTile, c.n); ++i) c.out[i] = c.x[i];
}

void ticketed(Call c) {
  unsigned* tickets;
  cudaMalloc(&tickets, sizeof *tickets);
  cudaMemset(tickets, 0, sizeof *tickets);
  ticket_kernel<<<blocks_for(c.n), 1>>>(c, tickets);
  cudaFree(tickets);
}

// Loops.

template <typename Offset, typename Counter = int64_t>
__global__ void striding_kernel(Call c) {
  for (Counter i = thread_number(); i < c.n; i += gridDim.x * blockDim.x) {
    c.out[Offset(i)] = c.x[Offset(i)];
  }
}

template <typename Offset, int kMostBlocks, typename Counter = int64_t>
void striding(Call c) {
  striding_kernel<Offset, Counter><<<blocks_for(c.n, kTile, kMostBlocks), kTile>>>(c);
}

__global__ void long_row_kernel(const Byte* x, Byte* out, int cols) {
  for (int c = threadIdx.x; c < cols; c += blockDim.x) out[c] = x[c];
}

void long_row(Call c) { long_row_kernel<<<1, 256>>>(c.x, c.out, c.n); }

// Several launches.

template <typename Offset>
__global__ void copy_kernel(Call c) {
  const Offset i = thread_number();
  if (thread_number() < c.n) c.out[i] = c.x[i];
}

template <typename Offset>
void copy(Call c) {
  copy_kernel<Offset><<<blocks_for(c.n), kTile>>>(c);
}

template <typename Offset>
__global__ void increment_kernel(Call c) {
  const Offset i = thread_number();
  if (thread_number() < c.n) c.out[i] += 1;
}

template <typename Offset>
void in_place(Call c) {
  increment_kernel<Offset><<<blocks_for(c.n), kTile>>>(c);
}

template <typename Offset>
void copy_then_increment(Call c) {
  copy<int64_t>(c);
  in_place<Offset>(c);
}

template <typename Offset>
void chunked(Call c) {
  for (int64_t done = 0; done < c.n; done += 1 << 30) {
    const Offset start = done;
    copy<int>({c.x + start, nullptr, c.out + start, least(1 << 30, c.n - done), 0});
  }
}

template <typename Offset>
__global__ void ones_kernel(Call c) {
  if (thread_number() < c.n) c.out[Offset(thread_number())] = 1;
}

template <typename Offset>
void memset_then_fill(Call c) {
  cudaMemset(c.out, 0, c.n);
  ones_kernel<Offset><<<blocks_for(c.n), kTile>>>(c);
}

// Two ids are alike, so two blocks write one element, with one value.
__global__ void mark_kernel(Call c) { c.out[int64_t{c.ids[blockIdx.x]} * 1024] = 1; }

void memset_then_scatter(Call c) {
  cudaMemset(c.out, 0, c.n);
  mark_kernel<<<c.cols, 1>>>(c);
}

// The second launch changes element 5, from a block that no probe has a reason to run.
__global__ void patch_kernel(Call c) {
  if (thread_number() == c.n / 3) c.out[5] = 255;
}

void copy_then_patch(Call c) {
  copy<int64_t>(c);
  patch_kernel<<<blocks_for(c.n), kTile>>>(c);
}

// As above, but the block sets a flag. The launcher or the next launch depends on it.
__global__ void flag_kernel(int* flag, int64_t n) {
  if (thread_number() == n / 3) *flag = 1;
}

int* flag_from_one_block(int64_t n) {
  int* flag;
  cudaMalloc(&flag, sizeof *flag);
  cudaMemset(flag, 0, sizeof *flag);
  flag_kernel<<<blocks_for(n), kTile>>>(flag, n);
  return flag;
}

__global__ void copy_if_flagged(Call c, const int* flag) {
  if (thread_number() < c.n) c.out[thread_number()] = c.x[thread_number()] * *flag;
}

void flag_feeds_kernel(Call c) {
  int* flag = flag_from_one_block(c.n);
  copy_if_flagged<<<blocks_for(c.n), kTile>>>(c, flag);
  cudaFree(flag);
}

void launch_by_count(Call c, int* count, int64_t full) {
  int seen;
  cudaMemcpy(&seen, count, sizeof seen, cudaMemcpyDeviceToHost);
  copy_kernel<int64_t><<<seen / full * blocks_for(c.n), kTile>>>(c);
  cudaFree(count);
}

void flag_feeds_grid(Call c) { launch_by_count(c, flag_from_one_block(c.n), 1); }

__global__ void count_blocks(int* count) { atomicAdd(count, 1); }

void count_feeds_grid(Call c) {
  int* count;
  cudaMalloc(&count, sizeof *count);
  cudaMemset(count, 0, sizeof *count);
  count_blocks<<<blocks_for(c.n, 16), 1>>>(count);
  launch_by_count(c, count, blocks_for(c.n, 16));
}

// It trusts its count so far as to crash on a wrong one.
void count_feeds_launcher(Call c) {
  int *count, counted;
  cudaMalloc(&count, sizeof *count);
  cudaMemset(count, 0, sizeof *count);
  count_blocks<<<blocks_for(c.n, 16), 1>>>(count);
  cudaMemcpy(&counted, count, sizeof counted, cudaMemcpyDeviceToHost);
  if (counted != static_cast<int>(blocks_for(c.n, 16))) __builtin_trap();
  launch_by_count(c, count, counted);
}

// Reductions. The outputs are int64.

template <typename Offset>
__global__ void sum_kernel(Call c, bool one_total) {
  __shared__ int parts[256];
  parts[threadIdx.x] = thread_number() < c.n ? c.x[Offset(thread_number())] : 0;
  __syncthreads();
  if (threadIdx.x != 0) return;
  unsigned long long sum = 0;
  for (const int part : parts) sum += part;
  auto* sums = reinterpret_cast<unsigned long long*>(c.out);
  if (one_total) {
    atomicAdd(sums, sum);
  } else {
    sums[blockIdx.x] = sum;
  }
}

template <typename Offset>
void block_sums(Call c) {
  sum_kernel<Offset><<<blocks_for(c.n, 256), 256>>>(c, false);
}

template <typename Offset>
void atomic_sum(Call c) {
  cudaMemset(c.out, 0, 8);
  sum_kernel<Offset><<<blocks_for(c.n, 256), 256>>>(c, true);
}

// Others.

// The hash wraps at every size, and must not be blamed for what the offset does.
template <typename Offset>
__global__ void hash_kernel(Call c) {
  const unsigned hash = thread_number() < c.n ? c.x[thread_number()] * 2654435761u : 0;
  const Offset place = thread_number();
  if (thread_number() < c.n) c.out[place] = hash >> 24;
}

template <typename Offset>
void hashed(Call c) {
  hash_kernel<Offset><<<blocks_for(c.n), kTile>>>(c);
}

template <typename Offset>
__global__ void read_kernel(Call c) {
  if (thread_number() < c.n) c.out[thread_number()] = c.x[Offset(thread_number())];
}

template <typename Offset>
void reading(Call c) {
  read_kernel<Offset><<<blocks_for(c.n), kTile>>>(c);
}

// Whole tiles only, at every size.
void drops_tail(Call c) {
  if (c.n >= kTile) copy_kernel<int64_t><<<c.n / kTile, kTile>>>(c);
}

// The grid is right, and the kernel's own bound is narrowed.
__global__ void bounded_kernel(Call c, unsigned n) {
  if (thread_number() < n) c.out[thread_number()] = c.x[thread_number()];
}

void narrowed_bound(Call c) { bounded_kernel<<<blocks_for(c.n), kTile>>>(c, c.n); }

#define AND_WRAPPED(name) \
  {#name, name<int64_t>}, { #name "_wrapped", name<unsigned> }

void launch(const char* name, const void* x, const int* ids, void* out, int64_t n, int64_t cols) {
  launch_named({AND_WRAPPED(grid_2d),
                AND_WRAPPED(transposed),
                AND_WRAPPED(grid_3d),
                AND_WRAPPED(reversed),
                AND_WRAPPED(in_place),
                AND_WRAPPED(copy_then_increment),
                AND_WRAPPED(chunked),
                AND_WRAPPED(memset_then_fill),
                AND_WRAPPED(block_sums),
                AND_WRAPPED(atomic_sum),
                AND_WRAPPED(hashed),
                AND_WRAPPED(reading),
                {"capped_grid", striding<int64_t, 65535>},
                {"capped_grid_wrapped", striding<unsigned, 65535>},
                {"small_grid", striding<int64_t, 1320>},
                {"small_grid_wrapped", striding<unsigned, 1320>},
                {"endless", striding<int64_t, 65536, unsigned>},
                {"endless_odd_stride", striding<int64_t, 65535, unsigned>},
                {"long_row", long_row},
                {"ticketed", ticketed},
                {"memset_then_scatter", memset_then_scatter},
                {"copy_then_patch", copy_then_patch},
                {"flag_feeds_kernel", flag_feeds_kernel},
                {"flag_feeds_grid", flag_feeds_grid},
                {"count_feeds_grid", count_feeds_grid},
                {"count_feeds_launcher", count_feeds_launcher},
                {"drops_tail", drops_tail},
                {"narrowed_bound", narrowed_bound}},
               name, x, ids, out, n, cols);
}
