// How a launcher declines: an exception whose text gives the shapes and the limit.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <type_traits>

namespace index64 {

template <typename Part>
std::string text_of(const Part& part) {
  if constexpr (std::is_arithmetic_v<Part>) {
    return std::to_string(part);
  } else if constexpr (std::is_convertible_v<Part, std::string>) {
    return part;
  } else {
    std::string sizes;
    for (const auto size : part) sizes += (sizes.empty() ? "" : ", ") + std::to_string(size);
    return "(" + sizes + ")";
  }
}

// Parts are text, numbers and shapes.
template <typename... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  std::string message;
  ((message += text_of(parts)), ...);
  throw std::invalid_argument(message);
}

inline void check_cuda(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

// A shape's element count. Even 64 bits can overflow, so every product is checked.
template <typename Shape = std::initializer_list<int64_t>>
int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const auto size : shape)
    if (size < 0 || __builtin_mul_overflow(count, size, &count))
      refuse("shape ", shape, " must have from 0 to 2^63 - 1 elements");
  return count;
}

}  // namespace index64
