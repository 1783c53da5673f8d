// Which narrow operations a probe has met, and the ways that data has taken before them.
#include <algorithm>
#include <bitset>

#include "shadow.h"

namespace index64::host::probe {
namespace {

std::vector<OperationTable*> tables;

// Each has a bit for each test, in the order in which the block first meets them.
struct Pass {
  std::bitset<128> is_forced, ways;
};
Pass pass;

struct Choice {
  const Site* site;
  // The pass in which the block first met it.
  Pass path;
  // Each has a bit for each way.
  unsigned of_data = 0, tried = 0;
};
std::vector<Choice> choices;
// Any two tests get all four pairs of ways, which a mask of two tests needs.
constexpr uint32_t kPatterns[] = {~0u, 0, 0xAAAAAAAA, 0x55555555, 0xCCCCCCCC, 0x33333333, ~7u, 7};
// At a test that can leave a loop, the site says which way that is. Only that may be forced.
enum Leaving : unsigned { kStays, kLeavesIfTrue, kLeavesIfFalse };

bool may_force(const Site* site, bool way) {
  const unsigned leaving = site->is(kOfTiles) ? kStays : site->detail();
  return leaving == kStays || (leaving == kLeavesIfTrue) == way;
}

int patterns_needed() {
  const auto is_one_way = [](const Choice& each) { return each.of_data != 3; };
  if (std::none_of(choices.begin(), choices.end(), is_one_way)) return 0;
  return choices.size() == 1 ? 2 : choices.size() == 2 ? 4 : std::size(kPatterns);
}

// A test behind many others is met by few patterns, so the path that led to it is taken again.
bool turn_at_untried_way() {
  for (size_t order = 0; order < std::min(choices.size(), pass.ways.size()); ++order) {
    Choice& choice = choices[order];
    const bool way = choice.tried == 1;
    if (choice.tried == 3 || !may_force(choice.site, way)) continue;
    choice.tried = 3;
    pass = choice.path;
    pass.is_forced[order] = true, pass.ways[order] = way;
    return true;
  }
  return false;
}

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
    choices.push_back({site, pass});
  }
  const size_t bit = order % pass.ways.size();
  if (forced_pass < 0) choices[order].of_data |= 1 << way;
  if (pass.is_forced[bit] && may_force(site, pass.ways[bit])) way = pass.ways[bit];
  choices[order].tried |= 1 << way;
  return way;
}

void forget_choices() { choices.clear(), pass = {}; }

bool begin_forced_pass() {
  if (++forced_pass < patterns_needed()) {
    pass.is_forced.set();
    for (size_t bit = 0; bit < pass.ways.size(); ++bit)
      pass.ways[bit] = kPatterns[forced_pass] >> bit % 32 & 1;
    return true;
  }
  if (turn_at_untried_way()) return true;
  forced_pass = -1, pass = {};
  return false;
}

// The tables of the functions that have run in this probe.
INDEX64_EXPORT size_t index64_probe_operations(OperationTable*** found) {
  *found = tables.data();
  return tables.size();
}

}  // namespace index64::host::probe
