// How the lanes of a warp trade values: the ground under shuffles, votes and reductions.
#include "shadow.h"

namespace index64::host {
namespace {

// A lane in `active_lanes` offers this above the address of its call. No value is likely to match.
constexpr uint64_t kAsking = 0xfff9;
constexpr unsigned kAddressBits = 48;
__thread bool some_lane_has_asked;

bool holds_asker(const WarpValues& warp) {
  for (unsigned lane = 0; lane < 32; ++lane)
    if (warp.present >> lane & 1 && warp.lane[lane] >> kAddressBits == kAsking) return true;
  return false;
}

unsigned lanes_holding(const WarpValues& warp, uint64_t wanted) {
  unsigned lanes = 0;
  for (unsigned lane = 0; lane < 32; ++lane) lanes |= unsigned{warp.lane[lane] == wanted} << lane;
  return lanes & warp.present;
}

// Each function here takes its value as its second argument.
template <typename Function>
const WarpValues& meet_with_shadow(Function* function, unsigned mask, uint64_t value) {
  if (!probe::active) return meet_lanes(mask, value);
  const probe::Shadow shadow = probe::passed_to(reinterpret_cast<const void*>(function), 1);
  probe::forget_passed();
  return meet_lanes(mask, value, shadow);
}

}  // namespace

const WarpValues& meet_lanes(unsigned mask, uint64_t value, uint64_t shadow) {
  for (;;) {
    const WarpValues& warp = exchange_in_warp(mask, value, shadow);
    if (!some_lane_has_asked || !holds_asker(warp)) return warp;
  }
}

uint32_t shuffle(unsigned mask, uint32_t value, unsigned source) {
  const WarpValues& warp = meet_with_shadow(&shuffle, mask, value);
  if (!(warp.present >> source & 1)) source = current.rank % 32;
  probe::give_back(reinterpret_cast<const void*>(&shuffle), warp.shadows[source]);
  return static_cast<uint32_t>(warp.lane[source]);
}

unsigned lanes_offering(unsigned mask, uint64_t offered, uint64_t wanted) {
  const WarpValues& warp = meet_with_shadow(&lanes_offering, mask, offered);
  probe::Shadow unknown = 0;
  for (unsigned rest = probe::active ? warp.present : 0; rest; rest &= rest - 1)
    unknown |= warp.shadows[__builtin_ctz(rest)] & probe::kUnknown;
  probe::give_back(reinterpret_cast<const void*>(&lanes_offering), unknown);
  return lanes_holding(warp, wanted) & mask;
}

unsigned gather_lanes(unsigned mask, uint32_t value, uint32_t* values) {
  const WarpValues& warp = meet_with_shadow(&gather_lanes, mask, value);
  unsigned count = 0;
  for (unsigned rest = warp.present; rest; rest &= rest - 1, ++count) {
    const unsigned lane = __builtin_ctz(rest);
    values[count] = static_cast<uint32_t>(warp.lane[lane]);
    if (probe::active) probe::set_shadow(values + count, 4, values[count], warp.shadows[lane]);
  }
  return count;
}

unsigned active_lanes() {
  some_lane_has_asked = true;
  const auto call = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  const uint64_t question = kAsking << kAddressBits | call;
  return lanes_holding(exchange_in_warp(~0u, question, 0), question);
}

}  // namespace index64::host
