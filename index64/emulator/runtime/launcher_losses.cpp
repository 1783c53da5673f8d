// The bits that torch's operators lose in a launcher, which emulator/torch_formulas.py finds.
#include <cstring>
#include <map>
#include <string>
#include <tuple>

#include "shadow.h"

namespace index64::host::probe {
namespace {

std::map<std::tuple<std::string, int, char>, Site> sites;
// Of an index, which a shadow has room for.
constexpr int64_t kMostError = int64_t{1} << 46;

}  // namespace

// Gives a shadow to each element that differs from its ideal. With no elements, the loss has
// already decided something.
INDEX64_EXPORT void index64_probe_note_loss(const char* file, int line, char sign, int64_t left,
                                            int64_t right, char* elements, size_t itemsize,
                                            const int64_t* ideals, size_t count) {
  const Busy guard;
  const auto [entry, is_new] = sites.try_emplace({file, line, sign});
  const uint32_t traits = 32 | kSigned | (line ? kUsers : 0u);
  if (is_new) entry->second = {std::get<0>(entry->first).c_str(), line, sign, traits, 0};
  const EventKind kind = sign ? kSignedOverflow : kNarrowing;
  const Shadow origin = note_origin(&entry->second, true, kind, left, sign, right, 32);
  if (!count) reach(origin, kValue, nullptr);
  for (size_t i = 0; i < count && origin; ++i, elements += itemsize) {
    uint64_t value = 0;
    memcpy(&value, elements, itemsize);
    const Wide error = Wide{ideals[i]} - as_signed(value, 8 * itemsize);
    const bool is_near = -kMostError < error && error < kMostError;
    const Shadow shadow =
        is_near ? static_cast<Shadow>(error) << 16 | origin : opaque(origin, false);
    if (error) set_shadow(elements, itemsize, value, shadow);
  }
}

INDEX64_EXPORT void index64_probe_judge_read(int index, size_t start, size_t stop) {
  const size_t size = regions[index].itemsize;
  for (size_t at = start; keeps_shadows() && size >= 4 && at + size <= stop; at += size) {
    const Shadow shadow = shadow_at(regions[index].memory.start + at, size);
    if (is_lost(shadow)) reach(shadow, kValue, nullptr);
  }
}

}  // namespace index64::host::probe
