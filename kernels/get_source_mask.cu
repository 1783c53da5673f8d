// For each row, `sources[row]` trues and then `targets[row]` falses.
#include "tuned/ragged.cuh"

namespace index64 {

template <typename Length>
struct SourcesThenTargets {
  const Length* sources;
  const Length* targets;

  // Two int32 lengths can add up to more than an int32 holds.
  template <typename Index>
  __device__ Index length(Index row) const {
    return static_cast<Index>(sources[row]) + targets[row];
  }

  template <typename Index>
  __device__ auto values(Index row) const {
    return [count = sources[row]](Index first, int i) {
      return i < up_to(kPack<bool>, first < count ? count - static_cast<Length>(first) : 0);
    };
  }
};

template <typename Length>
IndexWidth get_source_mask(const Length* sources, const Length* targets, int64_t rows, bool* out,
                           int64_t total, void* workspace, int64_t workspace_bytes,
                           IndexWidth width, cudaStream_t stream) {
  return write_ragged(SourcesThenTargets<Length>{sources, targets}, rows, out, total, workspace,
                      workspace_bytes, width, stream);
}

}  // namespace index64
