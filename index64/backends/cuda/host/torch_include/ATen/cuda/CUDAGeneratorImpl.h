// torch's CUDA generator. Every call gets the same seed, so that a kernel repeats itself.
#pragma once

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/cuda/PhiloxCudaState.h>
#include <index64_torch_cuda.h>

namespace at {

// It adds no data, so the CPU's generator can be taken for one.
struct CUDAGeneratorImpl : CPUGeneratorImpl {
  static constexpr uint64_t kSeed = 42;
  PhiloxCudaState philox_cuda_state(uint64_t) { return PhiloxCudaState(kSeed, 0); }
  std::pair<uint64_t, uint64_t> philox_engine_inputs(uint64_t) { return {kSeed, 0}; }
};

namespace cuda::detail {

inline const Generator& getDefaultCUDAGenerator(DeviceIndex = -1) {
  return at::detail::getDefaultCPUGenerator();
}

}  // namespace cuda::detail
}  // namespace at
