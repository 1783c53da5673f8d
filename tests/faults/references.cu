// The five faults that the reference operators are written to avoid, each in a few lines.
#include "table.cuh"
#include "tuned/grid.cuh"

// Replication padding of 2 on the left and 3 on the right, with a 32-bit column.
template <typename Index>
__global__ void pad_kernel(const Byte* x, Byte* out, int64_t width) {
  const Index column = Index(blockIdx.x) * blockDim.x + threadIdx.x;
  if (column >= width + 5) return;
  out[column] = x[index64::clamped<int64_t>(int64_t{column} - 2, 0, width - 1)];
}

template <typename Index>
void pad(Call c) {
  pad_kernel<Index><<<blocks_for(c.n + 5), kTile>>>(c.x, c.out, c.n);
}

// Nearest upsampling of planes from 8^3 to 16^3, with no 64-bit path.
template <typename Index>
__global__ void upsample_kernel(const Byte* x, Byte* out) {
  const Index plane = blockIdx.x;
  for (int cell = threadIdx.x; cell < 4096; cell += blockDim.x) {
    const int source = cell / 512 * 64 + cell / 32 % 8 * 8 + cell / 2 % 8;
    out[plane * 4096 + cell] = x[plane * 512 + source];
  }
}

template <typename Index>
void upsample(Call c) {
  upsample_kernel<Index><<<c.n, 256>>>(c.x, c.out);
}

// Keeps the bytes that are not 0, in order, with 32-bit offsets into an output of `cols`.
constexpr int kRun = 1 << 16;

template <typename Offset>
__global__ void count_kept(const Byte* x, Offset* counts, int64_t n) {
  const int64_t start = thread_number() * kRun, stop = least(start + kRun, n);
  int kept = 0;
  for (int64_t i = start; i < stop; ++i) kept += x[i] != 0;
  counts[blockIdx.x] = kept;
}

template <typename Offset>
__global__ void scan_counts(Offset* counts, unsigned runs) {
  Offset total = 0;
  for (unsigned run = 0; run < runs; ++run) {
    const Offset count = counts[run];
    counts[run] = total;
    total += count;
  }
}

template <typename Offset>
__global__ void move_kept(const Byte* x, const Offset* offsets, Byte* out, int64_t n, size_t room) {
  const int64_t start = thread_number() * kRun, stop = least(start + kRun, n);
  Offset to = offsets[blockIdx.x];
  for (int64_t i = start; i < stop; ++i) {
    if (x[i] != 0 && static_cast<size_t>(to) < room) out[to++] = x[i];
  }
}

template <typename Offset>
void select_nonzero(Call c) {
  const unsigned runs = blocks_for(c.n, kRun);
  Offset* offsets;
  cudaMalloc(&offsets, runs * sizeof *offsets);
  count_kept<<<runs, 1>>>(c.x, offsets, c.n);
  scan_counts<<<1, 1>>>(offsets, runs);
  move_kept<<<runs, 1>>>(c.x, offsets, c.out, c.n, c.cols);
  cudaFree(offsets);
}

// A copy that checks its fast launch shape after the sizes have become a dim3.
__global__ void copy_row_per_block(const Byte* x, Byte* out) {
  const int64_t i = int64_t{blockIdx.y} * blockDim.x + threadIdx.x;
  out[i] = x[i];
}

__global__ void copy_any(const Byte* x, Byte* out, int64_t n) {
  if (thread_number() < n) out[thread_number()] = x[thread_number()];
}

template <bool kCheckFirst>
void contiguous(Call c) {
  const dim3 grid(1, c.n);
  const int64_t rows = kCheckFirst ? c.n : int64_t{grid.y};
  if (rows >= 1 && rows <= 65535 && c.cols <= 1024) {
    copy_row_per_block<<<grid, c.cols>>>(c.x, c.out);
  } else {
    copy_any<<<blocks_for(c.n * c.cols), kTile>>>(c.x, c.out, c.n * c.cols);
  }
}

// A batch size that is narrowed before the cap. Blocks stride, so the values stay right.
__global__ void copy_batch(const Byte* x, Byte* out, int64_t rows) {
  for (int64_t row = blockIdx.x; row < rows; row += gridDim.x) out[row] = x[row];
}

template <typename Count>
void batch(Call c) {
  const Count batch_size = c.n;
  copy_batch<<<index64::cap_grid_dim_x(batch_size, 1), 1>>>(c.x, c.out, c.n);
}

void launch(const char* name, const void* x, const int* ids, void* out, int64_t n, int64_t cols) {
  // clang-format off
  launch_named({{"pad", pad<int>},                 {"pad_fixed", pad<int64_t>},
                {"upsample", upsample<int>},       {"upsample_fixed", upsample<int64_t>},
                {"select", select_nonzero<int>},   {"select_fixed", select_nonzero<int64_t>},
                {"contiguous", contiguous<false>}, {"contiguous_fixed", contiguous<true>},
                {"batch", batch<unsigned>},        {"batch_fixed", batch<int64_t>}},
               name, x, ids, out, n, cols);
  // clang-format on
}
