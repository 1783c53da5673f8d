// Which input position each output position of a nearest-neighbour resize reads.
#pragma once

#include "strips.cuh"

namespace index64 {

enum class Sampling { kCorner, kCentre };  // torch's "nearest" and "nearest-exact"

using ScaleFactors = std::array<double, 3>;  // 0 where none is given

template <typename Index>
struct NearestAxis {
  Index in, out;
  int half;  // 1 to sample at pixel centres
  // A float32 cannot tell positions apart past 2^24, or their centres past 2^23.
  bool is_long;
  float scale;
  double ratio, inverse;

  NearestAxis(const Shape5& in_shape, const Shape5& out_shape, ScaleFactors factors, int axis,
              Sampling sampling)
      : in(in_shape[2 + axis]), out(out_shape[2 + axis]), half(sampling == Sampling::kCentre) {
    is_long = (in > out ? in : out) > (1 << (24 - half));
    scale = factors[axis] > 0 ? static_cast<float>(1 / factors[axis])
                              : static_cast<float>(in) / static_cast<float>(out);
    ratio = is_long ? static_cast<double>(in) / static_cast<double>(out) : scale;
    inverse = 1 / ratio;
  }

  __device__ Index source(Index position) const {
    if (!is_long) {
      const float centre = static_cast<float>(static_cast<int>(position)) + 0.5f * half;
      return static_cast<int>(fminf(centre * scale, static_cast<float>(static_cast<int>(in) - 1)));
    }
    // Exactly (2 * position + half) * in / (2 * out). The guess is off by at most 1. The products
    // wrap on purpose: their difference is small, and that survives the wrap.
    const auto guess = static_cast<Index>((static_cast<double>(position) + 0.5 * half) * ratio);
    const uint64_t two = 2;
    const auto rest = static_cast<int64_t>((two * position + half) * in - two * guess * out);
    return guess - (rest < 0) + (rest - out >= out);
  }

  // The first output position that reads `position` or a later one. It is found with `source`
  // itself, so that backward is the exact adjoint however the float32 rounds.
  __device__ Index first_reader(Index position) const {
    if (position >= in) return out;
    const double estimate = static_cast<double>(position) * inverse + 0.49 + 0.5 * (1 - half);
    auto reader = estimate < static_cast<double>(out) ? static_cast<Index>(estimate) : out;
    while (reader > 0 && source(reader - 1) >= position) --reader;
    while (reader < out && source(reader) < position) ++reader;
    return reader;
  }
};

template <typename Index>
struct NearestAxes {
  NearestAxis<Index> d, h, w;

  NearestAxes(const Shape5& in, const Shape5& out, ScaleFactors factors, Sampling sampling)
      : d(in, out, factors, 0, sampling),
        h(in, out, factors, 1, sampling),
        w(in, out, factors, 2, sampling) {}
};

inline void check_resize(const Shape5& in, const Shape5& out) {
  bool valid = in[0] == out[0] && in[1] == out[1];
  for (int axis = 2; axis < 5; ++axis)
    for (const auto size : {in[axis], out[axis]}) valid = valid && size > 0 && size >> 50 == 0;
  if (!valid)
    refuse("resizing ", in, " to ", out, " needs equal N and C, and D, H and W from 1 to 2^50 - 1");
}

}  // namespace index64
