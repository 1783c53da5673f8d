// A launcher that leans on torch: a copy, a generator and gpu_kernel.
#include <ATen/cuda/CUDAGeneratorImpl.h>
#include <ATen/native/TensorIterator.h>
#include <torch/extension.h>

#include <ATen/native/cuda/Loops.cuh>

template <typename Index>
__global__ void halve(const float* x, float* y, int cols) {
  const Index at = static_cast<Index>(blockIdx.x) * cols + threadIdx.x;  // narrow in torch
  y[at] = x[at] * (FLT_MAX / FLT_MAX / 2);
}

torch::Tensor halve_and_add(torch::Tensor x, bool wide) {
  auto* generator = at::get_generator_or_default<at::CUDAGeneratorImpl>(
      std::nullopt, at::cuda::detail::getDefaultCUDAGenerator());
  generator->philox_cuda_state(4);
  const auto dense = x.to(torch::kFloat).contiguous();
  auto y = torch::empty_like(dense), out = torch::empty_like(dense);
  const auto kernel = wide ? halve<int64_t> : halve<int>;
  kernel<<<x.size(0), x.size(1)>>>(dense.data_ptr<float>(), y.data_ptr<float>(), x.size(1));
  auto iterator = at::TensorIteratorConfig().add_output(out).add_input(y).add_input(dense).build();
  at::native::gpu_kernel(iterator, [] GPU_LAMBDA(float a, float b) { return a + b; });
  return out;
}
