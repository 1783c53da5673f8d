// The work behind CUB's and Thrust's device-wide calls. It runs as kernels, so a probe follows the
// caller's counts, iterators and sums through it. Its own indices are all 64-bit.
#pragma once

#include <algorithm>
#include <iterator>
#include <vector>

#include "memory.h"
#include "tiles.h"

// These are inlined into the caller, whose line a probe then names.
#define INDEX64_ALGORITHM __attribute__((always_inline)) static inline

namespace index64::host {

template <typename Iterator>
using ValueOf = std::remove_cv_t<typename std::iterator_traits<Iterator>::value_type>;

template <typename Body>
INDEX64_ALGORITHM cudaError_t for_all(int64_t count, const Body& body) {
  note_byte_count(count);
  note_library_call();
  return for_each_item(Caller("", 0), count, body);
}

// For work in which each item needs the one before.
template <typename Body>
INDEX64_ALGORITHM cudaError_t in_one_thread(int64_t count, const Body& body) {
  note_byte_count(count);
  note_library_call();
  return launch_for_status({1, 1, 0, "", 0}, body);
}

struct Plus {
  template <typename A, typename B>
  auto operator()(const A& a, const B& b) const {
    return a + b;
  }
};

template <typename In, typename Out, typename Sum, typename Combine>
INDEX64_ALGORITHM cudaError_t reduce(In in, Out out, int64_t count, Sum start, Combine combine) {
  return in_one_thread(count, [=] {
    Sum sum = start;
    for (int64_t i = 0; i < count; ++i) sum = combine(sum, in[i]);
    out[0] = sum;
  });
}

template <typename In, typename Out, typename Sum, typename Combine>
INDEX64_ALGORITHM cudaError_t exclusive_scan(In in, Out out, int64_t count, Sum start,
                                             Combine combine) {
  return in_one_thread(count, [=] {
    Sum sum = start;
    for (int64_t i = 0; i < count; ++i) {
      const auto item = in[i];
      out[i] = sum;
      if (i + 1 < count) sum = combine(sum, item);
    }
  });
}

// The sum has the type of the input, however wide the output is.
template <typename In, typename Out, typename Combine>
INDEX64_ALGORITHM cudaError_t inclusive_scan(In in, Out out, int64_t count, Combine combine) {
  return in_one_thread(count, [=] {
    if (count <= 0) return;
    std::decay_t<decltype(combine(in[0], in[0]))> sum = in[0];
    out[0] = sum;
    for (int64_t i = 1; i < count; ++i) out[i] = sum = combine(sum, in[i]);
  });
}

// With `HasRest`, the other items fill the output from its end.
template <bool HasRest = false, typename In, typename Out, typename Count, typename Keeps>
INDEX64_ALGORITHM cudaError_t select(In in, Out out, Count selected, int64_t count, Keeps keeps) {
  return in_one_thread(count, [=] {
    int64_t kept = 0;
    for (int64_t i = 0; i < count; ++i) {
      if (keeps(i)) {
        out[kept++] = in[i];
      } else if (HasRest) {
        out[count - 1 - (i - kept)] = in[i];
      }
    }
    selected[0] = kept;
  });
}

template <typename Keys, typename Values, typename Before>
void sort_here(Keys keys, Keys sorted, Values values, Values moved, int64_t count, Before before) {
  std::vector<std::pair<ValueOf<Keys>, ValueOf<Values>>> pairs;
  for (int64_t i = 0; i < count; ++i) pairs.push_back({keys[i], values[i]});
  std::stable_sort(pairs.begin(), pairs.end(),
                   [&](const auto& a, const auto& b) { return before(a.first, b.first); });
  for (int64_t i = 0; i < count; ++i) sorted[i] = pairs[i].first, moved[i] = pairs[i].second;
}

// No part of a sort can be sampled, so under a probe a large one gives unknown data.
template <typename K, typename V, typename Before>
INDEX64_ALGORITHM cudaError_t sort(const K* keys, K* sorted, const V* values, V* moved,
                                   int64_t count, Before before) {
  note_byte_count(count);
  if (count > 1 << 17 && device_forget(sorted, count * sizeof(K), keys)) {
    device_forget(moved, count * sizeof(V), values);
    return cudaSuccess;
  }
  return in_one_thread(count, [=] {
    sort_here(const_cast<K*>(keys), sorted, const_cast<V*>(values), moved, count, before);
  });
}

// Items that are a function of their position.
template <typename Function>
struct Computed {
  using value_type = std::decay_t<std::invoke_result_t<Function&, int64_t>>;
  using reference = value_type;
  using pointer = void;
  using difference_type = int64_t;
  using iterator_category = std::random_access_iterator_tag;

  mutable Function function;
  int64_t position = 0;

  value_type operator[](int64_t step) const { return function(position + step); }
  value_type operator*() const { return (*this)[0]; }
  Computed operator+(int64_t step) const { return {function, position + step}; }
  int64_t operator-(const Computed& other) const { return position - other.position; }
};

template <typename T>
struct Same {
  T value;
  T operator()(int64_t) const { return value; }
};

template <typename Iterator, typename Function, typename Result>
struct Applied {
  Iterator items;
  Function function;
  Result operator()(int64_t at) { return function(items[at]); }
};

template <typename T>
struct Counting {
  using value_type = T;
  using reference = T;
  using pointer = void;
  using difference_type = int64_t;
  using iterator_category = std::random_access_iterator_tag;

  T start;
  explicit Counting(T first = 0) : start(first) {}
  T operator[](int64_t step) const { return static_cast<T>(start + step); }
  T operator*() const { return start; }
  Counting operator+(int64_t step) const { return Counting((*this)[step]); }
  int64_t operator-(const Counting& other) const { return int64_t(start) - int64_t(other.start); }
};

}  // namespace index64::host
