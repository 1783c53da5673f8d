// Loads and stores of many lanes at once, for blocks that another back end evaluates.
#include <cstring>

#include "shadow.h"

namespace index64::host::probe {
namespace {

// As in backends/triton/memory.py.
enum Moved : int { kMoved, kMovedUnknown, kAbandoned, kOutside };

struct Lanes {
  char* const* addresses;
  const bool* mask;
  size_t count, itemsize;
  char* data;
  AccessKind access;
  // The start and the end of each tensor that is not watched, and then a null.
  char* const* others;
};

Moved moved;

bool is_in_another(const Lanes& lanes, const char* address, size_t bytes) {
  for (char* const* range = lanes.others; *range; range += 2)
    if (range[0] <= address && address + bytes <= range[1]) return true;
  return false;
}

void move_lanes(const void* argument) {
  static const Site no_line{};
  const Lanes& lanes = *static_cast<const Lanes*>(argument);
  for (size_t first = 0, end = 1; first < lanes.count; first = end++) {
    if (!lanes.mask[first]) continue;
    char* const address = lanes.addresses[first];
    size_t bytes = lanes.itemsize;
    for (; end < lanes.count && lanes.mask[end] && lanes.addresses[end] == address + bytes; ++end)
      bytes += lanes.itemsize;
    if (const int region = active ? find_region(address) : -1; region >= 0) {
      record(region, address, bytes, lanes.access, &no_line);
      if (lanes.access != kWrite && !is_known(region, address, bytes)) moved = kMovedUnknown;
    } else if (!is_in_another(lanes, address, bytes)) {
      moved = kOutside;
      return;
    }
    char* const own = lanes.data + first * lanes.itemsize;
    lanes.access == kWrite ? memcpy(address, own, bytes) : memcpy(own, address, bytes);
  }
}

}  // namespace

INDEX64_EXPORT void index64_lanes_enter(int64_t block, const Limits* given) {
  enter_block(block, *given);
}

INDEX64_EXPORT void index64_lanes_leave() { leave_block(); }

INDEX64_EXPORT int index64_lanes_move(char* const* addresses, const bool* mask, size_t count,
                                      size_t itemsize, char* data, AccessKind access,
                                      char* const* others) {
  const Lanes lanes{addresses, mask, count, itemsize, data, access, others};
  moved = kMoved;
  return within_block(move_lanes, &lanes) ? moved : kAbandoned;
}

// The second half of an atomic, whose first half has been checked and recorded.
INDEX64_EXPORT void index64_lanes_put(char* const* addresses, size_t count, size_t itemsize,
                                      const char* data) {
  for (size_t at = 0; at < count; ++at) memcpy(addresses[at], data + at * itemsize, itemsize);
}

}  // namespace index64::host::probe
