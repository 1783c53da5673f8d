// Losses that reach what they decide in a roundabout way. `Wide` makes the fix.
#include <curand_kernel.h>

#include <cstdint>
#include <type_traits>

template <bool Wide, typename Narrow = unsigned>
using Integer = std::conditional_t<Wide, int64_t, Narrow>;

__device__ int64_t own_element() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }

template <bool Wide>
__global__ void with_phase(const float* table, float* y, int cols) {
  const Integer<Wide> position = Integer<Wide>(blockIdx.x) * cols + threadIdx.x;  // here
  y[own_element()] = table[position % 1000];
}

template <bool Wide>
void remainder_of(const float* table, float* y, int rows) {
  with_phase<Wide><<<rows, 256>>>(table, y, 256);
}

template <bool Wide>
__global__ void with_page(const float* table, float* y, int cols) {
  const Integer<Wide> position = Integer<Wide>(blockIdx.x) * cols + threadIdx.x;  // here
  y[own_element()] = table[(position >> 16) % 1000];
}

template <bool Wide>
void page_of(const float* table, float* y, int rows) {
  with_page<Wide><<<rows, 256>>>(table, y, 256);
}

template <bool Wide>
__global__ void with_partner(const float* x, float* y, int cols) {
  const Integer<Wide> position = Integer<Wide>(blockIdx.x) * cols + threadIdx.x;  // here
  y[own_element()] = x[position ^ 16];
}

template <bool Wide>
void partner_of(const float* x, float* y, int rows) {
  with_partner<Wide><<<rows, 256>>>(x, y, 256);
}

template <bool Wide>
__global__ void with_noise(float* y, int cols) {
  curandStatePhilox4_32_10_t state;
  curand_init(3, Integer<Wide>(blockIdx.x) * cols + threadIdx.x, 0, &state);  // here
  y[own_element()] = curand_normal(&state);
}

template <bool Wide>
void noise(float* y, int rows) {
  with_noise<Wide><<<rows, 256>>>(y, 256);
}

__global__ void filled(float* y, float value) { y[own_element()] = value; }

template <bool Wide>
void share(float* y, int64_t rows) {
  const Integer<Wide, int> count = rows * 256;  // here
  filled<<<rows, 256>>>(y, 1.f / count);
}

template <bool Wide>
__global__ void at_ticks(const float* x, float* y, unsigned ticks, unsigned ticks_in_a_sample) {
  const Integer<Wide> row = blockIdx.x;
  y[own_element()] = x[row * ticks / ticks_in_a_sample + threadIdx.x];  // here
}

// The product wraps from the 17th row on.
template <bool Wide>
void early_wrap(const float* x, float* y, int rows) {
  at_ticks<Wide><<<rows, 256>>>(x, y, 256 << 20, 1 << 20);
}

// The rest are correct.

__global__ void with_hash(const float* table, float* y) {
  unsigned state = static_cast<unsigned>(own_element()) * 0x9E3779B1u;
  for (int round = 0; round < 3; ++round) state = (state ^ state >> 13) * 0x85EBCA6Bu + round;
  y[own_element()] = table[state % 1000];
}

void hashed(const float* table, float* y, int rows) { with_hash<<<rows, 256>>>(table, y); }

__global__ void with_scale(const float* x, const float* scales, float* y) {
  y[own_element()] = x[own_element()] * scales[blockIdx.x / 128];
}

void block_scaled(const float* x, const float* scales, float* y, int rows) {
  with_scale<<<rows, 256>>>(x, scales, y);
}

__global__ void summed(const float* x, float* total) { atomicAdd(total, x[own_element()]); }

void first_rows(const float* x, float* total, int64_t rows) {
  cudaMemset(total, 0, sizeof(float));
  summed < <<rows<3000 ? rows : 3000, 256>>>(x, total);
}
