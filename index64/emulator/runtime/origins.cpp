// Where bits were lost, and the events that say so.
#include <cstdio>
#include <cstring>
#include <map>
#include <string>

#include "shadow.h"

namespace index64::host::probe {
namespace {

std::vector<Origin> origins(2);
std::string places_on_purpose;
std::vector<std::pair<Shadow, Shadow>> packs;
std::map<std::pair<Shadow, Shadow>, size_t> pack_numbers;
constexpr size_t kMostPacks = 1 << 20;
// A shuffle moves 64 bits as two words. The lower one carries the shadow of both, paired with this.
constexpr Shadow kOfTheWhole = kPack | kOpaque;

// A stride is hardly ever both. A constant with its top bit set may have been read as negative.
bool is_large_and_odd(Wide factor) {
  constexpr Wide kLarge = 1 << 19;
  return factor % 2 && (factor >= kLarge || factor <= -kLarge);
}

// Whether the result fits its bits neither with a sign nor without.
bool passes_all_bits(const Origin& origin) {
  if (origin.kind == kRounding || origin.bits < 32) return false;
  const Wide left = origin.left, right = origin.right;
  const char sign = origin.sign;
  const Wide exact = sign == '*'   ? left * right
                     : sign == '<' ? left * (Wide{1} << right)
                     : sign == '-' ? left - right
                                   : left + right;
  return exact >> origin.bits > 0;
}

Event& tell(const Origin& origin, bool lost, const Site* site) {
  Event& event = add_event(lost || origin.kind == kRounding ? origin.kind : kNarrowing);
  event.sign = origin.sign;
  event.bits = static_cast<int32_t>(origin.bits);
  // A value that is not lost fits its bits, but not with the sign that it was then read with.
  event.is_unsigned = lost ? origin.kind == kUnsignedWrap : origin.left < 0 || origin.sign == '-';
  const bool has_sign = origin.kind == kSignedOverflow || origin.site->is(kSigned);
  event.is_signed = lost ? has_sign : !event.is_unsigned;
  memcpy(event.operands, &origin.left, sizeof(Wide));
  memcpy(event.operands + sizeof(Wide), &origin.right, sizeof(Wide));
  event.in_library = !site->is(kUsers);
  if (origin.caller && event.in_library)
    snprintf(event.text, sizeof event.text, "%s:%d", origin.caller->file, origin.caller->line);
  snprintf(event.file, sizeof event.file, "%s", site->file);
  event.line = site->line;
  event.column = site->column;
  return event;
}

}  // namespace

Origin& origin_of(Shadow shadow) { return origins[shadow & kOriginBits]; }

Shadow note_origin(Site* site, bool lost, EventKind kind, Wide left, char sign, Wide right,
                   unsigned bits) {
  if (site->origin >= origins.size() || origins[site->origin].site != site) {
    if (origins.size() >= kOriginBits) return 0;
    const Busy guard;
    const std::string place = "\n" + std::string(site->file) + ":" + std::to_string(site->line) +
                              ":" + std::to_string(site->column) + "\n";
    site->origin = static_cast<uint32_t>(origins.size());
    const bool is_hash = places_on_purpose.find(place) != std::string::npos;
    Origin blank{};
    blank.site = site, blank.is_hash = is_hash;
    origins.resize(origins.size() + 2, blank);
  }
  Origin& origin = origins[site->origin + lost];
  if (origin.is_hash) return 0;
  origin.caller = in_block() ? launching : calling_site();
  origin.kind = kind, origin.sign = sign, origin.bits = bits;
  origin.left = left, origin.right = right;
  origin.may_scramble = sign == '*' && ((site->is(kLeftFixed) && is_large_and_odd(left)) ||
                                        (site->is(kRightFixed) && is_large_and_odd(right)));
  origin.repeats |= !site->is(kScrambles) && !site->is(kNoCounter) && passes_all_bits(origin);
  if (lost && !(origin.told & 1 << kNoSink) && forced_pass < 0) {
    origin.told |= 1 << kNoSink;
    const Busy guard;
    tell(origin, true, site);
  }
  return site->origin + lost;
}

bool is_followed(const Site* site) {
  const bool is_noted = site->origin < origins.size() && origins[site->origin].site == site;
  return active && !(is_noted && origins[site->origin].is_hash);
}

Shadow opaque(Shadow source, bool is_mixed) {
  Origin& origin = origin_of(source);
  if (!origin.repeats) return 0;
  origin.is_mixed |= is_mixed;
  return Shadow{1} << 16 | kOpaque | (source & kOriginBits);
}

void reach(Shadow shadow, Sink sink, const Site* site, int region, bool is_meant) {
  Origin& origin = origin_of(shadow);
  if (!origin.site) return;
  if (shadow & kOpaque) {
    // A table's hash may take only the low bits of its key: that costs collisions, not results.
    if (origin.is_mixed && origin.kind == kNarrowing && sink == kAddress) return;
    // No run could take the branch that the ideal would, so it counts where it is.
    sink = origin.is_mixed ? kGenerator : sink == kBranch ? kValue : sink;
    region = -1;
  }
  // Arithmetic on narrow data wraps by the data, and not by the size.
  if (sink == kValue && origin.bits < 32 && origin.kind != kRounding) return;
  if (origin.kind == kRounding && in_block()) {
    // An estimate that is then compared may be put right, as an integer square root often is.
    thread_notes().corrected |= sink == kBranch;
    if (thread_notes().corrected || sink == kValue) return;
  }
  // A forced test may be the very guard that keeps some data small. A position it cannot bound.
  const bool is_forced = forced_pass >= 0;
  if (is_forced && !(sink == kAddress && is_meant && region >= 0 && origin.site->is(kOfPosition)))
    return;
  unsigned& told = is_forced ? origin.told_when_forced : origin.told;
  if ((told | origin.told) & 1 << sink) return;
  told |= 1 << sink;
  const Busy guard;
  // A number from Python, or from a library, is blamed on the first line of the user's to use it.
  // What a library's arithmetic loses in the types that it was given is shown at its call.
  const bool is_at_call = shadow & 1 && origin.sign && origin.caller;
  const bool elsewhere = !origin.site->is(kUsers) && !is_at_call && site && site->is(kUsers);
  Event& event = tell(origin, shadow & 1, elsewhere ? site : origin.site);
  event.sink = sink;
  event.is_forced = is_forced;
  event.region = region;
  event.offset = -error_of(shadow);
  event.is_plain = is_meant && !(shadow & kOpaque) && origin.site->is(kOfPosition) &&
                   !origin.site->is(kNoCounter) && !origin.may_scramble && !origin.scrambles() &&
                   origin.bits >= 32 && (origin.sign == '*' || origin.sign == '<');
  if (site && site->is(kUsers)) {
    snprintf(event.sink_file, sizeof event.sink_file, "%s", site->file);
    event.sink_line = site->line;
  }
}

static Shadow numbered(Shadow low, Shadow high) {
  if (packs.size() >= kMostPacks) return 0;
  const Busy guard;
  const auto [entry, is_new] = pack_numbers.try_emplace({low, high}, packs.size());
  if (is_new) packs.push_back({low, high});
  return entry->second << 16 | kPack;
}

static std::pair<Shadow, Shadow> halves_of(Shadow shadow) {
  const bool is_pack = shadow & kPack && shadow >> 16 < packs.size();
  return is_pack ? packs[shadow >> 16] : std::pair<Shadow, Shadow>();
}

Shadow pack(Shadow low, Shadow high) {
  if ((low | high) & kUnknown) return kUnknown;
  if (!(low | high)) return 0;
  const auto [whole, mark] = halves_of(low);
  return mark == kOfTheWhole ? whole : numbered(low, high);
}

Shadow unpack(Shadow shadow, uint64_t half) {
  if (half > 1 || shadow & kUnknown) return shadow & kUnknown;
  if (!(shadow & kPack)) return shadow && half == 0 ? numbered(shadow, kOfTheWhole) : 0;
  const auto [low, high] = halves_of(shadow);
  return high == kOfTheWhole ? (half ? 0 : shadow) : half ? high : low;
}

void forget_origins(const char* hash_sites) {
  places_on_purpose = hash_sites;
  origins.resize(2);
  packs.clear();
  pack_numbers.clear();
}

// Puts `part` in one half of a pack or, for -1, joins two packs.
INDEX64_EXPORT Shadow index64_pack(Site*, Shadow whole, Shadow part, int64_t half) {
  if (!(whole | part)) return 0;
  const Shadow low = unpack(whole, 0), high = unpack(whole, 1);
  if (half < 0) return pack(low ? low : unpack(part, 0), high ? high : unpack(part, 1));
  return pack(half == 0 ? part : low, half == 1 ? part : high) | (part & kUnknown);
}

// A kernel's struct travels whole. Its shadow pairs that of its first member with that of the rest.
INDEX64_EXPORT Shadow index64_member(Site*, Shadow whole, uint64_t index) {
  for (; whole & kPack && index; --index) whole = halves_of(whole).second;
  return whole & kPack ? halves_of(whole).first : whole & kUnknown;
}

INDEX64_EXPORT Shadow index64_with_member(Site* site, Shadow whole, Shadow part, uint64_t index) {
  if ((whole | part) & kUnknown || !(whole | part)) return (whole | part) & kUnknown;
  auto [first, rest] = halves_of(whole);
  index ? rest = index64_with_member(site, rest, part, index - 1) : first = part;
  return first | rest ? numbered(first, rest) : 0;
}

INDEX64_EXPORT Shadow index64_unpack(Site*, Shadow whole, uint64_t half, uint64_t) {
  return whole ? unpack(whole, half) : 0;
}

}  // namespace index64::host::probe
