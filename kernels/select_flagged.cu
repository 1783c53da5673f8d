// Keeps the items whose flag is not zero, in order, and counts them.
#include "tuned/compaction.cuh"

namespace index64 {

template <typename T>
struct Flagged {
  const uint8_t* flags;

  template <typename Index>
  __device__ unsigned keep(const Pack<T>&, Index first, int count) const {
    const auto mine = load_pack<kPack<T>>(flags + first, count);
    unsigned kept = 0;
#pragma unroll
    for (int i = 0; i < kPack<T>; ++i) kept |= unsigned{mine.at[i] != 0} << i;
    return kept;
  }
};

template <typename T>
IndexWidth select_flagged(const T* in, const uint8_t* flags, T* out, int64_t* selected,
                          int64_t count, void* workspace, int64_t workspace_bytes, IndexWidth width,
                          cudaStream_t stream) {
  return compact(in, out, selected, count, Flagged<T>{flags}, workspace, workspace_bytes, width,
                 stream);
}

}  // namespace index64
