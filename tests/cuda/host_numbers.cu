// Narrow floats, device math and integer intrinsics. Each kernel fills one row per expression.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <cstdint>

template <typename T>
struct Rows {
  T* next;
  int length;
  __device__ void add(T value) {
    *next = value;
    next += length;
  }
};

__device__ int element() { return blockIdx.x * blockDim.x + threadIdx.x; }

template <typename From, typename To>
__global__ void convert(const From* in, To* out, int n) {
  if (element() < n) out[element()] = static_cast<To>(__ldg(in + element()));
}

__global__ void direct_half(const float* in, __half* out, int n) {
  const int i = element();
  if (i >= n) return;
  Rows<__half> rows{out + i, n};
  rows.add(__float2half_rd(in[i]));
  rows.add(__float2half_ru(in[i]));
  rows.add(__float2half_rz(in[i]));
}

template <typename Narrow>
__global__ void round_trip(const __half* in, float* out, int n) {
  if (element() < n) out[element()] = static_cast<float>(Narrow(in[element()]));
}

template <typename Pair>
__global__ void pair_arithmetic(const Pair* left, const Pair* right, Pair* out, int n) {
  const int i = element();
  if (i >= n) return;
  const Pair a = left[i], b = right[i];
  Rows<Pair> rows{out + i, n};
  rows.add(a + b);
  rows.add(__hsub2(a, b));
  rows.add(__hmul2(a, b));
  rows.add(Pair(a.x * b.x, a.y * b.y));
  rows.add(__hmax2(a, b));
  rows.add(__hmin2_nan(a, b));
  rows.add(__habs2(a));
  rows.add(h2floor(a));
  rows.add(__hlt2(a, b));
  rows.add(__hne2(a, b));
  rows.add(__hgeu2(a, b));
  rows.add(__lowhigh2highlow(a));
}

__global__ void device_math(const double* in, double* out, int n) {
  const int i = element();
  if (i >= n) return;
  const double x = in[i];
  Rows<double> rows{out + i, n};
  rows.add(rsqrt(x));
  rows.add(erfinv(x));
  rows.add(erfinv(-x));
  rows.add(erfcx(x * 200));
  rows.add(normcdf(x));
  rows.add(normcdfinv(x));
  rows.add(sinpi(x * 5));
  rows.add(cospi(x * 5));
  rows.add(__expf(x));
  rows.add(__logf(x));
  rows.add(__saturatef(x * 3 - 1));
}

__global__ void rounding(const float* in, double* out, int n) {
  const int i = element();
  if (i >= n) return;
  Rows<double> rows{out + i, n};
  rows.add(__float2int_rn(in[i]));
  rows.add(__float2int_rd(in[i]));
  rows.add(__float2int_ru(in[i]));
  rows.add(__float2uint_rz(in[i]));
  rows.add(__fdiv_rd(in[i], 3));
  rows.add(__fdiv_ru(in[i], 3));
}

__global__ void integer_intrinsics(const int64_t* left, const int64_t* right, int64_t* out, int n) {
  const int i = element();
  if (i >= n) return;
  const auto a = static_cast<unsigned>(left[i]), b = static_cast<unsigned>(right[i]);
  const auto signed_a = static_cast<int>(a), signed_b = static_cast<int>(b);
  Rows<int64_t> rows{out + i, n};
  rows.add(__popc(a));
  rows.add(__ffs(a));
  rows.add(__clz(a));
  rows.add(__brev(a));
  rows.add(__umulhi(a, b));
  rows.add(__mulhi(signed_a, signed_b));
  rows.add(static_cast<int64_t>(__umul64hi(left[i], right[i])));
  rows.add(__mul24(signed_a, signed_b));
  rows.add(min(signed_a, b));
  rows.add(max(signed_a, signed_b));
  rows.add(__funnelshift_l(a, b, i));
  rows.add(__byte_perm(a, b, 0x7250));
  rows.add(__dp4a(signed_a, signed_b, 5));
  rows.add(__vsubss4(a, b));
  rows.add(__vcmpltu2(a, b));
}
