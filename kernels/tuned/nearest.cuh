// Which input position each output position of a nearest-neighbour resize reads.
#pragma once

#include "strips.cuh"

namespace index64 {

enum class Sampling { kCorner, kCentre };  // torch's "nearest" and "nearest-exact"

using ScaleFactors = std::array<double, 3>;  // 0 where none is given

struct Resize {
  Shape5 in, out;
  ScaleFactors factors;
  Sampling sampling;

  int half() const { return sampling == Sampling::kCentre; }

  // A float32 cannot tell positions apart past 2^24, or their centres past 2^23.
  bool is_long(int axis) const {
    return in[2 + axis] > 1 << (24 - half()) || out[2 + axis] > 1 << (24 - half());
  }

  void check() const {
    bool valid = in[0] == out[0] && in[1] == out[1];
    for (int axis = 2; axis < 5; ++axis)
      valid = valid && in[axis] > 0 && out[axis] > 0 && (in[axis] | out[axis]) >> 50 == 0;
    if (!valid)
      refuse("resizing ", in, " to ", out,
             " needs equal N and C, and other sizes from 1 to 2^50 - 1");
  }
};

// torch's float32 formula. Positions are small, so they are int whatever the index type.
struct ShortAxis {
  using Position = int;
  int in, out;
  float centre, scale, inverse;

  ShortAxis(const Resize& resize, int axis)
      : in(resize.in[2 + axis]), out(resize.out[2 + axis]), centre(0.5f * resize.half()) {
    scale = resize.factors[axis] > 0 ? static_cast<float>(1 / resize.factors[axis])
                                     : static_cast<float>(in) / static_cast<float>(out);
    inverse = 1 / scale;
  }

  __device__ int source(int position) const {
    return static_cast<int>(fminf((position + centre) * scale, in - 1));
  }

  // The first output position that reads `position` or a later one. It is found with `source`
  // itself, so that backward is the exact adjoint however the float32 rounds.
  __device__ int first_reader(int position) const {
    if (position >= in) return out;
    int reader = static_cast<int>(fminf(position * inverse + (0.99f - centre), out));
    while (reader > 0 && source(reader - 1) >= position) --reader;
    while (reader < out && source(reader) < position) ++reader;
    return reader;
  }
};

// An axis of any length. A long one is mapped in exact integer arithmetic.
template <typename Index>
struct AnyAxis {
  using Position = Index;
  Index in, out;
  int half;
  bool is_long;
  double ratio, inverse;
  ShortAxis if_short;

  AnyAxis(const Resize& resize, int axis)
      : in(resize.in[2 + axis]),
        out(resize.out[2 + axis]),
        half(resize.half()),
        is_long(resize.is_long(axis)),
        ratio(static_cast<double>(in) / static_cast<double>(out)),
        inverse(1 / ratio),
        if_short(resize, axis) {}

  // numerator / (2 * size), from an estimate that is off by at most 1. The numerator may have
  // wrapped, and so may the product below: their difference is small, and survives that.
  __device__ static Index corrected(double estimate, uint64_t numerator, Index size) {
    const auto guess = static_cast<Index>(estimate);
    const auto rest = static_cast<int64_t>(numerator - 2ull * guess * size);
    return guess - (rest < 0) + (rest - size >= size);
  }

  __device__ Index source(Index position) const {
    if (!is_long) return if_short.source(position);
    return corrected((position + 0.5 * half) * ratio, (2ull * position + half) * in, out);
  }

  __device__ Index first_reader(Index position) const {
    if (!is_long) return if_short.first_reader(position);
    return corrected(position * inverse + (0.75 - 0.5 * half),
                     2ull * position * out + (2ull - half) * in - 1, in);
  }
};

template <typename Axis>
struct Axes {
  Axis d, h, w;

  explicit Axes(const Resize& resize) : d(resize, 0), h(resize, 1), w(resize, 2) {}
};

// Calls `launch` with the cheapest kind of axes that can map this resize.
template <typename Index, typename Launch>
void with_axes(const Resize& resize, Launch launch) {
  if (resize.is_long(0) || resize.is_long(1) || resize.is_long(2)) {
    launch(Axes<AnyAxis<Index>>(resize));
  } else {
    launch(Axes<ShortAxis>(resize));
  }
}

}  // namespace index64
