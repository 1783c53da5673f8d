// Device memory on the host: guarded, and during a probe backed on first touch.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <unordered_map>

#include "shadow.h"

namespace index64::host {
namespace {

constexpr int kUnwrittenByte = 0xA5;
// A probe does a launcher's copy up to this size, and otherwise leaves its target incomplete.
constexpr size_t kLargestProbedCopy = 64 << 20;

std::mutex allocations_mutex;
std::unordered_map<void*, Mapping> allocations;

size_t whole_pages(size_t bytes) { return (bytes + kPageBytes - 1) / kPageBytes * kPageBytes; }

template <typename Function>
void judge_argument(Function* function, int argument, probe::Sink sink) {
  const probe::Shadow shadow = probe::passed_to(reinterpret_cast<const void*>(function), argument);
  if (probe::error_of(shadow)) probe::reach(shadow, sink, nullptr);
}

struct Span {
  int region;
  size_t start, stop;
};

// Where a launcher's access falls. The region is -1 for other memory, and -2 out of bounds.
Span locate(const void* address, size_t bytes, probe::AccessKind access) {
  const int region = probe::active && bytes ? probe::find_region(address) : -1;
  if (region < 0) return {-1, 0, 0};
  const Mapping& memory = probe::regions[region].memory;
  const size_t start = static_cast<const char*>(address) - memory.start;
  if (start <= memory.bytes && bytes <= memory.bytes - start) return {region, start, start + bytes};
  probe::Event& event = probe::add_event(probe::kOutOfBounds);
  event.region = region;
  event.access = access;
  event.offset = start > memory.bytes ? start : memory.bytes;
  return {-2, 0, 0};
}

}  // namespace

Mapping map_guarded(size_t bytes) {
  if (bytes > size_t{1} << 46) return {};
  // A wrapped offset lands up to 2^32 elements away. Only an rlimit makes address space scarce.
  for (size_t guard = size_t{1} << kGuardBits; guard >= kPageBytes; guard >>= 8) {
    const size_t span = (bytes + guard - 1) / guard * guard + 2 * guard, total = span + guard;
    void* base =
        mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (base == MAP_FAILED) continue;
    const size_t slack = -reinterpret_cast<uintptr_t>(base) % guard;
    char* const first = static_cast<char*>(base) + slack;
    if (slack) munmap(base, slack);
    munmap(first + span, guard - slack);
    const Mapping mapping{first + guard, bytes, first, first + span};
    if (mprotect(mapping.start, whole_pages(bytes), PROT_READ | PROT_WRITE) == 0) return mapping;
    unmap(mapping);
  }
  return {};
}

LeaveCall& leave_call() {
  static LeaveCall leave = nullptr;
  return leave;
}

void unmap(const Mapping& mapping) { munmap(mapping.first, mapping.end - mapping.first); }

void note_byte_count(size_t) {
  judge_argument(&note_byte_count, 0, probe::kBytes);
  probe::forget_passed();
}

// Shows a probe a number that picks a random generator's place in its stream.
INDEX64_EXPORT void index64_note_counter(uint64_t) {
  const auto function = reinterpret_cast<const void*>(&index64_note_counter);
  const probe::Shadow shadow = probe::passed_to(function, 0);
  if (probe::error_of(shadow)) probe::reach(probe::opaque(shadow, true), probe::kValue, nullptr);
  probe::forget_passed();
}

void* device_malloc(size_t bytes) {
  if (probe::active) {
    static const std::vector<char> unwritten(kPageBytes, static_cast<char>(kUnwrittenByte));
    judge_argument(&device_malloc, 0, probe::kBytes);
    probe::forget_passed();
    char* start = probe::add_region(bytes, unwritten.data(), unwritten.size(), true);
    if (start) probe::regions.back().allocated_at = probe::calling_site();
    return start;
  }
  const Mapping mapping = map_guarded(bytes);
  if (!mapping.start) return nullptr;
  madvise(mapping.start, bytes, MADV_HUGEPAGE);
  memset(mapping.start, kUnwrittenByte, bytes);
  const std::lock_guard lock(allocations_mutex);
  allocations[mapping.start] = mapping;
  return mapping.start;
}

void device_free(void* address) {
  // A probe's regions are not listed here: they last until it ends.
  const std::lock_guard lock(allocations_mutex);
  if (const auto found = allocations.find(address); found != allocations.end()) {
    unmap(found->second);
    allocations.erase(found);
  }
}

void device_memset(void* address, int byte, size_t bytes) {
  judge_argument(&device_memset, 0, probe::kAddress);
  judge_argument(&device_memset, 2, probe::kBytes);
  probe::forget_passed();
  const Span span = locate(address, bytes, probe::kWrite);
  if (span.region == -1) memset(address, byte, bytes);
  if (span.region < 0) return;
  probe::fill(span.region, span.start, span.stop, 0x0101010101010101u * (byte & 255));
  probe::note_launcher_access(span.region, span.start, span.stop, probe::kWrite);
}

void device_memcpy(void* to, const void* from, size_t bytes) {
  for (const int argument : {0, 1, 2})
    judge_argument(&device_memcpy, argument, argument < 2 ? probe::kAddress : probe::kBytes);
  probe::forget_passed();
  const Span source = locate(from, bytes, probe::kRead), target = locate(to, bytes, probe::kWrite);
  if (source.region == -2 || target.region == -2) return;
  if (bytes > kLargestProbedCopy && target.region >= 0) {
    device_forget(to, bytes, from);
    return;
  }
  device_touch(from, bytes, false);
  device_touch(to, bytes, true);
  probe::move_shadows(to, from, bytes);
  memmove(to, from, bytes);
}

bool device_forget(void* address, size_t bytes, const void* from) {
  const Span span = locate(address, bytes, probe::kWrite);
  if (span.region < 0) return span.region == -2;
  if (const Span source = locate(from, bytes, probe::kRead); source.region >= 0)
    if (probe::regions[source.region].knows(source.start, source.stop))
      probe::note_launcher_access(source.region, source.start, source.stop, probe::kRead);
  probe::regions[span.region].incomplete = true;
  probe::regions[span.region].known.clear();
  probe::note_launcher_access(span.region, span.start, span.stop, probe::kUnwatchedWrite);
  return true;
}

// For torch's operators, which emulator/watched_torch.py runs or stands in for.
INDEX64_EXPORT void* index64_probe_malloc(size_t bytes) { return device_malloc(bytes); }
INDEX64_EXPORT void index64_probe_note(int region, size_t start, size_t stop,
                                       probe::AccessKind access) {
  if (access == probe::kUnwatchedWrite) {
    device_forget(probe::regions[region].memory.start + start, stop - start, nullptr);
  } else if (start < stop) {
    probe::note_launcher_access(region, start, stop, access);
  }
}

void device_touch(const void* address, size_t bytes, bool write) {
  const probe::AccessKind access = write ? probe::kWrite : probe::kRead;
  const Span span = locate(address, bytes, access);
  if (span.region < 0) return;
  if (bytes > kLargestProbedCopy)
    probe::halt(probe::kUnfollowed, probe::kLauncherWorksOnTensor, __FILE__, __LINE__);
  probe::back(span.region, span.start, span.stop);
  probe::note_launcher_access(span.region, span.start, span.stop, access);
}

}  // namespace index64::host
