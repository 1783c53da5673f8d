#include <torch/extension.h>

__global__ void embed_kernel(const float* table, const int* ids, float* out, int dim) {
  const int64_t token = blockIdx.x;
  const float* row = table + ids[token] * dim;
  for (int c = threadIdx.x; c < dim; c += blockDim.x) out[token * dim + c] = row[c];
}

__global__ void scale_rows_kernel(const float* x, const float* factors, float* out, int64_t cols) {
  const int64_t row = blockIdx.x;
  for (int64_t c = threadIdx.x; c < cols; c += blockDim.x)
    out[row * cols + c] = factors[row] * x[row * cols + c];
}

__global__ void clear_kernel(float* x) { x[blockIdx.x] = 0; }

torch::Tensor embed(const torch::Tensor& table, const torch::Tensor& ids) {
  TORCH_CHECK(table.is_cuda() && ids.numel() <= INT_MAX, "embed takes up to 2^31 - 1 ids");
  torch::Tensor out = torch::empty({ids.numel(), table.size(1)}, table.options());
  embed_kernel<<<ids.numel(), 128>>>(table.data_ptr<float>(), ids.data_ptr<int>(),
                                     out.data_ptr<float>(), table.size(1));
  return out;
}

void scale_rows(torch::Tensor out, const torch::Tensor& x, const torch::Tensor& factors) {
  TORCH_CHECK(x.is_cuda() && x.size(0) <= INT_MAX, "scale_rows takes up to 2^31 - 1 rows");
  scale_rows_kernel<<<x.size(0), 128>>>(x.data_ptr<float>(), factors.data_ptr<float>(),
                                        out.data_ptr<float>(), x.size(1));
}
