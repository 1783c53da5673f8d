// cuRAND's device API. Philox gives cuRAND's own numbers, and stands in for the other generators.
#pragma once

#include "curand.h"

struct curandStatePhilox4_32_10 {
  uint4 ctr, output;
  uint2 key;
  unsigned STATE;
};
using curandStatePhilox4_32_10_t = curandStatePhilox4_32_10;
struct curandStateXORWOW : curandStatePhilox4_32_10 {};
using curandStateXORWOW_t = curandStateXORWOW;
using curandState = curandStateXORWOW;
using curandState_t = curandStateXORWOW;

inline uint4 curand_Philox4x32_10(uint4 counter, uint2 key) {
  for (int round = 0; round < 10; ++round) {
    const uint64_t a = uint64_t{0xD2511F53} * counter.x, b = uint64_t{0xCD9E8D57} * counter.z;
    counter = {unsigned(b >> 32) ^ counter.y ^ key.x, unsigned(b),
               unsigned(a >> 32) ^ counter.w ^ key.y, unsigned(a)};
    key = {key.x + 0x9E3779B9u, key.y + 0xBB67AE85u};
  }
  return counter;
}

namespace index64::host {

inline void advance(curandStatePhilox4_32_10* state, unsigned __int128 blocks) {
  state->ctr =
      __builtin_bit_cast(uint4, __builtin_bit_cast(unsigned __int128, state->ctr) + blocks);
  state->output = curand_Philox4x32_10(state->ctr, state->key);
}

inline float above_zero_to_one(unsigned bits) { return bits * 0x1p-32f + 0x1p-33f; }

}  // namespace index64::host

inline void skipahead(unsigned long long count, curandStatePhilox4_32_10* state) {
  index64::host::note_counter(count);
  state->STATE += count % 4;
  index64::host::advance(state, count / 4 + state->STATE / 4);
  state->STATE %= 4;
}

inline void curand_init(unsigned long long seed, unsigned long long subsequence,
                        unsigned long long offset, curandStatePhilox4_32_10* state) {
  index64::host::note_counter(seed);
  index64::host::note_counter(subsequence);
  const auto halves = [](unsigned long long whole) {
    return uint2{static_cast<unsigned>(whole), static_cast<unsigned>(whole >> 32)};
  };
  *state = {{0, 0, halves(subsequence).x, halves(subsequence).y}, {}, halves(seed), 0};
  skipahead(offset, state);
}

inline unsigned curand(curandStatePhilox4_32_10* state) {
  const unsigned bits = (&state->output.x)[state->STATE];
  if (++state->STATE == 4) skipahead(0, state);
  return bits;
}

inline float curand_uniform(curandStatePhilox4_32_10* state) {
  return index64::host::above_zero_to_one(curand(state));
}

inline double curand_uniform_double(curandStatePhilox4_32_10* state) {
  return (curand(state) + 1.0) * 0x1p-32;
}

inline float2 curand_normal2(curandStatePhilox4_32_10* state) {
  const float radius = sqrtf(-2 * logf(curand_uniform(state)));
  const float angle = 6.2831855f * curand_uniform(state);
  return {radius * sinf(angle), radius * cosf(angle)};
}

inline float curand_normal(curandStatePhilox4_32_10* state) { return curand_normal2(state).x; }
inline double curand_normal_double(curandStatePhilox4_32_10* state) { return curand_normal(state); }

// Braces fix the order of the draws.
inline uint4 curand4(curandStatePhilox4_32_10* s) {
  return {curand(s), curand(s), curand(s), curand(s)};
}
inline float4 curand_uniform4(curandStatePhilox4_32_10* s) {
  return {curand_uniform(s), curand_uniform(s), curand_uniform(s), curand_uniform(s)};
}
inline double2 curand_uniform2_double(curandStatePhilox4_32_10* s) {
  return {curand_uniform_double(s), curand_uniform_double(s)};
}
inline float4 curand_normal4(curandStatePhilox4_32_10* state) {
  const float2 first = curand_normal2(state), second = curand_normal2(state);
  return {first.x, first.y, second.x, second.y};
}
