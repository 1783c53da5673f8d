// Samples a long loop as a launch is sampled: its first iterations, then those where something
// changes.
#include <algorithm>
#include <array>
#include <map>

#include "shadow.h"

namespace index64::host::probe {
namespace {

// A loop's first iterations often differ from the rest, so they all run unless fewer are asked for.
constexpr uint64_t kOpeningIterations = 16;
// An iteration of tiles does about as much as this many of one thread.
constexpr uint64_t kIterationsInATile = 32;
// A counter that cycles, as through a pipeline's stages, is steady over a multiple of its cycle.
constexpr uint64_t kSpacings[] = {2, 24};
constexpr uint64_t kNever = ~uint64_t{0};
constexpr uint64_t kEndlessJumps = 16;
// A narrow counter with such a step wraps every few iterations, as a generator's state does.
constexpr int64_t kLeastStepOfAHash = 1 << 28;

// A counter's `nature` has its width in the lowest byte, and then whether data can change it.
unsigned bits_of(const Counter& counter) { return counter.nature & 255; }
bool is_fed_by_data(const Counter& counter) { return counter.nature >= 256; }

struct Decision {
  uint64_t jump, wait;
};

// Threads that wait for each other must leave out the same iterations.
std::map<std::pair<const Site*, uint64_t>, Decision> decisions;
std::array<ThreadNotes, 1024> notes;

// In steps: how far it is until `gap` changes its sign.
uint64_t steps_until(Wide gap, int64_t step) {
  if (!step || (gap < 0) == (step < 0) || !gap) return kNever;
  return static_cast<uint64_t>(-gap / step);
}

// A counter passes 2^31 or 2^32 by its own arithmetic, so that the loss has its line.
uint64_t steps_within_type(const Counter& counter, int64_t step) {
  const unsigned bits = bits_of(counter);
  if (bits == 64) return kNever;
  const uint64_t half = uint64_t{1} << (bits - 1), place = counter.value % half;
  return steps_until(step > 0 ? Wide{place} - half : Wide{place} + 1, step);
}

}  // namespace

ThreadNotes& thread_notes() { return notes[current.rank]; }

void forget_loops() {
  decisions.clear();
  std::fill_n(notes.begin(), current.thread_count, ThreadNotes{false, false, 1, nullptr, 0});
}

// Returns the iteration in which to look again.
INDEX64_EXPORT uint64_t index64_loop(Site* site, LoopState* state, size_t counter_count,
                                     size_t test_count, uint64_t iteration) {
  if (!in_block()) return kNever;
  if (iteration == kFirstLook) {
    *state = {0, kSpacings[0], 0, 0, 1, 0, {}};
    if (limits.iterations >= kOpeningIterations && !site->is(kOfTiles)) return kOpeningIterations;
  }
  auto* const counters = reinterpret_cast<Counter*>(state + 1);
  auto* const tests = reinterpret_cast<Test*>(counters + counter_count);
  ThreadNotes& thread = thread_notes();
  thread.skipped_weight /= std::exchange(state->weight, 1);

  const auto change = [](const Counter& c) { return as_signed(c.value - c.last, bits_of(c)); };
  const auto keeps_step = [&](const Counter& c) {
    const bool is_hash = bits_of(c) < 64 && std::abs(change(c)) >= kLeastStepOfAHash;
    return change(c) == static_cast<int64_t>(c.step) && !is_hash &&
           (options.has_uniform_data || !is_fed_by_data(c));
  };
  const auto is_steady = [&](const Counter& c) {
    return keeps_step(c) && error_of(c.shadow) == error_of(c.last_shadow);
  };
  if (++state->looks < 3) {
    for (Counter* c = counters; c < counters + counter_count; ++c)
      *c = {c->nature, c->value, c->shadow, c->value, static_cast<uint64_t>(change(*c)), c->shadow};
    for (Test* t = tests; t < tests + test_count; ++t)
      *t = {t->gap, t->gap, static_cast<int64_t>(uint64_t(t->gap) - uint64_t(t->last))};
    return iteration + state->spacing;
  }
  state->looks = 0;

  uint64_t to_test = kNever, room = kNever;
  bool all_steady = true, moves = false;
  for (const Test* t = tests; t < tests + test_count; ++t)
    if (uint64_t(t->gap) - uint64_t(t->last) == uint64_t(t->step))
      to_test = std::min(to_test, steps_until(t->gap, t->step));
  for (const Counter* c = counters; c < counters + counter_count; ++c) {
    if (is_steady(*c)) room = std::min(room, steps_within_type(*c, change(*c)));
    all_steady &= is_steady(*c) || is_fed_by_data(*c);
    moves |= change(*c) && !is_fed_by_data(*c);
  }
  if (thread.overran && (!moves || state->laps >= kEndlessJumps)) stop_at(kEndlessLoop, site);
  if (!moves && std::any_of(counters, counters + counter_count, [](const Counter& c) {
        return is_lost(c.shadow) && !is_fed_by_data(c);
      }))
    stop_at(kEndlessLoop, site);
  if (to_test == kNever) return 2 * iteration;

  // A count that passed the limit of its type between two looks is steady again at the next.
  const auto has_just_passed = [&](const Counter& c) { return keeps_step(c) && !is_steady(c); };
  if (options.has_uniform_data &&
      std::any_of(counters, counters + counter_count, has_just_passed) &&
      !std::exchange(state->has_waited, 1))
    return iteration + 1;

  const uint64_t spacing = state->spacing;
  const uint64_t most = (current.cooperating ? limits.iterations_together : limits.iterations) /
                        (site->is(kOfTiles) ? kIterationsInATile : 1);
  const bool is_long = state->jumps || to_test > std::max(most, kOpeningIterations) / spacing;
  if (is_long && !all_steady && spacing == kSpacings[0]) {
    state->spacing = kSpacings[1];
    return iteration + 1;
  }
  room = std::min(room, to_test);
  Decision decision{is_long && room > 3 ? room - 3 : 0, 0};
  decision.wait = (room - decision.jump + 1) * spacing;
  if (current.cooperating) {
    const Busy guard;
    const Decision first = decisions.try_emplace({site, iteration}, decision).first->second;
    if (first.jump < room) decision = first;
  }
  if (!decision.jump) return iteration + decision.wait;

  bool exact = site->is(kStandsAlone) || options.has_uniform_data;
  for (Counter* c = counters; c < counters + counter_count; ++c) {
    if (is_steady(*c)) {
      c->value += decision.jump * c->step;
    } else {
      c->shadow = kUnknown;
      exact = false;
    }
  }
  ++state->jumps;
  state->has_waited = 0;
  state->laps += thread.overran;
  observed.skipped_iterations = true;
  observed.inexact |= !exact;
  if (!options.has_uniform_data) return iteration + decision.wait;
  // With the same data in every iteration, the next few stand for those left out in what they
  // count.
  state->weight = decision.jump + 1;
  thread.skipped_weight *= state->weight;
  return iteration + spacing;
}

}  // namespace index64::host::probe
