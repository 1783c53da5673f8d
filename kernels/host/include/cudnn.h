// The handle types of cuDNN, for files that include it beside their own kernels.
#pragma once

#include "cuda_runtime.h"

using cudnnHandle_t = struct cudnnContext*;
using cudnnTensorDescriptor_t = struct cudnnTensorDescriptorOpaque*;
using cudnnFilterDescriptor_t = struct cudnnFilterDescriptorOpaque*;
using cudnnConvolutionDescriptor_t = struct cudnnConvolutionDescriptorOpaque*;

enum cudnnStatus_t { CUDNN_STATUS_SUCCESS };

inline const char* cudnnGetErrorString(cudnnStatus_t) { return "success"; }

INDEX64_SET_UP_ONLY(CUDNN_STATUS_SUCCESS, cudnnCreate)
INDEX64_SET_UP_ONLY(CUDNN_STATUS_SUCCESS, cudnnDestroy)
INDEX64_SET_UP_ONLY(CUDNN_STATUS_SUCCESS, cudnnSetStream)

INDEX64_LIBRARY_CALL(cudnnStatus_t, cudnnConvolutionForward)
INDEX64_LIBRARY_CALL(cudnnStatus_t, cudnnConvolutionBackwardData)
INDEX64_LIBRARY_CALL(cudnnStatus_t, cudnnConvolutionBackwardFilter)
