// What the host cannot run, beside a kernel that it can.
#include <cooperative_groups.h>
#include <cublas_v2.h>
#include <mma.h>

#include <cub/cub.cuh>

__global__ void tensor_cores(float* out) {
  nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> tile;
  nvcuda::wmma::fill_fragment(tile, 1.0f);
  out[0] = tile.x[0];
}

__global__ void special_register(unsigned* out) { asm("mov.u32 %0, %%smid;" : "=r"(*out)); }

__global__ void whole_grid(float*) { cooperative_groups::this_grid().sync(); }

__global__ void ordinary(float* out) { out[0] = 1; }

void run(float* out, int which) {
  cublasHandle_t handle;
  cublasCreate(&handle);
  size_t bytes = 0;
  if (which == 0) ordinary<<<1, 1>>>(out);
  if (which == 1) tensor_cores<<<1, 32>>>(out);
  if (which == 2) special_register<<<1, 1>>>(reinterpret_cast<unsigned*>(out));
  if (which == 3) whole_grid<<<1, 1>>>(out);
  if (which == 4) cublasSscal(handle, 1, out, out, 1);
  if (which == 5)
    cub::DeviceSegmentedRadixSort::SortKeys(nullptr, bytes, out, out, 1, 1, &which, &which);
  cublasDestroy(handle);
}
