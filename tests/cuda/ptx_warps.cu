// The PTX instructions that a warp runs together, or that go through shared memory.
#include <cuda_fp16.h>

#include <cstdint>

__device__ uint32_t in_shared(const void* address) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(address));
}

// c (16 x 8) += a (16 x 16) * b (16 x 8), all by rows.
__global__ void multiply(float* c, const __half* a, const __half* b) {
  __shared__ __align__(16) __half left[16][16];
  __shared__ __align__(16) __half right[16][8];
  const int lane = threadIdx.x;
  for (int i = lane; i < 256; i += 32) left[i / 16][i % 16] = a[i];
  for (int i = lane; i < 128; i += 32) right[i / 8][i % 8] = b[i];
  __syncthreads();
  uint32_t l[4], r[2];
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(l[0]), "=r"(l[1]), "=r"(l[2]), "=r"(l[3])
               : "r"(in_shared(&left[lane % 16][lane / 16 * 8])));
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
               : "=r"(r[0]), "=r"(r[1])
               : "r"(in_shared(right[lane % 16])));
  float* own = c + lane / 4 * 8 + lane % 4 * 2;
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(own[0]), "+f"(own[1]), "+f"(own[64]), "+f"(own[65])
      : "r"(l[0]), "r"(l[1]), "r"(l[2]), "r"(l[3]), "r"(r[0]), "r"(r[1]));
}

__global__ void copy_async(int* out, const int* in) {
  __shared__ __align__(16) int tile[16];
  const int first = 4 * threadIdx.x;
  for (int i = 0; i < 4; ++i) tile[first + i] = -1;
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(in_shared(tile + first)),
               "l"(in + first), "r"(first + 4)
               : "memory");
  asm volatile("cp.async.commit_group;\ncp.async.wait_group %0;" ::"n"(0) : "memory");
  for (int i = 0; i < 4; ++i) out[first + i] = tile[first + i];
}

__global__ void with_smid(int* out) { asm volatile("mov.u32 %0, %%smid;" : "=r"(*out)); }
