// Faults that no size along one name shows on plain data. `Wide` makes the fix.
#include <algorithm>
#include <cstdint>
#include <type_traits>

template <bool Wide>
using Integer = std::conditional_t<Wide, int64_t, int>;

template <bool Wide>
__global__ void copy_planes(const float* x, float* y, int plane) {
  const Integer<Wide> start = Integer<Wide>(blockIdx.y) * plane;  // here
  const int64_t i = int64_t{blockIdx.x} * 256 + threadIdx.x;
  if (i < plane) y[start + i] = x[start + i];
}

// Neither name may pass the limit by itself, nor may the two as a square.
template <bool Wide>
cudaError_t guarded(const float* x, float* y, int64_t planes, int64_t plane) {
  if (planes > 300 || plane > 1 << 24) return cudaErrorInvalidValue;
  copy_planes<Wide><<<dim3((plane + 255) / 256, planes), 256>>>(x, y, plane);
  return cudaSuccess;
}

template <bool Wide>
__global__ void blank_ignored(const int64_t* labels, float* y, int cols) {
  const Integer<Wide> row = blockIdx.x;
  if (labels[blockIdx.x] == -100) {
    y[row * cols + threadIdx.x] = 0;  // here
    return;
  }
  y[int64_t{blockIdx.x} * cols + threadIdx.x] = 1;
}

template <bool Wide>
void ignoring(const int64_t* labels, float* y, int rows) {
  blank_ignored<Wide><<<rows, 256>>>(labels, y, 256);
}

template <bool Wide>
__global__ void fill_newer(float* y, int cols) {
#if __CUDA_ARCH__ >= 1000
  y[Integer<Wide>(blockIdx.x) * cols + threadIdx.x] = 1;  // here
#else
  y[int64_t{blockIdx.x} * cols + threadIdx.x] = 1;
#endif
}

template <bool Wide>
void newer(float* y, int rows) {
  fill_newer<Wide><<<rows, 256>>>(y, 256);
}

template <bool Wide>
__global__ void fill_chunk(float* y, int first) {
  y[(Integer<Wide>(first) + static_cast<int>(blockIdx.y)) * 256 + threadIdx.x] = 1;  // here
}

template <bool Wide>
void in_chunks(float* y, int rows) {
  for (int64_t first = 0; first < rows; first += 1000)
    fill_chunk<Wide><<<dim3(1, std::min<int64_t>(rows - first, 1000)), 256>>>(y, first);
}

// The rest are correct.

__global__ void first_of_rows(const float* x, const float* bias, float* y, int pitch) {
  const int row = blockIdx.x;
  y[row] = x[row * pitch];
  if (bias) y[row] += bias[row * 2];
}

void heads(const float* x, const float* bias, float* y, int rows, int pitch) {
  first_of_rows<<<rows, 1>>>(x, bias, y, pitch);
}

__global__ void hot_rows(const int* ids, const float* table, float* y) {
  const int id = ids[blockIdx.x];
  y[blockIdx.x] = id < 1000 ? table[id * 256] : table[int64_t{id} * 256];
}

void lookup(const int* ids, const float* table, float* y) { hot_rows<<<8, 1>>>(ids, table, y); }

__global__ void by_kind(const int* kinds, float* y) {
  const int row = blockIdx.x;
  switch (kinds[row]) {
    case 1000:
      y[row / 2 * 2] = 1;
      break;
    case 2000:
      break;
    default:
      y[row] = 0;
  }
}

void never_reached(const int* kinds, float* y, int rows) { by_kind<<<rows, 1>>>(kinds, y); }

template <typename Index>
__global__ void copy_rows(const float* x, float* y, int64_t cols) {
  const Index start = Index(blockIdx.x) * Index(cols);  // here
  for (int64_t c = threadIdx.x; c < cols; c += blockDim.x) y[start + c] = x[start + c];
}

bool is_special(int rule, const float* x, int64_t rows, int64_t cols) {
  switch (rule) {
    case 0:
      return cols % 4 != 0;
    case 1:
      return cols > 5000 && cols <= 6000;
    case 2:
      return cols == 768;
    case 3:
      return rows > 16 * cols && rows < 64 * cols;
    default:
      return reinterpret_cast<uintptr_t>(x) % 16 != 0;
  }
}

// Only the sizes that the rule picks get the narrow kernel.
cudaError_t by_rule(const float* x, float* y, int64_t rows, int64_t cols, int rule) {
  if (rows > (rule ? 1 << 30 : 1 << 16) || cols > 1 << 16) return cudaErrorInvalidValue;
  if (is_special(rule, x, rows, cols))
    copy_rows<int><<<rows, 128>>>(x, y, cols);
  else
    copy_rows<int64_t><<<rows, 128>>>(x, y, cols);
  return cudaSuccess;
}

template <bool Wide>
__global__ void blank_in_rounds(const int64_t* labels, float* y, int rows, int cols) {
  for (int row = blockIdx.x; row < rows; row += gridDim.x)
    if (labels[row] == -100) y[Integer<Wide>(row) * cols] = 0;  // here
}

template <bool Wide>
void few_rounds(const int64_t* labels, float* y, int rows) {
  blank_in_rounds<Wide><<<65000, 1>>>(labels, y, rows, 4096);
}

// Not inlined, so its test is of a parameter, and of what it has written through a reference.
template <bool Wide>
__device__ __noinline__ void blank_if(float score, int& label, float* y, int row, int cols) {
  label = static_cast<int>(score);
  if (label == -100) y[Integer<Wide>(row) * cols + threadIdx.x] = 0;  // here
}

template <bool Wide>
__global__ void blank_by_helper(const float* scores, float* y, int cols) {
  int label;
  blank_if<Wide>(scores[blockIdx.x], label, y, blockIdx.x, cols);
}

template <bool Wide>
void in_a_helper(const float* scores, float* y, int rows) {
  blank_by_helper<Wide><<<rows, 256>>>(scores, y, 256);
}

__device__ __noinline__ void label_of(float score, int& label) { label = static_cast<int>(score); }

template <bool Wide>
__global__ void blank_after_helper(const float* scores, float* y, int cols) {
  int label;
  label_of(scores[blockIdx.x], label);
  if (label == -100) y[Integer<Wide>(blockIdx.x) * cols + threadIdx.x] = 0;  // here
}

template <bool Wide>
void after_a_helper(const float* scores, float* y, int rows) {
  blank_after_helper<Wide><<<rows, 256>>>(scores, y, 256);
}

// No pattern of ways gets past these guards and then takes the last test.
template <bool Wide>
__global__ void blank_behind_guards(const float* scores, float* y, int cols) {
  const float score = scores[blockIdx.x];
  if (score < -500 || score > 500 || score == 0.25f || score == 0.75f) return;
  if (score == 0.5f) y[Integer<Wide>(blockIdx.x) * cols + threadIdx.x] = 0;  // here
}

template <bool Wide>
void behind_guards(const float* scores, float* y, int rows) {
  blank_behind_guards<Wide><<<rows, 256>>>(scores, y, 256);
}
