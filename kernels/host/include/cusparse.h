// The handle types of cuSPARSE, for files that include it beside their own kernels.
#pragma once

#include "library_types.h"

using cusparseHandle_t = struct cusparseContext*;

enum cusparseStatus_t { CUSPARSE_STATUS_SUCCESS };

inline const char* cusparseGetErrorString(cusparseStatus_t) { return "success"; }

INDEX64_SET_UP_ONLY(CUSPARSE_STATUS_SUCCESS, cusparseCreate)
INDEX64_SET_UP_ONLY(CUSPARSE_STATUS_SUCCESS, cusparseDestroy)
INDEX64_SET_UP_ONLY(CUSPARSE_STATUS_SUCCESS, cusparseSetStream)
