// Enough of the tensor-core API for a file to build. Every operation traps.
#pragma once

#include "cuda_bf16.h"
#include "cuda_fp16.h"

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };

namespace precision {
struct tf32;
}

template <typename Use, int M, int N, int K, typename T, typename Layout = void>
struct fragment {
  using element_type = std::conditional_t<std::is_same_v<T, precision::tf32>, float, T>;
  static constexpr int num_elements = 8;
  static constexpr int num_storage_elements = num_elements;
  element_type x[num_elements];
};

INDEX64_GPU_ONLY(void, fill_fragment, "tensor cores (wmma::fill_fragment)")
INDEX64_GPU_ONLY(void, load_matrix_sync, "tensor cores (wmma::load_matrix_sync)")
INDEX64_GPU_ONLY(void, store_matrix_sync, "tensor cores (wmma::store_matrix_sync)")
INDEX64_GPU_ONLY(void, mma_sync, "tensor cores (wmma::mma_sync)")
INDEX64_GPU_ONLY(float, __float_to_tf32, "tensor cores (tf32)")

}  // namespace nvcuda::wmma
