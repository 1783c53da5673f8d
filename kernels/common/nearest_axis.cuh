// Which input position each output position reads, on one axis of a nearest-neighbour resize.
#pragma once

#include "blocks.cuh"

namespace index64::plain {

struct NearestAxis {
  int64_t in, out;
  int half;  // 1 to sample at the centre of each output position, as "nearest-exact" does
  bool is_long;
  float scale;

  // `factor` is 0 where none is given.
  NearestAxis(int64_t in, int64_t out, double factor, int half)
      : in(in),
        out(out),
        half(half),
        // Width: a float32 cannot tell positions apart past 2^24, or their centres past 2^23.
        is_long(max(in, out) > 1 << (24 - half)),
        scale(factor > 0 ? static_cast<float>(1 / factor) : 1.0f * in / out) {}

  __device__ int64_t source(int64_t position) const {
    if (!is_long) return min(static_cast<int64_t>((position + 0.5f * half) * scale), in - 1);
    // Width: a position times a size can pass even 64 bits.
    return static_cast<int64_t>(static_cast<__int128>(2 * position + half) * in / (2 * out));
  }

  // The first output position that reads `position` or a later one: a guess, put right by `source`.
  __device__ int64_t first_reader(int64_t position) const {
    if (position >= in) return out;
    const double step = is_long ? 1.0 * in / out : scale;
    int64_t reader = min(static_cast<int64_t>(position / step), out);
    while (reader > 0 && source(reader - 1) >= position) --reader;
    while (reader < out && source(reader) < position) ++reader;
    return reader;
  }
};

}  // namespace index64::plain
