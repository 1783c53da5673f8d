// An instrumented library's accesses, and the shadows of what it keeps in memory.
#include <algorithm>
#include <cstring>

#include "shadow_table.h"

// As emulator/instrument/instrument.py lays it out: callee, returner, result, and then the
// arguments.
extern "C" {
__attribute__((visibility("default"))) uint64_t index64_passed[3 + 64];
}

bool index64::host::index64_marks[kMarks + 1];
int64_t index64::host::index64_correction;

namespace index64::host::probe {
namespace {

ShadowTable entries;
bool mark(uintptr_t address) { return ShadowTable::mark(address); }

uint64_t read(uintptr_t address, size_t bytes) {
  uint64_t value = 0;
  memcpy(&value, reinterpret_cast<const void*>(address), bytes);
  return value;
}

const Entry* entry_at(uintptr_t address) {
  const Entry* found = entries.find(address);
  return found && read(address, found->bytes) == found->value ? found : nullptr;
}

void copy_shadows(void* to, const void* from, size_t bytes) {
  const auto target = reinterpret_cast<uintptr_t>(to), source = reinterpret_cast<uintptr_t>(from);
  if (entries.empty() || to == from) return;
  entries.erase(target, bytes);
  for (size_t at = 0; at < std::min<size_t>(bytes, 1 << 16); at += 2)
    if (const Entry* entry = entry_at(source + at); entry && entry->bytes <= bytes - at)
      entries.put(target + at, *entry);
}

// Judges an access by its pointer's shadow, and then records it. Returns its region or -1.
// An access that a loss has sent astray is moved to where it was meant, so that the block goes on
// and shows its other faults too.
template <typename Pointer>
[[gnu::always_inline]] inline int touch(const Site* site, Pointer& address, Shadow shadow,
                                        size_t bytes, AccessKind access, bool moves = true) {
  int region = site->is(kLocal) ? -1 : find_region(address);
  index64_correction = 0;
  if (shadow & kUnknown) {
    guessed = true;
    if (in_block()) stop_at(kNeedsData, site, region);
  } else if (shadow & kOpaque) {
    reach(shadow, kAddress, site);
  } else if (const int64_t error = error_of(shadow)) {
    // If the ideal would be out of bounds, then it is not what the code means.
    const auto ideal = reinterpret_cast<Pointer>(reinterpret_cast<uintptr_t>(address) + error);
    const int meant = find_region(ideal);
    const bool inside = meant >= 0 && regions[meant].holds(ideal, bytes);
    if (inside || meant < 0 || !regions[meant].holds(address, bytes))
      reach(shadow, kAddress, site, meant, inside);
    const bool is_allowed = region >= 0 && regions[region].holds(address, bytes) &&
                            (access == kRead || regions[region].writable);
    if (inside && !is_allowed && in_block()) {
      recover_from(site, region, address, bytes, access);
      address = ideal, region = meant, index64_correction = error;
    }
  }
  if (region < 0) return -1;
  record(region, address, bytes, access, site, moves);
  // A GPU moves a word, or a vector, only from a multiple of its size.
  const size_t width = std::min<size_t>({size_t{1} << site->detail(), bytes & -bytes, 16});
  if (reinterpret_cast<uintptr_t>(address) & (width - 1) && in_block())
    stop_at(kMisaligned, site, region, width, access);
  return region;
}

void digest(uint64_t& sum, int region, const void* address, uint64_t value) {
  uint64_t mixed = static_cast<const char*>(address) - regions[region].memory.start;
  const auto mix = [&](uint64_t part) {
    mixed = (mixed ^ mixed >> 31 ^ part) * 0x9E3779B97F4A7C15;
  };
  mix(region), mix(value), mix(1);
  sum += mixed;
}

// A result that has lost bits is wrong, unless its type has no sign and could hold no more.
void judge_stored(const Site* site, Shadow shadow, int region) {
  if (!error_of(shadow)) return;
  const bool overflowed = is_lost(shadow) && origin_of(shadow).kind == kSignedOverflow;
  const bool is_misread = site->bits() == 32 && regions[region].is_signed;
  if (overflowed || is_misread || site->bits() == 64 || shadow & kOpaque)
    reach(shadow, kValue, site, region);
}

}  // namespace

Shadow shadow_at(const void* pointer, size_t bytes) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  if (!(mark(address) | mark(address + bytes / 2) | mark(address + bytes - 1))) return 0;
  const Entry* entry = entry_at(address);
  if (entry && entry->bytes == bytes) return entry->shadow;
  if (bytes == 8 || bytes == 16) {
    const size_t half = bytes / 2;
    return pack(shadow_at(pointer, half),
                shadow_at(static_cast<const char*>(pointer) + half, half));
  }
  if (!entry && bytes < 4) entry = entry_at(address / 4 * 4);
  return entry ? entry->shadow & kUnknown : 0;
}

void set_shadow(const void* pointer, size_t bytes, uint64_t value, Shadow shadow) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  entries.erase(address, bytes);
  if (bytes == 8 && shadow & kPack) {
    for (const uint64_t half : {0, 1})
      if (const Shadow part = unpack(shadow, half))
        entries.put(address + 4 * half, {static_cast<uint32_t>(value >> 32 * half), part, 4});
  } else if (shadow && bytes <= 8) {
    entries.put(address, {value, shadow, bytes});
  }
}

bool keeps_shadows() { return !entries.empty(); }

bool watch(const Site* site, char*& address, Shadow shadow, size_t bytes, AccessKind access,
           bool moves, uint64_t sum) {
  const int index = active ? touch(site, address, shadow, bytes, access, moves) : -1;
  if (index < 0) return true;
  Region& region = regions[index];
  digest(observed.digest, index, address, sum + bytes);
  if (access != kRead) region.lacks_values |= !moves;
  if (access != kWrite) observed.needs_values |= moves && region.lacks_values;
  return access != kRead || !region.incomplete ||
         region.knows(address - region.memory.start, address - region.memory.start + bytes);
}

void note_stored(const Site* site, void* address, size_t bytes, uint64_t value, Shadow shadow) {
  if (const int region = find_region(address); region >= 0) judge_stored(site, shadow, region);
  set_shadow(address, bytes, value, error_of(shadow) || shadow & kUnknown ? shadow : 0);
}

Shadow passed_to(const void* function, int argument) {
  const bool for_it = active && index64_passed[0] == reinterpret_cast<uintptr_t>(function);
  return for_it ? index64_passed[3 + argument] : 0;
}

void give_back(const void* function, Shadow shadow) {
  if (!active) return;
  index64_passed[1] = reinterpret_cast<uintptr_t>(function);
  index64_passed[2] = shadow;
}

void forget_passed() {
  if (active) index64_passed[0] = 0;
}

void forget_shadows() {
  entries.clear();
  index64_correction = 0;
  index64_marks[kMarks] = true;  // it stands for the first, where two are read at once
  memset(index64_passed, 0, sizeof index64_passed);
}

INDEX64_EXPORT Shadow index64_load(Site* site, const void* address, Shadow shadow, size_t bytes) {
  if (!active) return 0;
  const int region = touch(site, address, shadow, bytes, kRead);
  if (region >= 0) {
    digest(observed.digest, region, address, 0);
    if (regions[region].incomplete && !is_known(region, address, bytes)) return kUnknown;
  }
  return site->bits() || bytes == 16 ? shadow_at(address, bytes) : 0;
}

INDEX64_EXPORT Shadow index64_store(Site* site, void* address, Shadow shadow, size_t bytes,
                                    uint64_t value, Shadow stored) {
  if (!active) return 0;
  const int region = touch(site, address, shadow, bytes, kWrite);
  if (region >= 0) {
    // A pointer is another in each run.
    digest(observed.digest, region, address, value >> 44 == 7 ? 1 : value + 1);
    judge_stored(site, stored, region);
    if (!error_of(stored) && !(stored & (kUnknown | kPack))) stored = 0;
  }
  if (stored || !entries.empty()) set_shadow(address, bytes, value, stored);
  return 0;
}

// Comes before the operation. `amount` is what it adds or, at a signed site, takes away.
INDEX64_EXPORT Shadow index64_atomic(Site* site, void* address, Shadow shadow, size_t bytes,
                                     uint64_t amount, Shadow of_amount) {
  if (!active) return 0;
  const int region = touch(site, address, shadow, bytes, kAtomic);
  if (region >= 0) digest(observed.atomics, region, address, amount);
  observed.counts |= region >= 0 && site->is(kAdds);
  if (!amount || !in_block() || bytes < 4 || bytes > 8) return 0;
  if (region >= 0) judge_stored(site, of_amount, region);
  // What a counter holds depends on the blocks and the iterations that were left out.
  if (region >= 0 && limits.sampled && !options.has_uniform_data) return kUnknown;
  const unsigned bits = site->bits();
  const uint64_t old = read(reinterpret_cast<uintptr_t>(address), bytes);
  const Shadow before = shadow_at(address, bytes);
  if ((before | of_amount) & (kUnknown | kPack) || site->is(kSigned)) return before;
  const Wide weight = thread_notes().skipped_weight * Wide{region >= 0 ? limits.weight : 1};
  const Wide start = Wide{as_signed(old, bits)} + error_of(before);
  const Wide added = (Wide{as_signed(amount, bits)} + error_of(of_amount)) * weight;
  const Wide exact = start + added;
  const uint64_t all = ~uint64_t{0} >> (64 - bits), value = static_cast<uint64_t>(exact) & all;
  Shadow source = is_lost(before) ? before : is_lost(of_amount) ? of_amount : 0;
  if (!source && bits == 32 && exact > INT32_MAX) {
    const bool is_signed = region >= 0 && regions[region].is_signed;
    source = note_origin(site, is_signed || exact > UINT32_MAX,
                         is_signed ? kSignedOverflow : kUnsignedWrap, start, '+', added, bits);
  }
  // The operation itself then adds `amount`, which makes the whole weight.
  const uint64_t prepared = value - amount;
  memcpy(address, &prepared, bytes);
  const auto error = static_cast<Shadow>(exact - as_signed(value, bits));
  set_shadow(address, bytes, value, source && error ? error << 16 | (source & kOriginBits) : 0);
  if (region >= 0 && source & 1) reach(error << 16 | source, kValue, site, region);
  return weight == 1 ? before : kUnknown;
}

INDEX64_EXPORT Shadow index64_copy(Site* site, void* to, Shadow of_to, const void* from,
                                   Shadow of_from, size_t bytes, Shadow of_bytes) {
  int source = -1;
  if (active && bytes) {
    if (error_of(of_bytes)) reach(of_bytes, kBytes, site);
    source = touch(site, from, of_from, bytes, kRead);
    const int target = touch(site, to, of_to, bytes, kWrite);
    if (source >= 0) digest(observed.digest, source, from, 0);
    if (target >= 0) digest(observed.digest, target, to, 1);
    copy_shadows(to, from, bytes);
  }
  memmove(to, from, bytes);
  if (source >= 0 && bytes <= kPageBytes && !is_known(source, from, bytes)) {
    for (size_t at = 0; at < bytes; at += 4) {
      const uintptr_t part = reinterpret_cast<uintptr_t>(to) + at;
      const size_t width = std::min<size_t>(4, bytes - at);
      entries.put(part, {read(part, width), kUnknown, width});
    }
  }
  return 0;
}

INDEX64_EXPORT Shadow index64_fill(Site* site, void* to, Shadow shadow, uint64_t byte, size_t bytes,
                                   Shadow of_bytes) {
  if (active && bytes) {
    if (error_of(of_bytes)) reach(of_bytes, kBytes, site);
    touch(site, to, shadow, bytes, kWrite);
    entries.erase(reinterpret_cast<uintptr_t>(to), bytes);
  }
  memset(to, static_cast<int>(byte), bytes);
  return 0;
}

INDEX64_EXPORT Shadow index64_inherit(Site*, void* to, const void* from, size_t bytes) {
  if (active)
    from ? copy_shadows(to, from, bytes) : entries.erase(reinterpret_cast<uintptr_t>(to), bytes);
  return 0;
}

void move_shadows(void* to, const void* from, size_t bytes) {
  if (active) copy_shadows(to, from, bytes);
}

}  // namespace index64::host::probe
