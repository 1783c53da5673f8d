// The loads, stores and atomics of a tile program. Lanes that lie side by side move as one access.
#pragma GCC optimize("tree-vectorize")

#include "tiles.h"

namespace index64::host::tiles {
namespace {

using probe::AccessKind;

// What a store is about to write, as memory will hold it.
thread_local std::vector<Lane> encoded;

size_t itemsize(const Step& step) { return (step.bits + 7) / 8; }

template <typename Use>
void with_type_of(size_t size, Use use) {
  size == 1   ? use(uint8_t{})
  : size == 2 ? use(uint16_t{})
  : size == 4 ? use(uint32_t{})
              : use(Lane{});
}

bool is_in_a_tensor(const Launch& launch, const char* address, size_t bytes) {
  if (probe::active && probe::find_region(address) >= 0) return true;
  for (const char* const* span = launch.tensors; *span; span += 2)
    if (span[0] <= address && address <= span[1] - bytes) return true;
  return false;
}

// Calls `move(first, count, address)` for each run of lanes that are on, until one returns false.
template <typename Move>
bool each_run(const Work& w, size_t count, const Tile& pointer, const Tile& mask, Move move) {
  const size_t size = itemsize(w.step);
  const bool is_plain = pointer.is_clean() && mask.is_clean() && pointer.count == count;
  const auto is_on = [&](size_t i) -> bool {
    const Shadow shadow = mask.shadow(i);
    if (shadow & pointer.shadow(i) & probe::kUnknown) return true;
    return shadow ? probe::index64_branch(w.site + 1, mask[i], shadow) : mask[i];
  };
  for (size_t first = 0, end = 1; first < count; first = end++) {
    if (!(is_plain ? mask[first] : is_on(first))) continue;
    const Lane start = pointer[first] - first * size;
    if (is_plain) {
      while (end < count && pointer.lanes[end] == start + end * size && mask[end]) ++end;
    } else {
      while (end < count && pointer[end] == start + end * size &&
             pointer.shadow(end) == pointer.shadow(first) && is_on(end))
        ++end;
    }
    if (!move(first, end - first, reinterpret_cast<char*>(pointer[first]))) return false;
  }
  return true;
}

bool is_left_out(const Work& w) {
  return w.step.is_for_values && probe::active && !probe::options.values;
}

// The operands are the addresses, the mask, and the value of lanes that are off.
bool load(const Work& w) {
  const size_t size = itemsize(w.step);
  const auto format = static_cast<Format>(w.step.detail);
  const bool moves = !is_left_out(w);
  if (moves && w.c.count == w.to.count) std::copy_n(w.c.lanes, w.to.count, w.to.lanes);
  if (moves && w.c.count != w.to.count) std::fill_n(w.to.lanes, w.to.count, w.c[0]);
  bool has_shadows = false;
  const auto begin_shadows = [&] {
    if (std::exchange(has_shadows, true)) return;
    for (size_t i = 0; i < w.to.count; ++i) w.to.shadows[i] = w.c.shadow(i);
  };
  if (!w.c.is_clean() || !w.b.is_clean()) begin_shadows();
  const bool is_inside = each_run(w, w.to.count, w.a, w.b, [&](size_t first, size_t n, char* from) {
    const bool is_known =
        probe::watch(w.site, from, w.a.shadow(first), n * size, probe::kRead, moves, 0);
    if (!is_in_a_tensor(w.launch, from, n * size)) return false;
    if (!is_known || (format == kInteger && probe::keeps_shadows())) begin_shadows();
    for (size_t i = 0; i < n && has_shadows; ++i) {
      const char* lane = from + i * size;
      const bool knows = is_known || probe::is_known(probe::find_region(lane), lane, size);
      const Shadow kept = format == kInteger ? probe::shadow_at(lane, size) : 0;
      w.to.shadows[first + i] = !knows ? probe::kUnknown : kept & probe::kPack ? 0 : kept;
    }
    if (!moves) return true;
    Lane* const to = w.to.lanes + first;
    with_type_of(size, [=](auto type) {
      for (size_t i = 0; i < n; ++i) to[i] = reinterpret_cast<const decltype(type)*>(from)[i];
    });
    decode(format, to, to, n);
    return true;
  });
  *w.to.state = Shadows::kNone;
  if (has_shadows)
    w.to.set_shadows([&](size_t i) { return w.to.shadows[i] | (w.b.shadow(i) & probe::kUnknown); });
  return is_inside;
}

// The operands are the addresses, the mask and the values. `extra` is the number of lanes.
bool store(const Work& w) {
  const size_t size = itemsize(w.step), count = w.step.extra;
  const auto format = static_cast<Format>(w.step.detail);
  const bool moves = !is_left_out(w);
  if (moves) {
    encoded.resize(std::max(encoded.size(), count));
    encode(format, w.c.lanes, encoded.data(), w.c.count);
    if (w.c.count < count) std::fill_n(encoded.begin(), count, Lane{encoded[0]});
  }
  return each_run(w, count, w.a, w.b, [&](size_t first, size_t n, char* to) {
    const Lane* const values = encoded.data() + first;
    uint64_t sum = 0;
    for (size_t i = 0; i < n && moves && probe::active; ++i) sum += (values[i] + 1) * (2 * i + 1);
    probe::watch(w.site, to, w.a.shadow(first), n * size, probe::kWrite, moves, sum);
    if (!is_in_a_tensor(w.launch, to, n * size)) return false;
    if (!moves) return true;
    with_type_of(size, [=](auto type) {
      for (size_t i = 0; i < n; ++i) reinterpret_cast<decltype(type)*>(to)[i] = values[i];
    });
    if (w.b.is_clean() && w.c.is_clean() && !(probe::active && probe::keeps_shadows())) return true;
    for (size_t i = 0; i < n; ++i) {
      const Shadow shadow = w.c.shadow(first + i) | (w.b.shadow(first + i) & probe::kUnknown);
      probe::observed.inexact |= (shadow & probe::kUnknown) != 0;
      if (format == kInteger) probe::note_stored(w.site, to + i * size, size, values[i], shadow);
    }
    return true;
  });
}

Lane updated(const Step& step, Lane old, Lane operand, Lane expected) {
  const auto number = [&](Lane lane) { return probe::as_signed(lane, step.bits); };
  const auto format = static_cast<Format>(step.detail);
  switch (step.extra) {
    case kSum:
      if (format == kInteger) return old + operand;
      decode(format, &old, &old, 1);
      old = lane_of(real(old) + real(operand));
      return encode(format, &old, &old, 1), old;
    case kMax:
      return number(old) > number(operand) ? old : operand;
    case kMin:
      return number(old) < number(operand) ? old : operand;
    case kUmax:
      return std::max(old, operand);
    case kUmin:
      return std::min(old, operand);
    case kBitAnd:
      return old & operand;
    case kBitOr:
      return old | operand;
    case kBitXor:
      return old ^ operand;
    default:
      encode(format, &operand, &operand, 1), encode(format, &expected, &expected, 1);
      return step.extra == kExchange || old == expected ? operand : old;
  }
}

// The operands are the addresses, the mask or else what a swap expects, and the values.
bool atomic(const Work& w) {
  const size_t size = itemsize(w.step);
  const auto format = static_cast<Format>(w.step.detail);
  const bool counts = w.step.extra == kSum && format == kInteger, moves = !is_left_out(w);
  Lane on = 1;
  Shadows none = Shadows::kNone;
  const Tile mask = w.step.extra == kSwap ? Tile{&on, nullptr, &none, 1} : w.b;
  std::fill_n(w.to.lanes, w.to.count, 0);
  std::fill_n(w.to.shadows, probe::active ? w.to.count : 0, 0);
  const bool is_inside = each_run(w, w.to.count, w.a, mask, [&](size_t first, size_t n, char* at) {
    const Shadow of_pointer = w.a.shadow(first);
    if (!counts) probe::watch(w.site, at, of_pointer, n * size, probe::kAtomic, moves, 0);
    for (size_t i = first; i < first + n && moves; ++i) {
      char* address = at + (i - first) * size;
      if (counts && probe::active) {
        w.to.shadows[i] =
            probe::index64_atomic(w.site, address, of_pointer, size, w.c[i], w.c.shadow(i));
        address += index64_correction;
      }
      if (!is_in_a_tensor(w.launch, address, size)) return false;
      probe::observed.inexact |= probe::active && w.c.shadow(i) & probe::kUnknown;
      with_type_of(size, [&](auto old) {
        auto* const place = reinterpret_cast<decltype(old)*>(address);
        for (old = *place;
             !__atomic_compare_exchange_n(place, &old, updated(w.step, old, w.c[i], w.b[i]), true,
                                          __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);) {
        }
        w.to.lanes[i] = old;
      });
    }
    return true;
  });
  decode(format, w.to.lanes, w.to.lanes, w.to.count);
  *w.to.state = Shadows::kNone;
  if (probe::active) w.to.set_shadows([&](size_t i) { return w.to.shadows[i]; });
  return is_inside;
}

}  // namespace

bool access_memory(const Work& work) {
  return work.step.op == kLoad ? load(work) : work.step.op == kStore ? store(work) : atomic(work);
}

}  // namespace index64::host::tiles
