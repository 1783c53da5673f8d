// Splits a stack of volumes into strips: a few columns of a few rows, one strip per thread.
// What depends on the column alone is then worked out once for all the rows.
#pragma once

#include <array>

#include "packs.cuh"

namespace index64 {

using Shape5 = std::array<int64_t, 5>;  // N, C, D, H, W

// Tall strips share more work, but would leave a small tensor too few threads to fill a GPU.
template <int kColumns>
int strip_height(const Shape5& shape) {
  constexpr int kEnoughThreads = 1 << 17;
  int height = 8;
  while (height > 1 && element_count(shape) < height * kColumns * kEnoughThreads) height /= 2;
  return height;
}

template <int kColumns>
auto strip_count(const Shape5& shape) {
  const auto rows = element_count({shape[0], shape[1], shape[2], shape[3]});
  return divide_up(rows, strip_height<kColumns>(shape)) * divide_up(shape[4], kColumns);
}

// An Offset is a place along one axis. Where axes are short it is 32-bit, whatever the Index.
template <typename Index, typename Offset>
struct Row {
  Index plane;
  Offset d, h;
  Index offset;  // of the strip's first element in this row
};

template <typename Index, typename Offset, int kColumns>
struct Strips {
  Index count, rows;
  Offset width;
  Divider<Index> per_row, height, depth;
  int rows_each;

  explicit Strips(const Shape5& shape)
      : count(strip_count<kColumns>(shape)),
        rows(shape[0] * shape[1] * shape[2] * shape[3]),
        width(shape[4]),
        per_row(divide_up(shape[4], kColumns)),
        height(shape[3]),
        depth(shape[2]),
        rows_each(strip_height<kColumns>(shape)) {}

  // Calls `work(col, columns, for_each_row)` for each of this thread's strips.
  template <typename Work>
  __device__ void for_each(Work work) const {
    for_each_item(count, [&](auto item) {
      const auto strip = per_row.divide(item);
      const Index first_row = strip.quotient * rows_each;
      const Offset col = strip.remainder * kColumns;
      work(col, up_to(kColumns, width - col), [&](auto visit) {
        const auto slice = height.divide(first_row);
        const auto volume = depth.divide(slice.quotient);
        Row<Index, Offset> row{volume.quotient, static_cast<Offset>(volume.remainder),
                               static_cast<Offset>(slice.remainder), first_row * width + col};
        for (int left = up_to(rows_each, rows - first_row);;) {
          visit(row);
          if (--left == 0) return;  // before the offset steps past the end
          row.offset += width;
          if (++row.h < static_cast<Offset>(height.divisor)) continue;
          row.h = 0;
          if (++row.d == static_cast<Offset>(depth.divisor)) row.d = 0, ++row.plane;
        }
      });
    });
  }
};

}  // namespace index64
