// Tensor cores. Each lane hands in the address of its part, and the first does the work for all,
// while the others still wait.
#include <cmath>
#include <cstring>

#include "index64_float_formats.h"
#include "internal.h"

namespace index64::host {
namespace {

constexpr int kLanes = 32, kMostElements = 16 * 64;

// Returns every lane's part to the first lane, and null to the others.
template <typename Part>
const Part* const* parts_for_first_lane(const Part& own) {
  const WarpValues& warp = meet_lanes(~0u, reinterpret_cast<uintptr_t>(&own));
  if (warp.present != ~0u)
    trap("a matrix instruction needs all 32 lanes", index64_caller->file, index64_caller->line);
  return current.rank % kLanes ? nullptr : reinterpret_cast<const Part* const*>(warp.lane);
}

template <typename T>
T at(const void* items, int position) {
  T item;
  memcpy(&item, static_cast<const char*>(items) + position * sizeof item, sizeof item);
  return item;
}

int per_register(Element type) {
  constexpr int kCounts[] = {2, 2, 1, 1, 1, 4, 4, 8, 8, 4, 4, 1};
  return kCounts[static_cast<int>(type)];
}

double read(Element type, const void* items, int position) {
  const auto nibble = [&] { return at<uint8_t>(items, position / 2) >> position % 2 * 4 & 15; };
  // clang-format off
  switch (type) {
    case Element::f16: return HalfFormat::widen(at<uint16_t>(items, position));
    case Element::bf16: return BfloatFormat::widen(at<uint16_t>(items, position));
    case Element::tf32: return __builtin_bit_cast(float, at<uint32_t>(items, position) & ~0x1fffu);
    case Element::f32: return at<float>(items, position);
    case Element::f64: return at<double>(items, position);
    case Element::e4m3: return E4M3Format::widen(at<uint8_t>(items, position));
    case Element::e5m2: return E5M2Format::widen(at<uint8_t>(items, position));
    case Element::s4: return (nibble() ^ 8) - 8;
    case Element::u4: return nibble();
    case Element::s8: return at<int8_t>(items, position);
    case Element::u8: return at<uint8_t>(items, position);
    default: return at<int32_t>(items, position);
  }
  // clang-format on
}

void write(Element type, void* items, int position, double value) {
  const auto put = [&](auto item) {
    memcpy(static_cast<char*>(items) + position * sizeof item, &item, sizeof item);
  };
  if (type == Element::f16) put(HalfFormat::narrow(static_cast<float>(value)));
  if (type == Element::f32) put(static_cast<float>(value));
  if (type == Element::f64) put(value);
  if (type == Element::s32) put(static_cast<int32_t>(static_cast<int64_t>(value)));
}

// Where a lane's nth element lies in each matrix, counted row after row. For `mma`, four lanes
// share a row of a, a column of b and a row of c, and their registers take turns along it.
struct Layout {
  const MatrixProduct& shape;

  int in_a(int lane, int nth) const {
    if (shape.is_in_runs) return lane * shape.m * shape.k / kLanes + nth;
    const int width = per_register(shape.a_type), word = nth / width, bands = shape.m / 8;
    const int row = lane / 4 + word % bands * 8;
    return row * shape.k + (word / bands * 4 + lane % 4) * width + nth % width;
  }

  int in_b(int lane, int nth) const {
    if (shape.is_in_runs) return lane * shape.k * shape.n / kLanes + nth;
    const int width = per_register(shape.b_type);
    return ((nth / width * 4 + lane % 4) * width + nth % width) * shape.n + lane / 4;
  }

  int in_c(int lane, int nth) const {
    if (shape.is_in_runs) return lane * shape.m * shape.n / kLanes + nth;
    return (lane / 4 + nth / 2 * 8) * shape.n + lane % 4 * 2 + nth % 2;
  }
};

struct Rows {
  void* row;
  uint32_t* words;
};

}  // namespace

void multiply_matrices(const MatrixProduct& own) {
  const MatrixProduct* const* parts = parts_for_first_lane(own);
  if (!parts) return;
  const int m = own.m, n = own.n, k = own.k;
  const Layout layout{own};
  double a[kMostElements], b[kMostElements], sums[kMostElements];
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int nth = 0; nth < m * k / kLanes; ++nth)
      a[layout.in_a(lane, nth)] = read(own.a_type, parts[lane]->a, nth);
    for (int nth = 0; nth < k * n / kLanes; ++nth)
      b[layout.in_b(lane, nth)] = read(own.b_type, parts[lane]->b, nth);
    for (int nth = 0; nth < m * n / kLanes; ++nth)
      sums[layout.in_c(lane, nth)] = read(own.c_type, parts[lane]->c, nth);
  }
  for (int row = 0; row < m; ++row)
    for (int step = 0; step < k; ++step)
      for (int column = 0; column < n; ++column)
        sums[row * n + column] += a[row * k + step] * b[step * n + column];
  for (int lane = 0; lane < kLanes; ++lane)
    for (int nth = 0; nth < m * n / kLanes; ++nth)
      write(own.d_type, parts[lane]->d, nth, sums[layout.in_c(lane, nth)]);
}

// Lanes 8i to 8i + 7 name the rows of matrix i. Four lanes then share each row, or each column.
void move_matrices(int count, bool is_transposed, bool stores, void* row, uint32_t* words) {
  const Rows own{row, words};
  const Rows* const* parts = parts_for_first_lane(own);
  for (int matrix = 0; parts && matrix < count; ++matrix) {
    for (int item = 0; item < 2 * kLanes; ++item) {
      const int line = is_transposed ? item % 8 : item / 8;
      const int place = is_transposed ? item / 8 : item % 8;
      char* const in_row = static_cast<char*>(parts[8 * matrix + line]->row) + 2 * place;
      char* const in_word = reinterpret_cast<char*>(parts[item / 2]->words + matrix) + item % 2 * 2;
      stores ? memcpy(in_row, in_word, 2) : memcpy(in_word, in_row, 2);
    }
  }
}

}  // namespace index64::host
