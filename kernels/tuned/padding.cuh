// The shapes of a replication pad, shared by its forward and its backward kernel.
#pragma once

#include <array>

#include "rows.cuh"

namespace index64 {

struct Padding {
  using Shape = std::array<int64_t, 3>;  // N, C, W

  int64_t in_width, out_width, in_count, out_count;
  int64_t left;

  Padding(Shape shape, std::array<int64_t, 2> sides) : in_width(shape[2]) {
    const __int128 width = static_cast<__int128>(in_width) + sides[0] + sides[1];
    if (in_width < 1 || width < 1 || width > INT64_MAX / 2 || in_width > INT64_MAX / 2)
      refuse("padding ", shape, " by ", sides, " needs both widths to be from 1 to 2^62 - 1");
    out_width = static_cast<decltype(out_width)>(width);
    in_count = element_count(shape);
    out_count = element_count({shape[0], shape[1], out_width});
    // Beyond these, every column reads the same edge anyway.
    left = sides[0] < -in_width ? -in_width : sides[0] > out_width ? out_width : sides[0];
  }

  // A column shifted by the padding can reach the sum of the widths.
  auto reach() const { return in_width + out_width; }
};

}  // namespace index64
