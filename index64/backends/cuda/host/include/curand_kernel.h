// Enough of cuRAND's device API for a file to build. Every call traps.
#pragma once

#include "curand.h"

struct curandStateXORWOW {
  unsigned words[12];
};
using curandStateXORWOW_t = curandStateXORWOW;

struct curandStatePhilox4_32_10 {
  unsigned words[16];
};
using curandStatePhilox4_32_10_t = curandStatePhilox4_32_10;

using curandState = curandStateXORWOW;
using curandState_t = curandStateXORWOW;

INDEX64_LIBRARY_CALL(void, curand_init)
INDEX64_LIBRARY_CALL(unsigned, curand)
INDEX64_LIBRARY_CALL(uint4, curand4)
INDEX64_LIBRARY_CALL(float, curand_uniform)
INDEX64_LIBRARY_CALL(float, curand_normal)
INDEX64_LIBRARY_CALL(double, curand_uniform_double)
INDEX64_LIBRARY_CALL(double, curand_normal_double)
INDEX64_LIBRARY_CALL(float2, curand_normal2)
INDEX64_LIBRARY_CALL(double2, curand_uniform2_double)
INDEX64_LIBRARY_CALL(float4, curand_uniform4)
INDEX64_LIBRARY_CALL(float4, curand_normal4)
