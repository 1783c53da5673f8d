// A GEMM of CUTLASS on the tensor cores of sm_80. docs/reference/frameworks.md has its call.
#include <cutlass/gemm/device/gemm.h>

using Half = cutlass::half_t;
using Gemm =
    cutlass::gemm::device::Gemm<Half, cutlass::layout::RowMajor, Half, cutlass::layout::ColumnMajor,
                                float, cutlass::layout::RowMajor, float,
                                cutlass::arch::OpClassTensorOp, cutlass::arch::Sm80>;

// c (m x n) = a (m x k) times the transpose of b (n x k).
bool gemm(const void* a, const void* b, float* c, int m, int n, int k) {
  Gemm::Arguments arguments({m, n, k}, {static_cast<const Half*>(a), k},
                            {static_cast<const Half*>(b), k}, {c, n}, {c, n}, {1.f, 0.f});
  return Gemm()(arguments) == cutlass::Status::kSuccess;
}
