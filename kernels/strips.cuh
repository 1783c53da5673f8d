// Splits a stack of volumes into strips: a few columns of a few rows, one strip per thread.
// What depends on the column alone is then worked out once for all the rows.
#pragma once

#include <array>

#include "packs.cuh"

namespace index64 {

using Shape5 = std::array<int64_t, 5>;  // N, C, D, H, W

constexpr int kStripRows = 8;

template <int kColumns>
auto strip_count(const Shape5& shape) {
  const auto rows = element_count({shape[0], shape[1], shape[2], shape[3]});
  return divide_up(rows, kStripRows) * divide_up(shape[4], kColumns);
}

template <typename Index>
struct Row {
  Index plane, d, h;
  Index offset;  // of the strip's first element in this row
};

template <typename Index, int kColumns>
struct Strips {
  Index count, rows, width;
  Divider<Index> per_row, height, depth;

  explicit Strips(const Shape5& shape)
      : count(strip_count<kColumns>(shape)),
        rows(shape[0] * shape[1] * shape[2] * shape[3]),
        width(shape[4]),
        per_row(divide_up(shape[4], kColumns)),
        height(shape[3]),
        depth(shape[2]) {}

  // Calls `work(col, columns, for_each_row)` for each of this thread's strips.
  template <typename Work>
  __device__ void for_each(Work work) const {
    for_each_item(count, [&](auto item) {
      const auto strip = per_row.divide(item);
      const Index first_row = strip.quotient * kStripRows;
      const Index col = strip.remainder * kColumns;
      work(col, up_to(kColumns, width - col), [&](auto visit) {
        const auto slice = height.divide(first_row);
        const auto volume = depth.divide(slice.quotient);
        Row<Index> row{volume.quotient, volume.remainder, slice.remainder, first_row * width + col};
        for (int left = up_to(kStripRows, rows - first_row);;) {
          visit(row);
          if (--left == 0) return;  // before the offset steps past the end
          row.offset += width;
          if (++row.h < height.divisor) continue;
          row.h = 0;
          if (++row.d == depth.divisor) row.d = 0, ++row.plane;
        }
      });
    });
  }
};

}  // namespace index64
