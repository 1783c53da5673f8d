// Enough of cuBLAS for a file to build. Handles can be made; any arithmetic traps.
#pragma once

#include "cuda_bf16.h"
#include "cuda_fp16.h"
#include "library_types.h"

using cublasHandle_t = struct cublasContext*;
using cublasDataType_t = cudaDataType;

enum cublasStatus_t {
  CUBLAS_STATUS_SUCCESS,
  CUBLAS_STATUS_NOT_INITIALIZED,
  CUBLAS_STATUS_ALLOC_FAILED = 3,
  CUBLAS_STATUS_INVALID_VALUE = 7,
  CUBLAS_STATUS_ARCH_MISMATCH,
  CUBLAS_STATUS_MAPPING_ERROR = 11,
  CUBLAS_STATUS_EXECUTION_FAILED = 13,
  CUBLAS_STATUS_INTERNAL_ERROR,
  CUBLAS_STATUS_NOT_SUPPORTED,
  CUBLAS_STATUS_LICENSE_ERROR
};
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C };
enum cublasPointerMode_t { CUBLAS_POINTER_MODE_HOST, CUBLAS_POINTER_MODE_DEVICE };
enum cublasMath_t {
  CUBLAS_DEFAULT_MATH,
  CUBLAS_TENSOR_OP_MATH,
  CUBLAS_PEDANTIC_MATH,
  CUBLAS_TF32_TENSOR_OP_MATH
};
enum cublasGemmAlgo_t {
  CUBLAS_GEMM_DEFAULT = -1,
  CUBLAS_GEMM_DFALT = -1,
  CUBLAS_GEMM_DEFAULT_TENSOR_OP = 99
};
enum cublasComputeType_t {
  CUBLAS_COMPUTE_16F = 64,
  CUBLAS_COMPUTE_32F = 68,
  CUBLAS_COMPUTE_64F = 70,
  CUBLAS_COMPUTE_32I = 72,
  CUBLAS_COMPUTE_32F_FAST_16F = 74,
  CUBLAS_COMPUTE_32F_FAST_16BF,
  CUBLAS_COMPUTE_32F_FAST_TF32 = 77
};

inline const char* cublasGetStatusString(cublasStatus_t status) {
  return status == CUBLAS_STATUS_SUCCESS ? "success" : "cuBLAS error";
}

INDEX64_SET_UP_ONLY(CUBLAS_STATUS_SUCCESS, cublasCreate)
INDEX64_SET_UP_ONLY(CUBLAS_STATUS_SUCCESS, cublasCreate_v2)
INDEX64_SET_UP_ONLY(CUBLAS_STATUS_SUCCESS, cublasDestroy)
INDEX64_SET_UP_ONLY(CUBLAS_STATUS_SUCCESS, cublasDestroy_v2)
INDEX64_SET_UP_ONLY(CUBLAS_STATUS_SUCCESS, cublasSetStream)
INDEX64_SET_UP_ONLY(CUBLAS_STATUS_SUCCESS, cublasSetMathMode)
INDEX64_SET_UP_ONLY(CUBLAS_STATUS_SUCCESS, cublasSetPointerMode)
INDEX64_SET_UP_ONLY(CUBLAS_STATUS_SUCCESS, cublasSetWorkspace)

INDEX64_LIBRARY_CALL(cublasStatus_t, cublasGetStream)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasGemmEx)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasGemmBatchedEx)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasGemmStridedBatchedEx)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasSgemmEx)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasHgemm)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasSgemm)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasDgemm)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasHgemmBatched)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasSgemmBatched)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasDgemmBatched)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasHgemmStridedBatched)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasSgemmStridedBatched)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasDgemmStridedBatched)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasSgemv)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasDgemv)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasSgeam)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasDgeam)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasSaxpy)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasDaxpy)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasSscal)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasDscal)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasSdot)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasDdot)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasSnrm2)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasDnrm2)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasSasum)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasDasum)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasScopy)
INDEX64_LIBRARY_CALL(cublasStatus_t, cublasDcopy)
