// Concatenates 0, 1, ..., length - 1 for each length, in the type of the lengths.
#include "common/prefix_sum.cuh"

namespace index64::plain {

constexpr int kBatch = 16;  // rows that share a stored start

template <typename Length>
__global__ void total_kernel(const Length* lengths, int64_t rows, int64_t* totals) {
  // Width: the built-ins are unsigned 32-bit, so widen before multiplying, not after.
  const int64_t stride = int64_t{gridDim.x} * blockDim.x;
  for (int64_t batch = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
       batch < (rows + kBatch - 1) / kBatch; batch += stride) {
    int64_t total = 0;  // Width: offsets are 64-bit whatever the type of the lengths.
    for (int64_t row = batch * kBatch; row < min((batch + 1) * kBatch, rows); ++row)
      total += lengths[row];
    totals[batch] = total;
  }
}

// A block writes a batch, row by row.
template <typename Length>
__global__ void write_kernel(const Length* lengths, int64_t rows, const int64_t* starts,
                             Length* out) {
  for (int64_t batch = blockIdx.x; batch * kBatch < rows; batch += gridDim.x) {
    int64_t start = starts[batch];
    for (int64_t row = batch * kBatch; row < min((batch + 1) * kBatch, rows); ++row) {
      const int64_t length = lengths[row];
      // Width: even for an int length, the counter's last step can pass INT_MAX.
      for (int64_t i = threadIdx.x; i < length; i += blockDim.x)
        out[start + i] = static_cast<Length>(i);
      start += length;
    }
  }
}

template <typename Length>
cudaError_t repeat_arange(const Length* lengths, int64_t rows, Length* out, int64_t /* total */,
                          void* workspace, int64_t workspace_bytes, cudaStream_t stream) {
  const int64_t batches = (rows + kBatch - 1) / kBatch;
  if (workspace_bytes / 8 < batches) return cudaErrorInvalidValue;
  auto* starts = static_cast<int64_t*>(workspace);
  total_kernel<<<blocks_for(batches), kThreads, 0, stream>>>(lengths, rows, starts);
  prefix_sum_kernel<<<1, kThreads, 0, stream>>>(starts, batches, nullptr);
  write_kernel<<<blocks_for(batches, 1), 32, 0, stream>>>(lengths, rows, starts, out);
  return cudaGetLastError();
}

}  // namespace index64::plain
