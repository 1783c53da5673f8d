// Keeps the items below a threshold, in order, and counts them.
#include "tuned/compaction.cuh"

namespace index64 {

template <typename T>
struct Below {
  Wide<T> threshold;

  template <typename Index>
  __device__ unsigned keep(const Pack<T>& items, Index, int) const {
    unsigned kept = 0;
#pragma unroll
    for (int i = 0; i < kPack<T>; ++i)
      kept |= unsigned{static_cast<Wide<T>>(items.at[i]) < threshold} << i;
    return kept;
  }
};

template <typename T>
IndexWidth select_if(const T* in, Wide<T> threshold, T* out, int64_t* selected, int64_t count,
                     void* workspace, int64_t workspace_bytes, IndexWidth width,
                     cudaStream_t stream) {
  return compact(in, out, selected, count, Below<T>{threshold}, workspace, workspace_bytes, width,
                 stream);
}

}  // namespace index64
