// What the host cannot run, beside a kernel that it can.
#include <cooperative_groups.h>
#include <cublas_v2.h>

__global__ void textured(float* out) { out[0] = tex1Dfetch<float>(cudaTextureObject_t{}, 0); }

__global__ void special_register(unsigned* out) { asm("mov.u32 %0, %%smid;" : "=r"(*out)); }

__global__ void whole_grid(float*) { cooperative_groups::this_grid().sync(); }

__global__ void ordinary(float* out) { out[0] = 1; }

void run(float* out, int which) {
  cublasHandle_t handle;
  cublasCreate(&handle);
  if (which == 0) ordinary<<<1, 1>>>(out);
  if (which == 1) textured<<<1, 1>>>(out);
  if (which == 2) special_register<<<1, 1>>>(reinterpret_cast<unsigned*>(out));
  if (which == 3) whole_grid<<<1, 1>>>(out);
  if (which == 4) cublasSscal(handle, 1, out, out, 1);
  if (which == 5) cudaGraphLaunch(nullptr, nullptr);
  cublasDestroy(handle);
}
