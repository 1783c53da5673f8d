// Enough of cuRAND's host API for a file to build. Drawing numbers traps.
#pragma once

#include "cuda_runtime.h"

using curandGenerator_t = struct curandGeneratorOpaque*;

enum curandStatus_t { CURAND_STATUS_SUCCESS };
enum curandRngType_t {
  CURAND_RNG_PSEUDO_DEFAULT,
  CURAND_RNG_PSEUDO_XORWOW,
  CURAND_RNG_PSEUDO_PHILOX4_32_10
};

INDEX64_SET_UP_ONLY(CURAND_STATUS_SUCCESS, curandCreateGenerator)
INDEX64_SET_UP_ONLY(CURAND_STATUS_SUCCESS, curandDestroyGenerator)
INDEX64_SET_UP_ONLY(CURAND_STATUS_SUCCESS, curandSetPseudoRandomGeneratorSeed)
INDEX64_SET_UP_ONLY(CURAND_STATUS_SUCCESS, curandSetStream)

INDEX64_LIBRARY_CALL(curandStatus_t, curandGenerate)
INDEX64_LIBRARY_CALL(curandStatus_t, curandGenerateUniform)
INDEX64_LIBRARY_CALL(curandStatus_t, curandGenerateUniformDouble)
INDEX64_LIBRARY_CALL(curandStatus_t, curandGenerateNormal)
INDEX64_LIBRARY_CALL(curandStatus_t, curandGenerateNormalDouble)
