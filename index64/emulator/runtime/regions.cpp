// A probe's tensors. A page gets its pattern when it is first touched.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <unordered_set>

#include "shadow.h"

uint8_t index64::host::index64_owners[kZones];

namespace index64::host::probe {

std::vector<Region> regions;
const Site* launching;

namespace {

std::vector<std::unordered_set<size_t>> pages_of;
size_t page_count = 0;

void apply(const Fill& fill, char* memory, size_t page) {
  const size_t start = std::max(fill.start, page * kPageBytes);
  const size_t stop = std::min(fill.stop, (page + 1) * kPageBytes);
  if (!fill.step && fill.word == (fill.word >> 8 | fill.word << 56)) {
    if (start < stop) memset(memory + start, static_cast<int>(fill.word), stop - start);
    return;
  }
  for (size_t at = start; at < stop;) {
    const uint64_t word = fill.word + at / 8 * fill.step;
    if (at % 8 == 0 && stop - at >= 8) {
      memcpy(memory + at, &word, 8);
      at += 8;
    } else {
      memory[at] = static_cast<char>(word >> at % 8 * 8);
      ++at;
    }
  }
}

}  // namespace

int search_regions(const void* address) {
  for (size_t index = 0; index < regions.size(); ++index)
    if (regions[index].memory.first <= address && address < regions[index].memory.end)
      return static_cast<int>(index);
  return -1;
}

char* add_region(size_t bytes, const char* pattern, size_t period, bool writable) {
  const Mapping memory = map_guarded(bytes);
  if (!memory.start) return nullptr;
  madvise(memory.start, bytes, MADV_NOHUGEPAGE);
  regions.push_back({memory, pattern, period, writable, {}});
  pages_of.emplace_back();
  const bool has_whole_zones = (memory.start - memory.first) >> kGuardBits;
  const auto zone = [](char* at) { return reinterpret_cast<uintptr_t>(at) >> kGuardBits; };
  for (uintptr_t at = zone(memory.first); at <= zone(memory.end - 1); ++at)
    index64_owners[at % kZones] =
        has_whole_zones ? std::min<size_t>(regions.size(), kSearch) : kSearch;
  return memory.start;
}

void back(int index, size_t start, size_t stop) {
  const Region& region = regions[index];
  // Each call of `compute` goes through Python, so neighbouring pages share one.
  const size_t most = region.compute ? 256 : 1;
  for (size_t first = start / kPageBytes, past; first * kPageBytes < stop; first = past) {
    past = first;
    while (past - first < most && past * kPageBytes < stop && pages_of[index].insert(past).second)
      ++past;
    if (past == first) {
      ++past;
      continue;
    }
    page_count += past - first;
    const size_t end = std::min(past * kPageBytes, region.memory.bytes);
    if (region.compute) region.compute(first * kPageBytes, end);
    for (size_t at = first * kPageBytes; at < end && !region.compute;) {
      const size_t phase = at % region.period, run = std::min(end - at, region.period - phase);
      memcpy(region.memory.start + at, region.pattern + phase, run);
      at += run;
    }
    for (size_t page = first; page < past; ++page)
      for (const Fill& fill : region.fills) apply(fill, region.memory.start, page);
  }
}

void fill(int index, size_t start, size_t stop, uint64_t word, uint64_t step) {
  Region& region = regions[index];
  region.fills.push_back({start, stop, word, step});
  for (const size_t page : pages_of[index]) apply(region.fills.back(), region.memory.start, page);
}

size_t backed_pages() { return page_count; }

void release_regions() {
  for (const Region& region : regions) unmap(region.memory);
  regions.clear();
  memset(index64_owners, 0, kZones);
  pages_of.clear();
  page_count = 0;
}

INDEX64_EXPORT char* index64_probe_allocate(size_t bytes, const char* pattern, size_t period,
                                            bool writable, bool is_signed) {
  char* start = add_region(bytes, pattern, period, writable);
  if (start) regions.back().is_signed = is_signed;
  return start;
}

INDEX64_EXPORT const char* index64_probe_region_line(int index, int* line) {
  const Site* site = regions[index].allocated_at;
  *line = site && site->is(kUsers) ? site->line : 0;
  return site ? site->file : "";
}

INDEX64_EXPORT int index64_probe_find_region(const void* address) { return find_region(address); }
INDEX64_EXPORT int64_t index64_probe_region_bytes(int index) {
  if (index >= static_cast<int>(regions.size())) return -1;
  return static_cast<int64_t>(regions[index].memory.bytes);
}
INDEX64_EXPORT size_t index64_probe_itemsize(int index) { return regions[index].itemsize; }

INDEX64_EXPORT void index64_probe_declare(int index, size_t itemsize, bool is_signed) {
  regions[index].is_signed = is_signed;
  regions[index].itemsize = itemsize;
  regions[index].has_declared_itemsize = true;
}

INDEX64_EXPORT void index64_probe_back(int index, size_t start, size_t stop) {
  observed.needs_values |= regions[index].lacks_values;
  back(index, start, stop);
}
INDEX64_EXPORT char* index64_probe_region_start(int index) { return regions[index].memory.start; }

INDEX64_EXPORT void index64_probe_fill(int index, size_t start, size_t stop, uint64_t word,
                                       uint64_t step) {
  fill(index, start, stop, word, step);
}

INDEX64_EXPORT void index64_probe_know_only(int index, const int64_t* edges, size_t count) {
  regions[index].incomplete = true;
  regions[index].known.assign(edges, edges + count);
}

INDEX64_EXPORT void index64_probe_compute(int index, void (*compute)(size_t, size_t)) {
  regions[index].compute = compute;
  regions[index].fills.clear();
  pages_of[index].clear();
}

INDEX64_EXPORT bool index64_probe_knows(int index, size_t start, size_t stop) {
  return regions[index].knows(start, stop);
}

INDEX64_EXPORT bool index64_probe_is_indexed(int index) { return regions[index].is_indexed; }

INDEX64_EXPORT int index64_probe_is_active() { return active; }
INDEX64_EXPORT bool index64_probe_is_writable(int index) { return regions[index].writable; }

INDEX64_EXPORT size_t index64_probe_backed_bytes() { return page_count * kPageBytes; }

}  // namespace index64::host::probe
