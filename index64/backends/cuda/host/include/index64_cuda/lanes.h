// How the lanes of a warp trade values: the ground under shuffles, tiles and cub's warp classes.
#pragma once

#include "qualifiers.h"

namespace index64::host {

constexpr unsigned kAllLanes = 0xffffffffu;

inline int lane_id() { return static_cast<int>(current.rank % 32); }

constexpr unsigned lanes_below(int lane) {
  return static_cast<unsigned>((uint64_t{1} << lane) - 1);
}

// The lanes of the caller's part, when a warp is cut into parts of `width`.
inline unsigned lanes_of_part(int width) {
  const int first = lane_id() / width * width;
  return lanes_below(first + width < 32 ? first + width : 32) & ~lanes_below(first);
}

// A lane in __activemask() offers this above its line number. No real value is likely to match.
constexpr uint64_t kAsking = 0xfff9a5c3e17bu;
inline volatile bool some_lane_has_asked = false;

inline bool holds_asker(const WarpValues& warp) {
  for (unsigned lane = 0; lane < 32; ++lane) {
    if ((warp.present >> lane & 1) && warp.lane[lane] >> 16 == kAsking) return true;
  }
  return false;
}

// Lanes in __activemask() are still in another branch, so after meeting them we wait again.
inline const WarpValues& meet_lanes(unsigned mask, uint64_t value) {
  for (;;) {
    const WarpValues& warp = exchange_in_warp(mask, value);
    if (!some_lane_has_asked || !holds_asker(warp)) return warp;
  }
}

inline unsigned lanes_holding(const WarpValues& warp, uint64_t wanted) {
  unsigned lanes = 0;
  for (unsigned lane = 0; lane < 32; ++lane) lanes |= unsigned{warp.lane[lane] == wanted} << lane;
  return lanes & warp.present;
}

// The lanes in `mask` that offer `wanted`.
inline unsigned lanes_offering(unsigned mask, uint64_t offered, uint64_t wanted) {
  return lanes_holding(meet_lanes(mask, offered), wanted) & mask;
}

// The lanes that reach the same line, once every other has ended or is waiting elsewhere.
inline unsigned lanes_at_line(int line) {
  some_lane_has_asked = true;
  const uint64_t question = kAsking << 16 | static_cast<uint16_t>(line);
  return lanes_holding(exchange_in_warp(kAllLanes, question), question);
}

template <typename T>
uint64_t as_word(T value) {
  static_assert(sizeof(T) <= 8, "a lane offers at most 8 bytes");
  uint64_t word = 0;
  __builtin_memcpy(&word, &value, sizeof(T));
  return word;
}

// Copies the value of each lane in `wanted` to `values`, in lane order. Returns how many took part.
template <size_t Bytes>
int gather_lanes(unsigned mask, unsigned wanted, const void* own, void* values) {
  int count = 0;
  for (size_t done = 0; done < Bytes; done += 8) {
    const size_t part = Bytes - done < 8 ? Bytes - done : 8;
    uint64_t word = 0;
    __builtin_memcpy(&word, static_cast<const char*>(own) + done, part);
    const WarpValues& warp = meet_lanes(mask, word);
    count = 0;
    for (unsigned rest = wanted & warp.present; rest; rest &= rest - 1, ++count) {
      char* place = static_cast<char*>(values) + static_cast<size_t>(count) * Bytes + done;
      __builtin_memcpy(place, &warp.lane[__builtin_ctz(rest)], part);
    }
  }
  return count;
}

// The value of lane `source`, or the caller's own where that lane is absent.
template <typename T>
T read_lane(unsigned mask, T value, int source) {
  gather_lanes<sizeof(T)>(mask, 1u << source, &value, &value);
  return value;
}

// Room for values that need no default constructor.
template <typename T, int Count>
struct Slots {
  alignas(T) char bytes[Count * sizeof(T)];
  T* data() { return reinterpret_cast<T*>(bytes); }
};

// Combines neighbours pair by pair, which keeps their order and rounds about as a GPU does.
template <typename T, typename Combine>
T fold_in_place(T* values, int count, Combine combine) {
  for (int step = 1; step < count; step *= 2) {
    for (int i = 0; i + step < count; i += 2 * step) {
      values[i] = static_cast<T>(combine(values[i], values[i + step]));
    }
  }
  return values[0];
}

// The lanes in `mask` meet, and each combines its own choice of them. With none, it keeps `value`.
template <typename T, typename Combine>
T fold_lanes(unsigned mask, unsigned chosen, T value, Combine combine) {
  Slots<T, 32> slots;
  const int count = gather_lanes<sizeof(T)>(mask, chosen & mask, &value, slots.data());
  return count ? fold_in_place(slots.data(), count, combine) : value;
}

// A sum that wraps as a GPU's does, without a probe reporting a line of ours.
template <typename A, typename B>
auto wrapping_sum(const A& a, const B& b) {
  if constexpr (std::is_integral_v<A> && std::is_integral_v<B>) {
    decltype(a + b) sum;
    __builtin_add_overflow(+a, +b, &sum);
    return sum;
  } else {
    return a + b;
  }
}

}  // namespace index64::host
