// Carries torch's types across. A tensor arrives as the address of its TensorImpl.
#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "index64_entry.h"

// From libtorch_python, whose header would bring in all of Python and pybind11.
struct _object;
__attribute__((visibility("default"))) _object* THPVariable_Wrap(const at::TensorBase& tensor);

INDEX64_PUBLIC _object* index64_wrap_tensor(const at::Tensor* tensor) {
  return THPVariable_Wrap(*tensor);
}

// A checked conversion states a limit on purpose, so it throws as the library's own code does.
void c10::report_overflow(const char* type) {
  throw std::overflow_error(std::string("a value cannot be converted to ") + type +
                            " without overflow");
}

namespace index64::binding {

inline at::Tensor tensor_at(void* address) {
  using Handle = c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;
  return at::Tensor(Handle::reclaim_copy(static_cast<c10::TensorImpl*>(address)));
}

template <typename T>
struct Value<T, std::enable_if_t<std::is_base_of_v<at::TensorBase, T>>> {
  static Type type() { return type_of<void>("tensor"); }
  static T take(const Argument& argument) { return argument.data ? tensor_at(argument.data) : T(); }
  static void give(const T& tensor, Emit to) { to(Event::kTensor, &tensor); }
};

template <typename T>
struct Value<T, std::enable_if_t<std::is_same_v<T, std::vector<at::Tensor>> ||
                                 std::is_same_v<T, at::TensorList>>> {
  static Type type() { return type_of<void>("tensors"); }
  static std::vector<at::Tensor> take(const Argument& argument) {
    std::vector<at::Tensor> tensors;
    for (int64_t index = 0; index < argument.count; ++index)
      tensors.push_back(tensor_at(static_cast<void**>(argument.data)[index]));
    return tensors;
  }
  static void give(const T& tensors, Emit to) {
    to(Event::kOpenList, nullptr);
    for (const at::Tensor& tensor : tensors) to(Event::kTensor, &tensor);
    to(Event::kCloseList, nullptr);
  }
};

// As multi-tensor optimisers take. Each inner list arrives as an Argument of its own.
template <>
struct Value<std::vector<std::vector<at::Tensor>>> {
  using Inner = Value<std::vector<at::Tensor>>;
  static Type type() { return type_of<void>("tensor_lists"); }
  static std::vector<std::vector<at::Tensor>> take(const Argument& argument) {
    std::vector<std::vector<at::Tensor>> lists;
    for (int64_t index = 0; index < argument.count; ++index)
      lists.push_back(Inner::take(static_cast<const Argument*>(argument.data)[index]));
    return lists;
  }
  static void give(const std::vector<std::vector<at::Tensor>>& lists, Emit to) {
    to(Event::kOpenList, nullptr);
    for (const auto& tensors : lists) Inner::give(tensors, to);
    to(Event::kCloseList, nullptr);
  }
};

#ifdef INDEX64_STABLE_ABI
// A stable tensor's handle is the address of an at::Tensor, which it owns.
template <>
struct Value<torch::stable::Tensor> {
  static Type type() { return type_of<void>("tensor"); }
  static torch::stable::Tensor take(const Argument& argument) {
    auto* tensor = new at::Tensor(Value<at::Tensor>::take(argument));
    return torch::stable::Tensor(reinterpret_cast<AtenTensorHandle>(tensor));
  }
  static void give(const torch::stable::Tensor& tensor, Emit to) {
    to(Event::kTensor, tensor.get());
  }
};
#endif

template <>
struct Value<c10::SymInt> {
  static Type type() { return Value<int64_t>::type(); }
  static c10::SymInt take(const Argument& argument) { return Value<int64_t>::take(argument); }
  static void give(const c10::SymInt& value, Emit to) {
    Value<int64_t>::give(value.expect_int(), to);
  }
};

// A dtype arrives as an empty tensor that has it.
template <>
struct Value<at::ScalarType> {
  static Type type() { return type_of<void>("dtype"); }
  static at::ScalarType take(const Argument& argument) {
    return tensor_at(*static_cast<void**>(argument.data)).scalar_type();
  }
  static void give(at::ScalarType, Emit to) { to(Event::kNone, nullptr); }
};

template <>
struct Value<at::Scalar> {
  static Type type() { return type_of<double>("number"); }
  // The count says which: 0 for a double, 1 for an int64_t.
  static at::Scalar take(const Argument& argument) {
    if (argument.count) return *static_cast<const int64_t*>(argument.data);
    return *static_cast<const double*>(argument.data);
  }
  static void give(const at::Scalar& value, Emit to) { Value<double>::give(value.toDouble(), to); }
};

}  // namespace index64::binding
