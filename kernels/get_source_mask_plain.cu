// For each row, so many trues and then so many falses.
#include "common/prefix_sum.cuh"

namespace index64::plain {

constexpr int kBatch = 16;  // rows that share a stored start

template <typename Length>
__global__ void total_kernel(const Length* sources, const Length* targets, int64_t rows,
                             int64_t* totals) {
  // Width: the built-ins are unsigned 32-bit, so widen before multiplying, not after.
  const int64_t stride = int64_t{gridDim.x} * blockDim.x;
  for (int64_t batch = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
       batch < (rows + kBatch - 1) / kBatch; batch += stride) {
    int64_t total = 0;  // Width: offsets are 64-bit whatever the type of the lengths.
    for (int64_t row = batch * kBatch; row < min((batch + 1) * kBatch, rows); ++row)
      total += int64_t{sources[row]} + targets[row];
    totals[batch] = total;
  }
}

// A block writes a batch, row by row.
template <typename Length>
__global__ void write_kernel(const Length* sources, const Length* targets, int64_t rows,
                             const int64_t* starts, bool* out) {
  for (int64_t batch = blockIdx.x; batch * kBatch < rows; batch += gridDim.x) {
    int64_t start = starts[batch];
    for (int64_t row = batch * kBatch; row < min((batch + 1) * kBatch, rows); ++row) {
      const int64_t length = int64_t{sources[row]} + targets[row];
      // Width: even for an int length, the counter's last step can pass INT_MAX.
      for (int64_t i = threadIdx.x; i < length; i += blockDim.x) out[start + i] = i < sources[row];
      start += length;
    }
  }
}

template <typename Length>
cudaError_t get_source_mask(const Length* sources, const Length* targets, int64_t rows, bool* out,
                            int64_t /* total */, void* workspace, int64_t workspace_bytes,
                            cudaStream_t stream) {
  const int64_t batches = (rows + kBatch - 1) / kBatch;
  if (workspace_bytes / 8 < batches) return cudaErrorInvalidValue;
  auto* starts = static_cast<int64_t*>(workspace);
  total_kernel<<<blocks_for(batches), kThreads, 0, stream>>>(sources, targets, rows, starts);
  prefix_sum_kernel<<<1, kThreads, 0, stream>>>(starts, batches, nullptr);
  write_kernel<<<blocks_for(batches, 1), 32, 0, stream>>>(sources, targets, rows, starts, out);
  return cudaGetLastError();
}

}  // namespace index64::plain
