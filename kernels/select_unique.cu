// Keeps the first item of each run of equal items, in order, and counts them.
#include "tuned/compaction.cuh"

namespace index64 {

template <typename T>
struct FirstOfRun {
  const T* in;

  template <typename Index>
  __device__ unsigned keep(const Pack<T>& items, Index first, int) const {
    const auto differ = [](T a, T b) { return static_cast<Wide<T>>(a) != static_cast<Wide<T>>(b); };
    // Narrowed, `first` would also be 0 at 2^32, and start a run there.
    unsigned kept = first == 0 || differ(in[first - 1], items.at[0]);
#pragma unroll
    for (int i = 1; i < kPack<T>; ++i) kept |= unsigned{differ(items.at[i - 1], items.at[i])} << i;
    return kept;
  }
};

template <typename T>
IndexWidth select_unique(const T* in, T* out, int64_t* selected, int64_t count, void* workspace,
                         int64_t workspace_bytes, IndexWidth width, cudaStream_t stream) {
  return compact(in, out, selected, count, FirstOfRun<T>{in}, workspace, workspace_bytes, width,
                 stream);
}

}  // namespace index64
