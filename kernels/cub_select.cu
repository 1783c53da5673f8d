// The three selections through cub::DeviceSelect, with the arguments of our own.
#include <cub/device/device_select.cuh>

#include "tuned/packs.cuh"

namespace index64 {

template <typename T>
struct IsBelow {
  Wide<T> threshold;

  __device__ bool operator()(T item) const { return static_cast<Wide<T>>(item) < threshold; }
};

// CUB is called twice: for the size of its scratch memory, then to do the work.
template <typename Select>
void with_scratch(void* workspace, int64_t workspace_bytes, Select select) {
  size_t needed = 0;
  check_cuda(select(nullptr, needed));
  if (needed <= static_cast<size_t>(workspace_bytes)) return check_cuda(select(workspace, needed));
  // What it needs depends on its version and on the GPU, so no caller can know.
  void* scratch = nullptr;
  check_cuda(cudaMalloc(&scratch, needed));
  const cudaError_t status = select(scratch, needed);
  cudaFree(scratch);  // it waits for the selection
  check_cuda(status);
}

// CUB before 2.8.2 may take the count as an int, and would narrow it without a word.
inline auto cub_count(int64_t count) {
#if CUB_VERSION < 200802
  if (count > INT32_MAX) refuse(count, " items are more than this CUB's limit of 2^31 - 1");
  return static_cast<int>(count);
#else
  return count;
#endif
}

template <typename T>
void cub_select_if(const T* in, Wide<T> threshold, T* out, int64_t* selected, int64_t count,
                   void* workspace, int64_t workspace_bytes, cudaStream_t stream) {
  with_scratch(workspace, workspace_bytes, [&](void* scratch, size_t& bytes) {
    return cub::DeviceSelect::If(scratch, bytes, in, out, selected, cub_count(count),
                                 IsBelow<T>{threshold}, stream);
  });
}

template <typename T>
void cub_select_flagged(const T* in, const uint8_t* flags, T* out, int64_t* selected, int64_t count,
                        void* workspace, int64_t workspace_bytes, cudaStream_t stream) {
  with_scratch(workspace, workspace_bytes, [&](void* scratch, size_t& bytes) {
    return cub::DeviceSelect::Flagged(scratch, bytes, in, flags, out, selected, cub_count(count),
                                      stream);
  });
}

template <typename T>
void cub_select_unique(const T* in, T* out, int64_t* selected, int64_t count, void* workspace,
                       int64_t workspace_bytes, cudaStream_t stream) {
  with_scratch(workspace, workspace_bytes, [&](void* scratch, size_t& bytes) {
    return cub::DeviceSelect::Unique(scratch, bytes, in, out, selected, cub_count(count), stream);
  });
}

}  // namespace index64
