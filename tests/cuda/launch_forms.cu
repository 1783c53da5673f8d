// Each way to launch, followed by a check that would make an invalid grid look like a refusal.
#include <cuda_runtime.h>

#include <stdexcept>

__global__ void idle() {}

void launch(int form, unsigned height) {
  const dim3 grid(1, height), block(32);
  cudaLaunchConfig_t config = {};
  config.gridDim = grid;
  config.blockDim = block;
  if (form == 0) idle<<<grid, block>>>();
  if (form == 1) cudaLaunchKernel(idle, grid, block, nullptr, 0, nullptr);
  if (form == 2) cudaLaunchKernelEx(&config, idle);
  if (form == 3) cudaLaunchCooperativeKernel(idle, grid, block, nullptr, 0, nullptr);
  if (cudaGetLastError() != cudaSuccess) throw std::runtime_error("the launch failed");
}
