// Steps through a tile program for one block: its moves, its branches and its loops.
#include "tiles.h"

#include <memory>

namespace index64::host::tiles {
namespace {

// In the accesses of a CUDA thread, by which a probe measures work.
constexpr size_t kLanesInAnAccess = 16, kProductsInAnAccess = 64;

struct Iterations {
  uint64_t done, due;
  // As `index64_loop` takes them: the state, a counter for each carried lane, and the tests.
  std::vector<uint64_t> words;
  size_t counter_count;

  probe::LoopState* state() { return reinterpret_cast<probe::LoopState*>(words.data()); }
  probe::Counter* counters() { return reinterpret_cast<probe::Counter*>(state() + 1); }
  probe::Test* tests() { return reinterpret_cast<probe::Test*>(counters() + counter_count); }
};

// A probe leaves a block with a jump, so nothing that needs a destructor lies on the stack.
class Machine {
 public:
  void run(Launch& launch) {
    prepare(launch);
    uint64_t work = 0;
    for (const Step* step = program_->steps; step->op != kReturn;) {
      const Step& now = *step++;
      const bool is_access = now.op >= kLoad && now.op <= kAtomic;
      if (now.is_for_values && probe::active && !probe::options.values && !is_access) {
        states_[now.to] = Shadows::kNone;
        continue;
      }
      Site* const site = now.site < 0 ? nullptr : program_->sites + now.site;
      const Work w{now, site, tile(now.to), tile(now.a), tile(now.b), tile(now.c), launch};
      const uint64_t cost = 1 + std::max(w.to.count, w.a.count) / kLanesInAnAccess +
                            (now.op == kDot ? w.to.count * now.extra / kProductsInAnAccess : 0);
      if (probe::active ? (probe::observed.accesses += cost) > probe::limits.budget
                        : (work += cost) > launch.budget)
        return end(probe::kOverBudget, w);
      if (now.op < kAdd) {
        move(w);
      } else if (now.op < kFadd) {
        compute_integers(w);
      } else if (now.op < kLoad) {
        compute_floats(w);
      } else if (is_access) {
        if (!access_memory(w)) return end(probe::kWildAccess, w);
      } else if (now.op == kJump || (now.op == kBranch && !decided(w, 0))) {
        step = program_->steps + now.extra;
      } else if (now.op == kUnsupported || (now.op == kAssert && !holds(w))) {
        return end(now.op == kAssert ? probe::kTrap : probe::kUnsupported, w);
      } else {
        steer(w);
      }
      if (site && probe::active && probe::options.surveys) survey(w);
    }
  }

 private:
  void prepare(Launch& launch) {
    const probe::Busy guard(probe::active);
    launch_ = &launch;
    program_ = launch.program;
    if (program_->operations->probe != probe::index64_probe_number)
      probe::index64_enter(program_->operations);
    if (capacity_ < program_->lane_count) {
      capacity_ = program_->lane_count;
      lanes_.reset(new Lane[capacity_]());
      shadows_.reset(new Shadow[capacity_]);
    }
    states_.resize(std::max(states_.size(), program_->register_count));
    loops_.resize(std::max(loops_.size(), program_->loop_count));
  }

  // Notes how large a narrow result has grown, and lets a survey force a test of data.
  void survey(const Work& w) {
    if (w.site->is(probe::kForceable)) {
      // Lanes that have gone the other way are masked off, and show nothing of what they lost.
      const Lane way = probe::index64_choose(w.site, w.to[0]);
      if (probe::forced_pass >= 0)
        std::fill_n(w.to.lanes, w.to.count, way), *w.to.state = Shadows::kNone;
    }
    probe::Operation& operation = program_->operations->operations[w.step.site];
    uint64_t peak = 0;
    if (!operation.sign || w.is_unknown()) return;
    const auto number = [&](Lane lane) -> int64_t {
      const bool has_sign = w.site->is(probe::kSigned) || operation.sign == '-';
      return has_sign ? probe::as_signed(lane, w.step.bits) : lane;
    };
    for (size_t i = 0; i < w.to.count; ++i) {
      const uint64_t a = number(w.a[i]), b = number(w.b[i]);
      const int64_t exact = w.step.op == kAdd   ? a + b
                            : w.step.op == kSub ? a - b
                            : w.step.op == kMul ? a * b
                                                : a << (b & 31);
      peak = std::max<uint64_t>(peak, std::abs(exact));
    }
    operation.peak = std::max(operation.peak, peak + 1);
  }

  Tile tile(int32_t place) {
    if (place < 0) return {&zero_, nullptr, &no_shadows_, 1};
    const Register& where = program_->registers[place];
    return {&lanes_[where.start], &shadows_[where.start], &states_[place], where.lanes};
  }

  void end(probe::EventKind kind, const Work& w) {
    const bool has_message = kind == probe::kTrap || kind == probe::kUnsupported;
    if (probe::in_block() && has_message)
      probe::halt(kind, program_->messages[w.step.extra], w.site->file, w.site->line);
    if (probe::in_block()) probe::stop_at(kind, w.site);
    int32_t none = -1;
    if (!__atomic_compare_exchange_n(&launch_->ending, &none, kind, false, __ATOMIC_SEQ_CST,
                                     __ATOMIC_SEQ_CST))
      return;
    launch_->ending_site = w.step.site;
    launch_->ending_message = has_message ? w.step.extra : -1;
    stop_launch();
  }

  // `source` gives the tile and the lane that each lane of the result comes from.
  template <typename Source>
  static void rearrange(const Work& w, bool is_uniform, Source source) {
    for (size_t i = 0; i < w.to.count; ++i) w.to.lanes[i] = source(i).first.lanes[source(i).second];
    if (is_uniform && *w.a.state != Shadows::kEachLane) {
      *w.to.state = *w.a.state;
    } else {
      w.to.set_shadows([&](size_t i) { return source(i).first.shadow(source(i).second); });
    }
  }

  void move(const Work& w) {
    using From = std::pair<const Tile&, size_t>;
    const auto axis = static_cast<size_t>(w.step.extra);
    const uint32_t* const order = program_->permutations + w.step.extra;
    *w.to.state = Shadows::kNone;
    switch (w.step.op) {
      case kConstant:
        std::copy_n(program_->constants + w.step.extra, w.to.count, w.to.lanes);
        break;
      case kArgument:
        *w.to.lanes = launch_->arguments[w.step.extra];
        break;
      case kProgramId:
        *w.to.lanes = (&current.block.x)[axis];
        break;
      case kProgramCount:
        *w.to.lanes = launch_->grid[axis];
        break;
      case kMove:
        if (w.a.count == 1) return rearrange(w, true, [&](size_t) { return From(w.a, 0); });
        return rearrange(w, true, [&](size_t i) { return From(w.a, i); });
      case kPermute:
        return rearrange(w, true, [&](size_t i) { return From(w.a, order[i]); });
      case kConcatenate:
        return rearrange(w, *w.a.state == *w.b.state, [&](size_t i) {
          return i < w.a.count ? From(w.a, i) : From(w.b, i - w.a.count);
        });
      default:
        rearrange(w, true, [&](size_t i) { return From(w.a, w.b[i] % w.a.count); });
        if (!w.b.is_clean()) taint(w.to, w.b);
    }
  }

  static void taint(const Tile& tile, const Tile& by) {
    tile.set_shadows([&](size_t i) {
      return by.shadow(i) & probe::kUnknown ? probe::kUnknown : tile.shadow(i);
    });
  }

  static Lane decided(const Work& w, size_t lane) {
    const Shadow shadow = w.a.shadow(lane);
    if (shadow & probe::kUnknown) probe::observed.inexact = true;
    return shadow ? probe::index64_branch(w.site, w.a[lane], shadow) : w.a[lane];
  }

  static bool holds(const Work& w) {
    for (size_t i = 0; i < w.a.count; ++i)
      if (!(w.a.shadow(i) & probe::kUnknown) && !decided(w, i)) return false;
    return true;
  }

  void steer(const Work& w) {
    if (w.step.op == kDecide) {
      for (size_t i = 0; i < w.to.count; ++i)
        w.to.lanes[i] = w.a.shadow(i) & probe::kUnknown ? w.a[i] : decided(w, i);
      w.pass_on_unknown();
    }
    if (!probe::active) return;
    if (w.step.op == kTaint && !w.a.is_clean()) taint(w.to, w.a);
    if (w.step.op == kEnterLoop) enter(program_->loops[w.step.extra], loops_[w.step.extra]);
    if (w.step.op == kLook) look(w, program_->loops[w.step.extra], loops_[w.step.extra]);
    if (w.step.op == kGap) {
      const auto wide = [&](Lane lane) -> Lane {
        return w.site->is(probe::kSigned) ? probe::as_signed(lane, w.step.bits) : lane;
      };
      loops_[w.step.extra].tests()[w.step.detail].gap = wide(w.a[0]) - wide(w.b[0]);
    }
  }

  template <typename Use>
  void each_carried(const Loop& loop, Use use) {
    for (int32_t i = 0; i < loop.carried_count; ++i) {
      const Carried& carried = program_->carried[loop.first_carried + i];
      use(carried, tile(carried.place));
    }
  }

  void enter(const Loop& loop, Iterations& iterations) {
    const probe::Busy guard;
    iterations.done = iterations.counter_count = 0;
    iterations.due = loop.test_count ? probe::kFirstLook : ~uint64_t{0};
    each_carried(loop, [&](const Carried& carried, const Tile& tile) {
      iterations.counter_count += carried.bits ? tile.count : 0;
    });
    const size_t bytes = sizeof(probe::LoopState) +
                         iterations.counter_count * sizeof(probe::Counter) +
                         loop.test_count * sizeof(probe::Test);
    iterations.words.resize(std::max(iterations.words.size(), bytes / sizeof(uint64_t)));
  }

  // Shows the sampler what the loop carries. It may move that many iterations ahead.
  void look(const Work& w, const Loop& loop, Iterations& iterations) {
    const uint64_t iteration = iterations.done++;
    if (iteration != iterations.due) return;
    probe::Counter* counter = iterations.counters();
    each_carried(loop, [&](const Carried& carried, const Tile& tile) {
      for (size_t i = 0; i < tile.count && carried.bits; ++i, ++counter) {
        counter->nature = carried.bits | carried.is_fed_by_data << 8;
        counter->value = tile[i], counter->shadow = tile.shadow(i);
      }
    });
    const uint64_t jumps = iteration == probe::kFirstLook ? 0 : iterations.state()->jumps;
    iterations.due = probe::index64_loop(w.site, iterations.state(), iterations.counter_count,
                                         loop.test_count, iteration);
    if (iterations.state()->jumps == jumps) return;
    counter = iterations.counters();
    each_carried(loop, [&](const Carried& carried, const Tile& tile) {
      if (!carried.bits) return void(*tile.state = Shadows::kUnknown);
      for (size_t i = 0; i < tile.count; ++i)
        tile.lanes[i] = counter[i].value & all_ones(carried.bits);
      tile.set_shadows([&](size_t i) { return counter[i].shadow; });
      counter += tile.count;
    });
  }

  Launch* launch_ = nullptr;
  const Program* program_ = nullptr;
  size_t capacity_ = 0;
  std::unique_ptr<Lane[]> lanes_;
  std::unique_ptr<Shadow[]> shadows_;
  std::vector<Shadows> states_;
  std::vector<Iterations> loops_;
  Lane zero_ = 0;
  Shadows no_shadows_ = Shadows::kNone;
};

thread_local Machine machine;

}  // namespace

// Each program is a block of one thread, so the launch is sampled, paused or run as any other.
INDEX64_EXPORT void index64_tiles_launch(Launch* launch) {
  const LaunchConfig config{
      {launch->grid[0], launch->grid[1], launch->grid[2]}, {1, 1, 1}, 0, "", 0, launch->program};
  launch->ending = -1;
  host::launch(config, [=] { machine.run(*launch); });
  forget_launches();
}

}  // namespace index64::host::tiles
