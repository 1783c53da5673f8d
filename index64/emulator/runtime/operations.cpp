// Which narrow operations a probe has met, and the ways that data has taken before them.
#include <algorithm>

#include "shadow.h"

namespace index64::host::probe {
namespace {

std::vector<OperationTable*> tables;

struct Choice {
  const Site* site;
  unsigned ways;  // a bit for each that the data has taken
};
std::vector<Choice> choices;
// A bit for each test, in the order in which the block meets them. Any two tests get all four
// pairs of ways, and a chain of `else if` is followed to its fifth test.
constexpr uint32_t kPasses[] = {~0u, 0, 0xAAAAAAAA, 0x55555555, 0xCCCCCCCC, 0x33333333, ~7u, 7};
// At a test that can leave a loop, the site says which way that is. Only that may be forced.
enum Leaving : unsigned { kStays, kLeavesIfTrue, kLeavesIfFalse };

}  // namespace

uint64_t index64_probe_number = 1;
int forced_pass = -1;

void index64_enter(OperationTable* table) {
  if (!active) return;
  const Busy guard;
  table->probe = index64_probe_number;
  for (size_t i = 0; i < table->count; ++i) table->operations[i].peak = 0;
  tables.push_back(table);
}

void forget_operations() {
  ++index64_probe_number;
  tables.clear();
}

uint64_t index64_choose(Site* site, uint64_t way) {
  if (!options.surveys || !in_block()) return way;
  const auto is_its = [=](const Choice& each) { return each.site == site; };
  const size_t order = std::find_if(choices.begin(), choices.end(), is_its) - choices.begin();
  if (order == choices.size()) {
    const Busy guard;
    choices.push_back({site, 0});
  }
  if (forced_pass < 0) return choices[order].ways |= 1 << way, way;
  const uint64_t forced = kPasses[forced_pass] >> order % 32 & 1;
  const unsigned leaving = site->is(kOfTiles) ? kStays : site->detail();
  return leaving == kStays || (leaving == kLeavesIfTrue) == forced ? forced : way;
}

void forget_choices() { choices.clear(); }

int passes_needed() {
  const auto is_one_way = [](const Choice& each) { return each.ways != 3; };
  if (std::none_of(choices.begin(), choices.end(), is_one_way)) return 0;
  return choices.size() == 1 ? 2 : choices.size() == 2 ? 4 : std::size(kPasses);
}

// The tables of the functions that have run in this probe.
INDEX64_EXPORT size_t index64_probe_operations(OperationTable*** found) {
  *found = tables.data();
  return tables.size();
}

}  // namespace index64::host::probe
