// out[i] = table[ids[i]], with one block to a lookup.
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>

template <typename T>
__global__ void embed_kernel(const T* table, const int* ids, T* out, unsigned dim) {
  // An id fits in 32 bits. The offset of its row does not.
  const T* row = table + int64_t{ids[blockIdx.x]} * dim;
  for (int64_t c = threadIdx.x; c < dim; c += blockDim.x) {
    out[int64_t{blockIdx.x} * dim + c] = row[c];
  }
}

template <typename T>
void embed(const T* table, const int* ids, T* out, int count, unsigned dim) {
  embed_kernel<<<count, 128>>>(table, ids, out, dim);
}
