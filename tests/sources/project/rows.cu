#include "params.h"

template <typename Index>
__global__ void __maxnreg__(64) ROWS(Params p) {
  const Index start = static_cast<Index>(blockIdx.x) * p.shape[1];  // narrow in rows
  for (int c = threadIdx.x; c < p.shape[1]; c += 32) p.y[start + c] = p.x[start + c] + p.bias;
}

void launch_rows(const Params& params, bool wide) {
  const unsigned blocks = static_cast<unsigned>(params.rows);
  if (wide) {
    ROWS<int64_t><<<blocks, 32>>>(params);
  } else {
    ROWS<int><<<blocks, 32>>>(params);
  }
}
