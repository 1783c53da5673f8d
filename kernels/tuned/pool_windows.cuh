// Which elements of its plane a pooling window covers. An Offset is a place within one plane.
#pragma once

#include "strips.cuh"

namespace index64 {

using Triple = std::array<int, 3>;

struct Pooling {
  Triple kernel, stride, padding, dilation;
};

template <typename Offset>
struct PoolAxis {
  Offset in;
  int kernel, stride, padding, dilation;

  PoolAxis(const Shape5& shape, const Pooling& pooling, int axis)
      : in(shape[2 + axis]),
        kernel(pooling.kernel[axis]),
        stride(pooling.stride[axis]),
        padding(pooling.padding[axis]),
        dilation(pooling.dilation[axis]) {}

  struct Taps {
    Offset first;
    int count;
  };

  // The taps of one window that fall inside the input.
  __device__ Taps taps(Offset position) const {
    Taps inside{position * stride - padding, kernel};
    while (inside.count > 0 && inside.first < 0) inside.first += dilation, --inside.count;
    while (inside.count > 0 && in - inside.first <= (inside.count - 1) * dilation) --inside.count;
    return inside;
  }
};

// How far each tap of a small window lies from the first. A window that the border does not cut
// is then read in batches, each with its loads in flight together.
struct TapList {
  static constexpr int kMost = 32, kBatch = 4;
  int offsets[kMost] = {};
  int count = 0;  // 0 if the window is not listed

  TapList() = default;

  // For planes of fewer than 2^31 elements.
  TapList(const Shape5& shape, const Pooling& pooling) {
    const Triple &kernel = pooling.kernel, &gap = pooling.dilation;
    for (int axis = 0; axis < 3; ++axis)
      if (kernel[axis] > kMost || (kernel[axis] - 1) * gap[axis] >= shape[2 + axis]) return;
    if (kernel[0] * kernel[1] * kernel[2] > kMost) return;
    for (int i = 0; i < kernel[0]; ++i)
      for (int j = 0; j < kernel[1]; ++j)
        for (int k = 0; k < kernel[2]; ++k)
          offsets[count++] = (i * gap[0] * shape[3] + j * gap[1]) * shape[4] + k * gap[2];
    // The last batch repeats the last tap, which changes no maximum.
    for (int tap = count; tap < kMost; ++tap) offsets[tap] = offsets[count - 1];
  }
};

template <typename Offset>
struct Windows {
  PoolAxis<Offset> depth, height, width;
  Offset plane_size;
  TapList list;

  Windows(const Shape5& shape, const Pooling& pooling)
      : depth(shape, pooling, 0),
        height(shape, pooling, 1),
        width(shape, pooling, 2),
        plane_size(shape[2] * shape[3] * shape[4]),
        list(shape[2] * shape[3] * shape[4] < INT32_MAX ? TapList(shape, pooling) : TapList()) {}
};

}  // namespace index64
