// Threads that work together. Each kernel fills one row per expression, with a column per thread.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <cub/block/block_load.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>
#include <cuda/functional>

namespace cg = cooperative_groups;

constexpr int kThreads = 96;
constexpr unsigned kAll = 0xffffffffu;

struct Rows {
  int64_t* next;
  __device__ void add(int64_t value) {
    *next = value;
    next += kThreads;
  }
};

__global__ void __launch_bounds__(kThreads) warps(const int* in, int64_t* out) {
  const int x = in[threadIdx.x];
  Rows rows{out + threadIdx.x};
  rows.add(__shfl_sync(kAll, x, 11, 8));
  rows.add(__shfl_up_sync(kAll, x, 3, 16));
  rows.add(__shfl_down_sync(kAll, x, 5));
  rows.add(__shfl_xor_sync(kAll, x * (1LL << 33), 6));
  rows.add(__ballot_sync(kAll, x % 2));
  rows.add(__any_sync(kAll, threadIdx.x == 40));
  rows.add(__all_sync(kAll, threadIdx.x != 40));
  rows.add(__match_any_sync(kAll, x % 3));
  rows.add(__syncthreads_count(x % 2));
  rows.add(__syncthreads_and(threadIdx.x != 40));
  rows.add(__syncthreads_or(threadIdx.x == 40));
}

// The even lanes reach the shuffle while the odd ones are still in the branch.
__global__ void branches(const int* in, int64_t* out) {
  const int x = in[threadIdx.x];
  int sum = 0;
  if (x % 2) sum = cg::reduce(cg::coalesced_threads(), x, cg::plus<int>());
  Rows rows{out + threadIdx.x};
  rows.add(sum);
  rows.add(__shfl_xor_sync(kAll, sum, 1));
}

__global__ void groups(const int* in, int64_t* out) {
  const cg::thread_block block = cg::this_thread_block();
  const cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
  const auto tile = cg::tiled_partition<8>(warp);
  static __shared__ int reversed[kThreads];
  const int x = in[block.thread_rank()];
  reversed[block.size() - 1 - block.thread_rank()] = x;
  block.sync();
  Rows rows{out + cg::this_grid().thread_rank()};
  rows.add(reversed[block.thread_rank()]);
  rows.add(warp.meta_group_rank() * 10 + warp.meta_group_size());
  rows.add(tile.meta_group_rank() * 10 + tile.thread_rank());
  rows.add(cg::reduce(warp, x, cg::plus<int>()));
  rows.add(cg::reduce(tile, x, cg::greater<int>()));
  rows.add(cg::inclusive_scan(tile, x));
  rows.add(cg::exclusive_scan(warp, x));
  rows.add(tile.shfl(x, 2));
  rows.add(tile.shfl_down(x, 3));
  rows.add(tile.ballot(x % 2));
  const cg::thread_group any = block, part = cg::tiled_partition(any, 4);
  rows.add(any.thread_rank() * 1000 + any.size());
  rows.add(cg::thread_rank(part) * 10 + part.size());
  rows.add(cg::this_grid().thread_index().y * 100 + cg::this_grid().dim_threads().z);
  rows.add(cuda::maximum<int>()(int64_t{x} + (1LL << 32), 500));
}

// Wider than one exchange between lanes, and sensitive to order.
struct Ends {
  int64_t first, last;
};
struct Join {
  __device__ Ends operator()(const Ends& a, const Ends& b) const { return {a.first, b.last}; }
};

struct RunningTotal {
  int total;
  __device__ int operator()(int aggregate) {
    total += aggregate;
    return total - aggregate;
  }
};

__global__ void collectives(const int* in, int64_t* out) {
  using Reduce = cub::BlockReduce<int, kThreads>;
  using Scan = cub::BlockScan<int, kThreads>;
  using WarpReduce = cub::WarpReduce<int, 16>;
  using WarpScan = cub::WarpScan<Ends>;
  __shared__ Reduce::TempStorage for_reduce;
  __shared__ Scan::TempStorage for_scan;
  __shared__ WarpReduce::TempStorage for_warp_reduce[kThreads / 16];
  __shared__ WarpScan::TempStorage for_warp_scan[kThreads / 32];
  const int x = in[threadIdx.x];
  Rows rows{out + threadIdx.x};

  const int total = Reduce(for_reduce).Sum(x, 50);
  rows.add(threadIdx.x == 0 ? total : 0);
  const int part = WarpReduce(for_warp_reduce[threadIdx.x / 16]).Sum(x, 9);
  rows.add(threadIdx.x % 16 == 0 ? part : 0);

  int scanned, aggregate;
  Scan(for_scan).InclusiveSum(x, scanned, aggregate);
  rows.add(scanned);
  rows.add(aggregate);
  __syncthreads();
  Scan(for_scan).ExclusiveScan(x, scanned, 7, [](int a, int b) { return max(a, b); });
  rows.add(scanned);

  Ends ends;
  WarpScan(for_warp_scan[threadIdx.x / 32]).InclusiveScan(Ends{x, x}, ends, Join{});
  rows.add(ends.first * 1000 + ends.last);
}

__global__ void tiled_scan(const int* in, int* out, int n) {
  constexpr int kItems = 3;
  using Load = cub::BlockLoad<int, kThreads, kItems, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using Store = cub::BlockStore<int, kThreads, kItems, cub::BLOCK_STORE_WARP_TRANSPOSE>;
  using Scan = cub::BlockScan<int, kThreads>;
  __shared__ union {
    Load::TempStorage load;
    Scan::TempStorage scan;
    Store::TempStorage store;
  } storage;
  RunningTotal prefix{0};
  for (int start = 0; start < n; start += kThreads * kItems) {
    int items[kItems];
    Load(storage.load).Load(in + start, items, n - start, 0);
    __syncthreads();
    Scan(storage.scan).ExclusiveSum(items, items, prefix);
    __syncthreads();
    Store(storage.store).Store(out + start, items, n - start);
    __syncthreads();
  }
}

__global__ void atomics(int* integers, float* real, __half* halves) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(integers, 3);
  atomicMax(integers + 1, i);
  atomicMin(integers + 2, -i);
  atomicInc(reinterpret_cast<unsigned*>(integers + 3), 999);
  int seen = 0, expected;
  do {
    expected = seen;
    seen = atomicCAS(integers + 4, expected, expected + 1);
  } while (seen != expected);
  atomicAdd(real, 0.5f);
  if (threadIdx.x < 3) atomicAdd(halves + threadIdx.x % 2, __half(1));
}

__constant__ int weights[4];

__global__ void weigh_indices(int* out) {
  const uint3 block = blockIdx;
  const dim3 grid = gridDim;
  const unsigned place =
      ((block.z * grid.y + block.y) * grid.x + block.x) * blockDim.y + threadIdx.y;
  out[place] +=
      weights[0] * block.x + weights[1] * block.y + weights[2] * block.z + weights[3] * threadIdx.y;
}

#define RETURN_ON_ERROR(call) \
  if (const cudaError_t error = (call)) return error

// Launches in each of three ways.
int use_runtime(int* out) {
  dim3 gridDim(2, 3, 4), blockDim(1, 5);
  const size_t bytes = gridDim.x * gridDim.y * gridDim.z * blockDim.y * sizeof(int);
  const int values[] = {1, 10, 100, 1000};
  cudaStream_t stream;
  int* scratch;
  RETURN_ON_ERROR(cudaStreamCreate(&stream));
  RETURN_ON_ERROR(cudaMemcpyToSymbol(weights, values, sizeof values));
  RETURN_ON_ERROR(cudaMalloc(&scratch, bytes));
  RETURN_ON_ERROR(cudaMemsetAsync(scratch, 0, bytes, stream));
  weigh_indices<<<gridDim, blockDim, 0, stream>>>(scratch);
  void* arguments[] = {&scratch};
  RETURN_ON_ERROR(cudaLaunchKernel(weigh_indices, gridDim, blockDim, arguments, 0, stream));
  const cudaLaunchConfig_t config{gridDim, blockDim, 0, stream, nullptr, 0};
  RETURN_ON_ERROR(cudaLaunchKernelEx(&config, weigh_indices, scratch));
  RETURN_ON_ERROR(cudaMemcpyAsync(out, scratch, bytes, cudaMemcpyDeviceToDevice, stream));
  RETURN_ON_ERROR(cudaStreamSynchronize(stream));
  RETURN_ON_ERROR(cudaFree(scratch));
  return cudaStreamDestroy(stream);
}

bool refuses_to_overrun_a_symbol() {
  const int values[5] = {};
  return cudaMemcpyToSymbol(weights, values, sizeof values) == cudaErrorInvalidValue &&
         cudaGetLastError() == cudaErrorInvalidValue && cudaGetLastError() == cudaSuccess;
}

// Copies all but the last two columns, and fills the last.
int copy_rows(const uint8_t* in, uint8_t* out, size_t rows, size_t in_pitch, size_t pitch) {
  RETURN_ON_ERROR(cudaMemset2D(out + pitch - 1, pitch, 7, 1, rows));
  const cudaError_t error =
      cudaMemcpy2D(out, pitch, in, in_pitch, pitch - 2, rows, cudaMemcpyDeviceToDevice);
  cudaGetLastError();
  return error;
}
