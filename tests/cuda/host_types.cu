// Compiled, never run. Each type leaves its name in an undefined symbol, for test_host_types.py.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda_runtime.h>

#include <type_traits>
#include <utility>

#define ANYWHERE __host__ __device__

// `Part` is the number of an argument, or -1 for a result.
template <int Row, int Arguments, int Part, typename T>
ANYWHERE T* seen_type();

template <int Row, typename T>
ANYWHERE void note() {
  seen_type<Row, 0, -1, std::decay_t<T>>();
}

template <long long... Values>
struct Numbers {};

// An argument that notes the type of the parameter that takes it.
template <int Row, int Arguments, int Part>
struct Spy {
  template <typename T>
  ANYWHERE operator T() const {
    return *seen_type<Row, Arguments, Part, T>();
  }
};
struct Any {};

template <int Row, int Arguments, int Part, typename T>
ANYWHERE auto argument() {
  if constexpr (std::is_same_v<T, Any>) {
    return Spy<Row, Arguments, Part>{};
  } else {
    return T{};
  }
}

#define CALLS(space, attempt)                                                                   \
  template <int Row, typename Function, typename... T, int... Part>                             \
  space auto attempt(std::integer_sequence<int, Part...>, int)                                  \
      -> decltype(void(Function::call(argument<Row, sizeof...(T), Part, T>()...))) {            \
    using Result = decltype(Function::call(argument<Row, sizeof...(T), Part, T>()...));         \
    seen_type<Row, sizeof...(T), -1, std::decay_t<Result>>();                                   \
    if (seen_type<0, 0, -1, void>()) Function::call(argument<Row, sizeof...(T), Part, T>()...); \
  }                                                                                             \
  template <int Row, typename Function, typename... T, typename Parts>                          \
  space void attempt(Parts, long) {}
CALLS(__host__, attempt_on_host)
CALLS(__device__, attempt_on_device)

// Calls the function if it takes such arguments.
#define ATTEMPT(side, row, name, count, ...) \
  attempt_on_##side<row, Call_##name, ##__VA_ARGS__>(std::make_integer_sequence<int, count>{}, 0)
#define FUNCTION(side, name)                                        \
  struct Call_##name {                                              \
    template <typename... A>                                        \
    __##side##__ static auto call(A... a) -> decltype(name(a...)) { \
      return name(a...);                                            \
    }                                                               \
  }

#define TYPE(...) note<__LINE__, decltype(__VA_ARGS__)>()
#define IS(T, ...) note<__LINE__, std::is_same<T, decltype(__VA_ARGS__)>::type>()

#ifdef __CUDACC__
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_pipeline.h>

#include <cub/block/block_reduce.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cuda/functional>
#include <cuda/std/functional>

namespace cg = cooperative_groups;

__global__ void builtins() {
  TYPE(threadIdx.x);
  TYPE(blockIdx.y);
  TYPE(blockDim.z);
  TYPE(gridDim.x);
  TYPE(warpSize);
  TYPE(blockIdx.x * warpSize);
  TYPE(dim3().x);
  TYPE(clock());
}

__global__ void groups() {
  const cg::thread_block block = cg::this_thread_block();
  const cg::grid_group grid = cg::this_grid();
  const cg::thread_group any = block, whole = grid;
  const cg::coalesced_group active = cg::coalesced_threads();
  const auto tile = cg::tiled_partition<8>(block);
  const cg::thread_block_tile<8> erased = tile;
  TYPE(any.size());
  TYPE(any.num_threads());
  TYPE(whole.thread_rank());
  TYPE(block.size());
  TYPE(block.num_threads());
  TYPE(block.thread_rank());
  TYPE(block.group_index());
  TYPE(block.thread_index());
  TYPE(block.dim_threads());
  TYPE(block.group_dim());
  TYPE(grid.size());
  TYPE(grid.num_threads());
  TYPE(grid.num_blocks());
  TYPE(grid.thread_rank());
  TYPE(grid.block_rank());
  TYPE(grid.thread_index());
  TYPE(grid.block_index());
  TYPE(grid.dim_threads());
  TYPE(grid.dim_blocks());
  TYPE(active.size());
  TYPE(active.num_threads());
  TYPE(active.thread_rank());
  TYPE(active.meta_group_rank());
  TYPE(active.meta_group_size());
  TYPE(active.ballot(1));
  TYPE(active.shfl(short{}, 0));
  TYPE(tile.size());
  TYPE(tile.thread_rank());
  TYPE(tile.meta_group_rank());
  TYPE(tile.meta_group_size());
  TYPE(tile.any(1));
  TYPE(tile.match_any(1L));
  TYPE(tile.shfl_xor(1L, 1));
  TYPE(erased.thread_rank());
  TYPE(erased.meta_group_rank());
  TYPE(cg::this_thread().size());
  IS(cg::thread_group, cg::tiled_partition(block, 8));
  IS(cg::thread_group, cg::tiled_partition(any, 8));
  IS(cg::thread_group, cg::tiled_partition(erased, 4));
  IS(cg::coalesced_group, cg::tiled_partition(active, 8));
  IS(cg::coalesced_group, cg::binary_partition(tile, true));
  TYPE(cg::thread_rank(any));
  TYPE(cg::thread_rank(block));
  TYPE(cg::thread_rank(grid));
  TYPE(cg::thread_rank(tile));
  TYPE(cg::group_size(any));
  TYPE(cg::group_size(block));
  TYPE(cg::group_size(grid));
  TYPE(cg::group_size(active));
  TYPE(cg::reduce(tile, 1L, cg::plus<long>()));
  TYPE(cg::inclusive_scan(tile, short{}));
  TYPE(cg::exclusive_scan(tile, 1L));
}

// CUDA 13 has the functors of libcu++ in place of CUB's.
#if CUB_VERSION >= 300000
using Sum = cuda::std::plus<>;
using Max = cuda::maximum<>;
using Min = cuda::minimum<>;
#else
using cub::Max, cub::Min, cub::Sum;
#endif

__global__ void functors() {
  TYPE(cuda::maximum<int>()(1L, 2L));
  TYPE(cuda::minimum<long>()(1, 2));
  TYPE(cuda::maximum<>()(1, 2L));
  TYPE(cuda::minimum<>()(1, 2u));
  TYPE(cuda::maximum<>()(short{}, short{}));
  TYPE(cuda::std::plus<int>()(1L, 2L));
  TYPE(cg::plus<int>()(1L, 2L));
  TYPE(cg::less<long>()(1, 2));
  TYPE(Sum()(1, 2L));
  TYPE(Sum()(short{}, short{}));
  TYPE(Max()(1, 2u));
  TYPE(Min()(short{}, short{}));
  TYPE(cub::ArgMax()(cub::KeyValuePair<int, float>(), cub::KeyValuePair<int, float>()).key);
  TYPE(cub::BlockReduce<int, 64>().Sum(1L));
  TYPE(cub::BlockReduce<long, 64>().Reduce(1, Max()));
  __shared__ cub::WarpReduce<int>::TempStorage storage;
  TYPE(cub::WarpReduce<int>(storage).Sum(1L));
}
#endif
