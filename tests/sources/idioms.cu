// clang-format off
// Launches and declarations as they are really written. Not a launch: k<<<1, 1>>>(x);
#include <assert.h>
#include <cuda_fp16.h>

#include <array>
#include <stdexcept>
#include <utility>
#include <vector>

/* Nor this: k<<<1,
   1>>>(x); */
const char* const kText = "k<<<1, 1>>>(x) \" <<<";
const char* const kRawText = R"x(k<<<1, 1>>>(")x";

namespace outer::inner {
template <typename Pair, int kStep>
__global__ void __launch_bounds__(64) fill(int* out, int value) {
  out[threadIdx.x] = value + kStep * typename Pair::first_type(threadIdx.x);
}
}  // namespace outer::inner

__global__ void add(int* out, int value) { out[threadIdx.x] += value++; }
__global__ void add(int* out, float value) { out[threadIdx.x] += 100 * value; }
template <typename T>
__global__ void add_deduced(T* out, T value) { out[threadIdx.x] += value; }

struct Two { int a, b; };
__global__ void add_untyped(int* out, const int* absent, const int* also_absent, Two two) {
  out[threadIdx.x] += !absent + !also_absent + two.a * two.b;
}

#define LAUNCH(name, ...) \
  add_##name<<<1,         \
               4>>>(__VA_ARGS__)

int launches(int* out, cudaStream_t stream) {
  int evaluated = 0;
  ::outer::inner::fill<std::pair<int, std::vector<int>>, (4 >> 1)>
      <<<dim3(1, 1), 16 >> 2, sizeof(std::pair<int, std::pair<int, int>>), stream>>>(
          out, ++evaluated);
  if (evaluated) add<<<1, 4>>>(out, 10); else add<<<1, 4>>>(out, 20);
  add << <1, 4 >> > (out, 1.0f);
  LAUNCH(deduced, out, 1000);
  auto* pointer = &add_deduced<int>;
  if (evaluated) (*pointer)<<<1, 4>>>(out, 10'000);
  add_untyped<<<1, 4>>>(out, NULL, 0, {2, 50'000});
  return evaluated + (kText[1] == '<') + (kRawText[1] == '<');
}

extern __shared__ int everywhere[];
__device__ int mirrored() { return everywhere[blockDim.x - 1 - threadIdx.x]; }

extern "C" __global__ void reverse(int* data) {
  extern __shared__ __align__(16) int rows[][2];
  rows[threadIdx.x / 2][threadIdx.x % 2] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = mirrored();
}

enum class Colour : short { kRed, kGreen };

static double numbers(int8_t narrow, unsigned wide, bool flag, Colour colour, __half half,
                      const std::vector<int64_t>& many, std::array<float, 2> two, dim3 shape) {
  return narrow + double(wide) + flag + int(colour) + float(half) + many.back() + two[1] + shape.z;
}

uint64_t echo(uint64_t value) { return value; }

cudaError_t decline(int how) {
  if (how == 1) throw std::length_error("too long");
  if (how == 2) exit(3);
  if (how == 3) abort();
  assert(how != 4);
  return how == 5 ? cudaErrorInvalidValue : cudaSuccess;
}

void checked_launch(int* out, unsigned rows) {
  add<<<dim3(1, rows), 1>>>(out, 0);
  if (cudaGetLastError() != cudaSuccess) throw std::runtime_error("launch failed");
}

__device__ unsigned lane() {
  unsigned id;
  asm volatile("mov.u32 %0, %%smid;"
               : "=r"(id));
  return id;
}
__global__ void with_ptx(int* out) { *out = lane(); }

__global__ void nests(int* out) { add<<<1, 1>>>(out, 1); }

extern "C" int ncclGroupStart();
void starts_nccl(int*) { ncclGroupStart(); }

void defined_elsewhere();
int main() { defined_elsewhere(); }
