// A torch extension for x * sigmoid(x). Every size in it is an int64_t, and it is still wrong.
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/extension.h>

constexpr int kThreads = 256;

template <typename scalar_t>
__global__ void gate_kernel(const scalar_t* x, scalar_t* y, int64_t count) {
  const int64_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) {
    const float value = x[i];
    y[i] = value / (1.0f + __expf(-value));
  }
}

torch::Tensor gate(const torch::Tensor& x) {
  TORCH_CHECK(x.is_cuda() && x.is_contiguous(), "x must be a contiguous CUDA tensor");
  const c10::cuda::CUDAGuard guard(x.device());
  torch::Tensor y = torch::empty_like(x);
  const int64_t blocks = (x.numel() + kThreads - 1) / kThreads;
  TORCH_CHECK(blocks <= INT_MAX, "x has too many elements for one grid: ", x.numel());
  if (blocks == 0) return y;
  AT_DISPATCH_FLOATING_TYPES_AND_HALF(x.scalar_type(), "gate", [&] {
    gate_kernel<<<blocks, kThreads, 0, at::cuda::getCurrentCUDAStream()>>>(
        x.data_ptr<scalar_t>(), y.data_ptr<scalar_t>(), x.numel());
    C10_CUDA_KERNEL_LAUNCH_CHECK();
  });
  return y;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("gate", &gate); }
