// One kernel for each way of breaking at large sizes. A template argument makes the fault or its
// fix.
#include "table.cuh"

// A: a signed row times a stride.
template <typename Index>
__global__ void copy_rows(const Byte* x, Byte* out, int cols) {
  const Index row = blockIdx.x;
  for (int c = threadIdx.x; c < cols; c += blockDim.x) out[row * cols + c] = x[row * cols + c];
}

template <typename Index>
void kind_a(Call c) {
  copy_rows<Index><<<c.n, 256>>>(c.x, c.out, c.cols);
}

// B: the built-ins are unsigned, whatever receives their product.
template <typename Index>
__global__ void copy_flat(const Byte* x, Byte* out, int64_t n) {
  const int64_t i = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < n) out[i] = x[i];
}

template <typename Index>
void kind_b(Call c) {
  copy_flat<Index><<<blocks_for(c.n), kTile>>>(c.x, c.out, c.n);
}

// C: the last step of a grid-stride loop.
template <typename Index>
__global__ void copy_striding(const Byte* x, Byte* out, Index n) {
  const Index stride = gridDim.x * blockDim.x;
  for (Index i = thread_number(); i < n; i += stride) out[i] = x[i];
}

template <typename Index>
void kind_c(Call c) {
  copy_striding<Index><<<blocks_for(c.n, 64, 1 << 18), 64>>>(c.x, c.out, c.n);
}

// D: a round-up.
template <typename Index>
void kind_d(Call c) {
  const Index n = c.n;
  const Index blocks = (n + (kTile - 1)) / kTile;
  copy_flat<int64_t><<<blocks, kTile>>>(c.x, c.out, n);
}

// E: a size goes into grid y.
__global__ void copy_rows_by_y(const Byte* x, Byte* out, int64_t rows, int64_t cols) {
  const int64_t c = thread_number();
  for (int64_t row = blockIdx.y; row < rows && c < cols; row += gridDim.y) {
    out[row * cols + c] = x[row * cols + c];
  }
}

template <int64_t kMostRows>
void kind_e(Call c) {
  const dim3 grid(blocks_for(c.cols, 32), least(c.n, kMostRows));
  copy_rows_by_y<<<grid, 32>>>(c.x, c.out, c.n, c.cols);
}

// F: a size is narrowed on its way to the kernel.
template <typename Count>
void kind_f(Call c) {
  const Count count = c.n;
  if (count > 0) copy_flat<int64_t><<<blocks_for(count), kTile>>>(c.x, c.out, count);
}

// G: an offset in bytes. The elements are floats.
template <typename Index>
__global__ void copy_floats(const Byte* x, Byte* out, int64_t n) {
  if (thread_number() >= n) return;
  const Index i = thread_number();
  const Index bytes = i * 4;
  *reinterpret_cast<float*>(out + bytes) = *reinterpret_cast<const float*>(x + bytes);
}

template <typename Index>
void kind_g(Call c) {
  copy_floats<Index><<<blocks_for(c.n), kTile>>>(c.x, c.out, c.n);
}

// H: the 32-bit path is chosen by the count of a view, not by its span.
template <typename Index>
__global__ void copy_column(const Byte* x, Byte* out, Index stride) {
  const Index i = blockIdx.x;
  out[i] = x[i * stride];
}

template <bool kBySpan>
void kind_h(Call c) {
  if ((kBySpan ? c.n * c.cols : c.n) <= INT32_MAX) {
    copy_column<int><<<c.n, 1>>>(c.x, c.out, c.cols);
  } else {
    copy_column<int64_t><<<c.n, 1>>>(c.x, c.out, c.cols);
  }
}

// I: an int32 from memory times a stride.
template <typename Index>
__global__ void look_up(const Byte* table, const int* ids, Byte* out, Index cols) {
  const Byte* row = table + ids[blockIdx.x] * cols;
  for (int c = threadIdx.x; c < cols; c += blockDim.x) out[blockIdx.x * int64_t{cols} + c] = row[c];
}

template <typename Index>
void kind_i(Call c) {
  look_up<Index><<<c.n, 256>>>(c.x, c.ids, c.out, c.cols);
}

// J: a size that is the square of a modest one.
__global__ void compare_pairs(const Byte* x, Byte* out, int64_t n) {
  const int64_t i = thread_number();
  if (i < n * n) out[i] = x[i / n] ^ x[i % n];
}

template <typename Index>
void kind_j(Call c) {
  const Index n = c.n;
  const Index pairs = n * n;
  if (pairs > 0) compare_pairs<<<blocks_for(pairs), kTile>>>(c.x, c.out, n);
}

// K: a position passes through a float. This resamples at a scale of 1.
template <typename Real>
__global__ void resample(const Byte* x, Byte* out, int64_t n, Real scale) {
  const int64_t i = thread_number();
  if (i < n) out[i] = x[least(static_cast<int64_t>(i * scale), n - 1)];
}

template <typename Real>
void kind_k(Call c) {
  resample<Real><<<blocks_for(c.n), kTile>>>(c.x, c.out, c.n, 1);
}

// L: a 32-bit counter of the bytes that are not 0. The output is one int64.
template <typename Counter>
__global__ void count_nonzero(const Byte* x, Counter* counter, int64_t n) {
  const int64_t start = thread_number() * 4096, stop = least(start + 4096, n);
  int found = 0;
  for (int64_t i = start; i < stop; ++i) found += x[i] != 0;
  atomicAdd(counter, static_cast<Counter>(found));
}

template <typename Counter>
__global__ void widen(const Counter* counter, Byte* out) {
  *reinterpret_cast<int64_t*>(out) = *counter;
}

template <typename Counter>
void kind_l(Call c) {
  Counter* counter;
  cudaMalloc(&counter, sizeof *counter);
  cudaMemset(counter, 0, sizeof *counter);
  count_nonzero<<<blocks_for(c.n, 32 * 4096), 32>>>(c.x, counter, c.n);
  widen<<<1, 1>>>(counter, c.out);
  cudaFree(counter);
}

void launch(const char* name, const void* x, const int* ids, void* out, int64_t n, int64_t cols) {
  // clang-format off
  launch_named({{"a", kind_a<int>},       {"a_fixed", kind_a<int64_t>},
                {"b", kind_b<unsigned>},  {"b_fixed", kind_b<int64_t>},
                {"c", kind_c<int>},       {"c_fixed", kind_c<int64_t>},
                {"d", kind_d<int>},       {"d_fixed", kind_d<int64_t>},
                {"e", kind_e<INT64_MAX>}, {"e_fixed", kind_e<65535>},
                {"f", kind_f<unsigned>},  {"f_fixed", kind_f<int64_t>},
                {"g", kind_g<int>},       {"g_fixed", kind_g<int64_t>},
                {"h", kind_h<false>},     {"h_fixed", kind_h<true>},
                {"i", kind_i<int>},       {"i_fixed", kind_i<int64_t>},
                {"j", kind_j<int>},       {"j_fixed", kind_j<int64_t>},
                {"k", kind_k<float>},     {"k_fixed", kind_k<double>},
                {"l", kind_l<int>},       {"l_fixed", kind_l<unsigned long long>}},
               name, x, ids, out, n, cols);
  // clang-format on
}
