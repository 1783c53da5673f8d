// torch's pointwise launches. The real ones split a large tensor into parts that 32 bits can
// address, so here every offset has 64.
#pragma once

#include <ATen/OpMathType.h>
#include <ATen/TensorIterator.h>
#include <ATen/detail/FunctionTraits.h>
#include <c10/core/DynamicCast.h>
#include <thrust/execution_policy.h>

#define GPU_LAMBDA

namespace at::native {
namespace pointwise {

template <size_t Count>
struct Operands {
  static constexpr int kMostDims = 25;
  int dims;
  int64_t sizes[kMostDims], strides[Count][kMostDims];
  char* starts[Count];
  ScalarType types[Count];

  explicit Operands(const TensorIteratorBase& iter) : dims(iter.ndim()) {
    TORCH_INTERNAL_ASSERT(iter.ntensors() == Count && dims <= kMostDims);
    for (size_t which = 0; which < Count; ++which) {
      starts[which] = static_cast<char*>(iter.data_ptr(which));
      types[which] = iter.dtype(which);
      for (int dim = 0; dim < dims; ++dim)
        sizes[dim] = iter.shape()[dim], strides[which][dim] = iter.strides(which)[dim];
    }
  }

  char* at(size_t which, int64_t item) const {
    char* address = starts[which];
    for (int dim = 0; dim < dims; item /= sizes[dim++])
      address += item % sizes[dim] * strides[which][dim];
    return address;
  }

  template <typename T>
  T load(size_t which, int64_t item) const {
    if (types[which] == c10::CppTypeToScalarType<T>::value)
      return *reinterpret_cast<T*>(at(which, item));
    return c10::fetch_and_cast<T>(types[which], at(which, item));
  }

  template <typename T>
  void store(size_t which, int64_t item, T value) const {
    if (types[which] == c10::CppTypeToScalarType<T>::value) {
      *reinterpret_cast<T*>(at(which, item)) = value;
    } else {
      c10::cast_and_store<T>(types[which], at(which, item), value);
    }
  }
};

template <bool IsTuple, typename Function, size_t... Out, size_t... In>
INDEX64_ALGORITHM void run(TensorIteratorBase& iter, const Function& function,
                           std::index_sequence<Out...>, std::index_sequence<In...>) {
  const Operands<sizeof...(Out) + sizeof...(In)> operands(iter);
  const index64::host::Tiling tiling(iter.numel(), 128);
  index64::host::note_library_call();
  index64::host::for_each_tile(
      index64::host::Caller("", 0), tiling, [&](int64_t, int64_t first, int64_t end) {
        for (int64_t item = first; item < end; ++item) {
          const auto result =
              function(operands.template load<
                       std::decay_t<typename function_traits<Function>::template arg<In>::type>>(
                  sizeof...(Out) + In, item)...);
          if constexpr (IsTuple) {
            (operands.store(Out, item, std::get<Out>(result)), ...);
          } else {
            operands.store(0, item, result);
          }
        }
      });
}

}  // namespace pointwise

template <typename Function>
INDEX64_ALGORITHM void gpu_kernel(TensorIteratorBase& iter, const Function& function) {
  const std::make_index_sequence<function_traits<Function>::arity> inputs;
  pointwise::run<false>(iter, function, std::index_sequence<0>(), inputs);
}

// A scalar is an operand whose strides are 0.
#define gpu_kernel_with_scalars gpu_kernel
#define gpu_kernel_nocast gpu_kernel

template <typename Function>
INDEX64_ALGORITHM void gpu_kernel_multiple_outputs(TensorIteratorBase& iter,
                                                   const Function& function) {
  using Traits = function_traits<Function>;
  const std::make_index_sequence<std::tuple_size_v<typename Traits::result_type>> outputs;
  pointwise::run<true>(iter, function, outputs, std::make_index_sequence<Traits::arity>());
}

}  // namespace at::native
