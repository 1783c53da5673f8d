// The common parts of Thrust. Each of its other headers is given this one.
#pragma once

#include <functional>
#include <tuple>

#include "../cuda_runtime.h"
#include "../index64_cuda/algorithms.h"

namespace thrust {

using std::equal_to, std::greater, std::less, std::minus, std::multiplies, std::negate, std::plus;
using std::get, std::make_pair, std::make_tuple, std::pair, std::tie, std::tuple;

#define INDEX64_EXTREME(name, test)                                                           \
  template <typename T = void>                                                                \
  struct name {                                                                               \
    template <typename A, typename B>                                                         \
    auto operator()(const A& a, const B& b) const {                                           \
      return static_cast<std::conditional_t<std::is_void_v<T>, std::common_type_t<A, B>, T>>( \
          test ? b : a);                                                                      \
    }                                                                                         \
  };
INDEX64_EXTREME(maximum, a < b)
INDEX64_EXTREME(minimum, b < a)
#undef INDEX64_EXTREME

struct Policy {
  Policy on(cudaStream_t) const { return *this; }
  template <typename Allocator>
  Policy operator()(const Allocator&) const {
    return *this;
  }
};
constexpr Policy device;
namespace cuda {
constexpr Policy par, par_nosync;
}

template <typename T>
struct device_ptr {
  using value_type = std::remove_cv_t<T>;
  using reference = T&;
  using pointer = T*;
  using difference_type = int64_t;
  using iterator_category = std::random_access_iterator_tag;

  T* address;
  explicit device_ptr(T* given = nullptr) : address(given) {}
  T* get() const { return address; }
  T& operator[](int64_t step) const { return address[step]; }
  T& operator*() const { return *address; }
  device_ptr operator+(int64_t step) const { return device_ptr(address + step); }
  device_ptr operator-(int64_t step) const { return device_ptr(address - step); }
  int64_t operator-(const device_ptr& other) const { return address - other.address; }
  bool operator==(const device_ptr& other) const { return address == other.address; }
  bool operator!=(const device_ptr& other) const { return address != other.address; }
};

template <typename T>
device_ptr<T> device_pointer_cast(T* address) {
  return device_ptr<T>(address);
}
template <typename Pointer>
auto raw_pointer_cast(Pointer address) {
  return &address[0];
}

template <typename T>
class device_vector {
  T* items_ = nullptr;
  size_t size_;

 public:
  explicit device_vector(size_t size = 0, T value = T()) : size_(size) {
    if (cudaMalloc(&items_, size * sizeof(T)) != cudaSuccess) throw std::bad_alloc();
    index64::host::for_all(size, [=, items = items_](int64_t i) { items[i] = value; });
  }
  device_vector(const device_vector&) = delete;
  ~device_vector() { cudaFree(items_); }
  device_ptr<T> data() const { return device_ptr<T>(items_); }
  device_ptr<T> begin() const { return data(); }
  device_ptr<T> end() const { return data() + size_; }
  size_t size() const { return size_; }
  T& operator[](size_t at) const { return items_[at]; }
};

template <typename T>
using counting_iterator = index64::host::Counting<T>;
template <typename T>
counting_iterator<T> make_counting_iterator(T first) {
  return counting_iterator<T>(first);
}
template <typename T>
index64::host::Computed<index64::host::Same<T>> make_constant_iterator(T value) {
  return {{value}};
}
template <typename Iterator, typename Function>
auto make_transform_iterator(Iterator items, Function function) {
  using Applied =
      index64::host::Applied<Iterator, Function, std::decay_t<decltype(function(items[0]))>>;
  return index64::host::Computed<Applied>{{items, function}};
}

namespace detail {

using namespace index64::host;

// Room on the device for a call's result.
template <typename T>
struct Result {
  T* address = nullptr;
  Result() { cudaMalloc(&address, sizeof(T)); }
  ~Result() { cudaFree(address); }
  T fetch() const {
    T value;
    cudaMemcpy(&value, address, sizeof(T), cudaMemcpyDeviceToHost);
    return value;
  }
};

template <typename In, typename Function>
INDEX64_ALGORITHM In for_each(In first, In last, Function function) {
  for_all(last - first, [=](int64_t i) { Function(function).operator()(first[i]); });
  return last;
}
template <typename In, typename Function>
INDEX64_ALGORITHM In for_each_n(In first, int64_t count, Function function) {
  return detail::for_each(first, first + count, function);
}
template <typename In, typename Out, typename Function>
INDEX64_ALGORITHM Out transform(In first, In last, Out out, Function function) {
  for_all(last - first, [=](int64_t i) { out[i] = Function(function).operator()(first[i]); });
  return out + (last - first);
}
template <typename In, typename Other, typename Out, typename Function>
INDEX64_ALGORITHM Out transform(In first, In last, Other other, Out out, Function function) {
  for_all(last - first,
          [=](int64_t i) { out[i] = Function(function).operator()(first[i], other[i]); });
  return out + (last - first);
}
template <typename In, typename Out>
INDEX64_ALGORITHM Out copy(In first, In last, Out out) {
  return detail::transform(first, last, out, [](const auto& item) { return item; });
}
template <typename Out, typename T>
INDEX64_ALGORITHM void fill(Out first, Out last, T value) {
  for_all(last - first, [=](int64_t i) { first[i] = value; });
}
template <typename Out, typename T>
INDEX64_ALGORITHM void fill_n(Out first, int64_t count, T value) {
  detail::fill(first, first + count, value);
}
template <typename Out, typename T = ValueOf<Out>>
INDEX64_ALGORITHM void sequence(Out first, Out last, T start = 0, T step = 1) {
  for_all(last - first, [=](int64_t i) { first[i] = start + step * static_cast<T>(i); });
}
template <typename Map, typename In, typename Out>
INDEX64_ALGORITHM Out gather(Map first, Map last, In in, Out out) {
  return detail::transform(first, last, out, [=](int64_t at) { return in[at]; });
}
template <typename In, typename Map, typename Out>
INDEX64_ALGORITHM void scatter(In first, In last, Map map, Out out) {
  for_all(last - first, [=](int64_t i) { out[map[i]] = first[i]; });
}

// The sum has the type of its start.
template <typename In, typename T = ValueOf<In>, typename Combine = Plus>
INDEX64_ALGORITHM T reduce(In first, In last, T start = T(), Combine combine = Combine()) {
  const Result<T> sum;
  index64::host::reduce(first, sum.address, last - first, start, combine);
  return sum.fetch();
}
template <typename In, typename Function, typename T, typename Combine>
INDEX64_ALGORITHM T transform_reduce(In first, In last, Function function, T start,
                                     Combine combine) {
  const auto items = make_transform_iterator(first, function);
  return detail::reduce(items, items + (last - first), start, combine);
}
template <typename In, typename Test>
INDEX64_ALGORITHM int64_t count_if(In first, In last, Test test) {
  return detail::transform_reduce(
      first, last, [=](const auto& item) { return bool(Test(test).operator()(item)); }, int64_t{0},
      Plus{});
}
template <typename In, typename T>
INDEX64_ALGORITHM int64_t count(In first, In last, T value) {
  return detail::count_if(first, last, [=](const auto& item) { return item == value; });
}
template <typename In, typename Out, typename Combine = Plus>
INDEX64_ALGORITHM Out inclusive_scan(In first, In last, Out out, Combine combine = Combine()) {
  index64::host::inclusive_scan(first, out, last - first, combine);
  return out + (last - first);
}
template <typename In, typename Out, typename T = ValueOf<In>, typename Combine = Plus>
INDEX64_ALGORITHM Out exclusive_scan(In first, In last, Out out, T start = T(),
                                     Combine combine = Combine()) {
  index64::host::exclusive_scan(first, out, last - first, start, combine);
  return out + (last - first);
}
template <typename In, typename Stencil, typename Out, typename Test>
INDEX64_ALGORITHM Out copy_if(In first, In last, Stencil stencil, Out out, Test test) {
  const Result<int64_t> kept;
  select(first, out, kept.address, last - first,
         [=](int64_t i) { return Test(test).operator()(stencil[i]); });
  return out + kept.fetch();
}
template <typename In, typename Out, typename Test>
INDEX64_ALGORITHM Out copy_if(In first, In last, Out out, Test test) {
  return detail::copy_if(first, last, first, out, test);
}
template <typename In>
INDEX64_ALGORITHM In unique(In first, In last) {
  const Result<int64_t> kept;
  select(first, first, kept.address, last - first,
         [=](int64_t i) { return !i || !(first[i] == first[i - 1]); });
  return first + kept.fetch();
}
template <typename Keys, typename Values, typename Before = std::less<>>
INDEX64_ALGORITHM void sort_by_key(Keys first, Keys last, Values values, Before before = Before()) {
  index64::host::sort(&first[0], &first[0], &values[0], &values[0], last - first, before);
}
template <typename Keys, typename Before = std::less<>>
INDEX64_ALGORITHM void sort(Keys first, Keys last, Before before = Before()) {
  detail::sort_by_key(first, last, first, before);
}

}  // namespace detail

// A policy, where one comes first, changes nothing.
#define INDEX64_THRUST(name, work)                         \
  template <typename First, typename... Rest>              \
  INDEX64_ALGORITHM auto name(First first, Rest... rest) { \
    if constexpr (std::is_same_v<First, Policy>) {         \
      return detail::work(rest...);                        \
    } else {                                               \
      return detail::work(first, rest...);                 \
    }                                                      \
  }
INDEX64_THRUST(for_each, for_each)
INDEX64_THRUST(for_each_n, for_each_n)
INDEX64_THRUST(transform, transform)
INDEX64_THRUST(copy, copy)
INDEX64_THRUST(fill, fill)
INDEX64_THRUST(fill_n, fill_n)
INDEX64_THRUST(sequence, sequence)
INDEX64_THRUST(gather, gather)
INDEX64_THRUST(scatter, scatter)
INDEX64_THRUST(reduce, reduce)
INDEX64_THRUST(transform_reduce, transform_reduce)
INDEX64_THRUST(count_if, count_if)
INDEX64_THRUST(count, count)
INDEX64_THRUST(inclusive_scan, inclusive_scan)
INDEX64_THRUST(exclusive_scan, exclusive_scan)
INDEX64_THRUST(copy_if, copy_if)
INDEX64_THRUST(unique, unique)
INDEX64_THRUST(sort_by_key, sort_by_key)
INDEX64_THRUST(sort, sort)
INDEX64_THRUST(stable_sort, sort)
INDEX64_THRUST(stable_sort_by_key, sort_by_key)
#undef INDEX64_THRUST

}  // namespace thrust
