// The idioms of torch extensions, in one file because each build of one is slow.
#include <ATen/AccumulateType.h>
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAMathCompat.h>
#include <torch/csrc/stable/accelerator.h>
#include <torch/csrc/stable/ops.h>
#include <torch/extension.h>

#include <ATen/cuda/Atomic.cuh>
#include <ATen/cuda/DeviceUtils.cuh>
#include <ATen/native/cuda/KernelUtils.cuh>

#define CHECK_CUDA(x) TORCH_CHECK(x.is_cuda(), #x " must be a CUDA tensor")

template <typename T>
using Matrix = torch::PackedTensorAccessor64<T, 2, torch::RestrictPtrTraits>;

template <typename T>
__global__ void relu_and_sum_kernel(const Matrix<T> x, T* y, T* sums) {
  const int64_t row = blockIdx.x;
  at::acc_type<T, true> sum = 0;
  for (int64_t col = threadIdx.x; col < x.size(1); col += blockDim.x) {
    const T value = x[row][col] < T(0) ? T(0) : x[row][col];
    y[row * x.size(1) + col] = value;
    sum += value;
  }
  for (int delta = C10_WARP_SIZE / 2; delta; delta /= 2) sum += WARP_SHFL_DOWN(sum, delta);
  if (threadIdx.x == 0) {
    gpuAtomicAdd(sums + row, T(0));
    at::native::fastAtomicAdd(sums, row, x.size(0), static_cast<T>(sum), true);
  }
}

std::tuple<torch::Tensor, torch::Tensor> relu_and_sum(const torch::Tensor& x) {
  CHECK_CUDA(x);
  TORCH_CHECK(x.device().type() == at::DeviceType::CUDA && x.get_device() == 0);
  const at::TensorArg argument{x, "x", 1};
  at::checkAllSameGPU("relu_and_sum", {argument, argument});
  at::checkBackend("relu_and_sum", {x}, at::Backend::CUDA);
  TORCH_CHECK(x.dim() == 2, "x must be a matrix");
  const at::cuda::OptionalCUDAGuard guard(device_of(x));
  auto y = torch::empty(x.sizes(), x.options());
  auto sums = torch::zeros({x.size(0)}, torch::dtype(x.scalar_type()).device(torch::kCUDA));
  const int threads = at::cuda::getCurrentDeviceProperties()->warpSize;
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "relu_and_sum", [&] {
    relu_and_sum_kernel<scalar_t><<<x.size(0), threads, 0, at::cuda::getCurrentCUDAStream()>>>(
        x.packed_accessor64<scalar_t, 2, torch::RestrictPtrTraits>(), y.data_ptr<scalar_t>(),
        sums.data_ptr<scalar_t>());
    C10_CUDA_KERNEL_LAUNCH_CHECK();
  });
  return {y, sums};
}

std::vector<at::Tensor> make(at::TensorList parts, at::IntArrayRef shape, const at::Scalar& value,
                             at::ScalarType dtype, const std::optional<at::Tensor>& extra) {
  auto grown = at::empty({0}, parts[0].options());
  grown.resize_(shape).zero_();
  return {at::cat(parts), at::full(shape, value, parts[0].options().dtype(dtype)), grown,
          extra.has_value() ? *extra * 2 : at::Tensor()};
}

std::vector<at::Tensor> join_each(std::vector<std::vector<at::Tensor>> lists) {
  C10_CUDA_CHECK(c10::cuda::MaybeSetDevice(lists[0][0].get_device()));
  return {at::cat(lists[0]), at::cat(lists[1])};
}

__global__ void count_kernel(float* out) { out[threadIdx.x] = threadIdx.x; }

torch::stable::Tensor count_like(const torch::stable::Tensor& x) {
  STD_TORCH_CHECK(x.is_cuda());
  const torch::stable::accelerator::DeviceGuard guard(x.get_device_index());
  void* stream = nullptr;
  TORCH_ERROR_CODE_CHECK(aoti_torch_get_current_cuda_stream(x.get_device_index(), &stream));
  torch::stable::Tensor out = torch::stable::empty_like(x);
  count_kernel<<<1, x.numel(), 0, static_cast<cudaStream_t>(stream)>>>(
      out.mutable_data_ptr<float>());
  STD_CUDA_KERNEL_LAUNCH_CHECK();
  return out;
}

TORCH_LIBRARY(index64_test, library) { library.def("relu_and_sum", &relu_and_sum); }

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  module.def("relu_and_sum", &relu_and_sum, py::arg("x"));
}
