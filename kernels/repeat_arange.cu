// Concatenates 0, 1, ..., length - 1 for each length, in the type of the lengths.
#include "tuned/ragged.cuh"

namespace index64 {

template <typename Length>
struct Ranges {
  const Length* lengths;

  template <typename Index>
  __device__ Length length(Index row) const {
    return lengths[row];
  }

  template <typename Index>
  __device__ auto values(Index) const {
    return [](Length first, int i) { return first + i; };
  }
};

template <typename Length>
IndexWidth repeat_arange(const Length* lengths, int64_t rows, Length* out, int64_t total,
                         void* workspace, int64_t workspace_bytes, IndexWidth width,
                         cudaStream_t stream) {
  return write_ragged(Ranges<Length>{lengths}, rows, out, total, workspace, workspace_bytes, width,
                      stream);
}

}  // namespace index64
