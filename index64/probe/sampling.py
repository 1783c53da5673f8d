"""Chooses and runs the blocks of each launch, as the real launcher makes it.

Block 0 runs first, and shows what a block costs. If the launch is cheap, all the others run.
Otherwise the grid's corners run, and a search finds the blocks at each tensor's landmarks: its
ends, and both sides of 2^31 and 2^32.

Take 524,289 blocks, each of which copies one row of 4,096 floats. Blocks 0 and 1 show that a block
moves on by 16 KiB. So block 131,072 has the byte at 2^31, and block 524,288 the element at 2^31.
About a dozen blocks run in all.

What a run teaches goes into the `Plan`, and the launcher may then run again from its start.
"""

import enum
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from index64.model.units import format_size
from index64.model.verdict import Verdict
from index64.probe import intervals
from index64.probe.intervals import NONE, Intervals
from index64.probe.known_bytes import KnownBytes, Plan
from index64.probe.look_back import OPENING_BLOCKS, LookBack
from index64.probe.options import BlockMode, Sampling, TraceOptions
from index64.probe.search import Point, Search
from index64.probe.trace import Approximation, LaunchTrace, Region, Trace
from index64.probe.tracer import (
    ACCESS,
    NO_ROWS,
    REGION,
    WRITES,
    Access,
    Kind,
    Limits,
    Observed,
    Rows,
    Tracer,
)

# All in watched loads and stores.
_CHEAP_LAUNCH = 100_000
_WHOLE_LAUNCH = 8_000_000
# Past this, an untraced launch settles a size that is unfit for probes at less cost.
_HOPELESS_LAUNCH = 250_000
_LONG_BLOCK = 50_000
_BUDGET = 24_000_000
# Scattered accesses each make a row of the trace, which costs memory and time to sort.
_MOST_ROWS = 2**22
# The most iterations of one loop that a thread runs, and that a block's threads run between them.
_ITERATIONS, _BLOCK_ITERATIONS, _FEWEST_ITERATIONS = 1024, 2**18, 16
# A library's kernel with more would hardly run whole, and its own long loops are not under test.
_MANY_BLOCKS = 1024
_MOST_OWNERS, _MOST_SPLITS = 512, 3
_NEXT_MODE: dict[Kind, BlockMode] = {
    Kind.LONG_BLOCK: BlockMode.SINGLE_THREADS,
    Kind.NEEDS_BLOCK: BlockMode.WHOLE_BLOCKS,
    Kind.OVER_BUDGET: BlockMode.FEW_ITERATIONS,
}
ORIGIN: Point = (0, 0, 0, 0)


class State(enum.Enum):
    """Says what has become of a run of the launcher."""

    RUNNING = enum.auto()
    # Nothing more can be learnt from it. The launcher goes on, but no further block runs.
    STOPPED = enum.auto()
    # It has stopped, and has changed the plan so that another run will get further.
    MUST_RESTART = enum.auto()


class _Stop(Exception):
    """Leaves the launch that is being sampled."""

    state = State.STOPPED


class _Restart(_Stop):
    state = State.MUST_RESTART


class Sampler:
    """Samples by landmarks, or runs every block. Each other `Sampling` has a subclass."""

    # Whether the data makes every block count the same.
    _blocks_are_alike = False

    def __init__(
        self, tracer: Tracer, regions: dict[int, Region], plan: Plan, options: TraceOptions
    ) -> None:
        self.trace = Trace(Verdict(), regions, has_values=options.values)
        self.known_bytes = KnownBytes(self.trace)
        self.state = State.RUNNING
        self._look_back: LookBack | None = None
        self._tracer, self._plan = tracer, plan
        self._runs_every_block = options.sampling is Sampling.EVERY_BLOCK
        self._allocated = len(regions)
        # The regions that the tracer holds to be incomplete.
        self._told: set[int] = set()
        self._rows_left = _MOST_ROWS
        self._budget = min(options.budget or _BUDGET, _BUDGET)

    def region(self, index: int) -> Region:
        if index not in self.trace.regions:
            nbytes, line = self._tracer.region_bytes(index), self._tracer.region_line(index)
            by = f"at {Path(line).name}" if line else "by the launcher"
            name = f"the {format_size(nbytes)} allocated {by}"
            self.trace.regions[index] = Region(name, nbytes, None, "scratch")
        return self.trace.regions[index]

    def on_launch(self, grid: Sequence[int], threads: int) -> None:
        self.note_launcher()
        if not grid:
            self.trace.skipped_launches += 1
            self._note_skipped_launches()
        elif self.state is State.RUNNING:
            self._sample_launch(grid, threads)

    def _sample_launch(self, grid: Sequence[int], threads: int) -> None:
        while self._tracer.region_bytes(self._allocated) >= 0:
            self._allocated += 1
        self._launch = launch = LaunchTrace(tuple(grid), whole=False)
        self.trace.launches.append(launch)
        self._number, self._threads = len(self.trace.launches), threads
        self._mode = self._plan.block_modes.get(self._number, self._usual_mode())
        self._shape = (*grid, threads if self._mode is BlockMode.SINGLE_THREADS else 1)
        self._points: dict[Point, Observed] = {}
        self._unsure: set[Point] = set()
        self._missing_data, self._look_back = False, None
        self._tell_what_is_known()
        try:
            if self._launch.grid in self._plan.looking_back:
                self._open_look_back()
            self._sample()
        except _Stop as stop:
            self.state = stop.state
        launch.whole &= not (self._missing_data or self._skipped_iterations())
        launch.rows = self._rows_of(self._points)
        earlier = dict(self.known_bytes.known) if self._blocks_are_alike else {}
        self._end_launch()
        self._keep_beyond_launch(earlier)
        self._tell_what_is_known()

    def _point(self, block: int) -> Point:
        width, height = self._shape[:2]
        return block % width, block // width % height, block // width // height, 0

    def _can_look_back(self) -> bool:
        is_new = self._launch.grid not in self._plan.looking_back
        return is_new and math.prod(self._launch.grid) > OPENING_BLOCKS

    def _open_look_back(self) -> None:
        self._look_back = LookBack(self._tracer, lambda block: self._rows(self._point(block)))
        self.trace.stale_data = "totals that were worked out for the blocks that did not run"
        for block in self._look_back.blocks_at_limits():
            if block < math.prod(self._launch.grid):
                self._rows(self._point(block))

    def _prepare_look_back(self, block: int) -> None:
        incomplete = self.known_bytes.incomplete()
        for region, *span in self._look_back.prepare(block) if self._look_back else ():
            if region in incomplete:
                self.known_bytes.add(region, np.array([span]))
        self._tell_what_is_known()

    def _usual_mode(self) -> BlockMode:
        if self._runs_every_block:
            return BlockMode.WHOLE_BLOCKS
        if self._tracer.is_in_library() and math.prod(self._launch.grid) > _MANY_BLOCKS:
            return BlockMode.FEW_ITERATIONS
        return (
            BlockMode.FEW_ITERATIONS
            if self._plan.ignores_data and self.known_bytes.known
            else BlockMode.ADAPTIVE
        )

    def _tell_what_is_known(self) -> None:
        incomplete = self.known_bytes.incomplete()
        whole = {e: np.array([[0, self.region(e).nbytes]]) for e in self._told - incomplete.keys()}
        for region, known in (incomplete | whole).items():
            self._tracer.know_only(region, known)
        self._told = set(incomplete)

    def _end_launch(self) -> None:
        if not self._launch.whole:
            # A block that did not run may write a region that no other has touched.
            for region in range(self._allocated):
                self.region(region)
        sure = self._rows_of(point for point in self._points if point not in self._unsure)
        self.known_bytes.note_launch(self._number, self._launch, sure)
        unsure = self._rows_of(self._unsure)
        for region in intervals.regions(unsure, *WRITES):
            spans = np.r_[
                self.trace.unsure.get(region, NONE), intervals.of(unsure, region, *WRITES)
            ]
            self.trace.unsure[region] = intervals.merged(spans)
        if not self._launch.whole and any(each.counts for each in self._points.values()):
            self.trace.note(Approximation.PARTIAL_TOTALS)

    def _keep_beyond_launch(self, earlier: Mapping[int, Intervals]) -> None:
        """Keeps what was known of a region outside the launch's own writes.

        Blocks that are alike write nothing before the first one's bytes or after the last's.
        """
        for region, known in earlier.items():
            written = intervals.of(self._launch.rows, region, *WRITES)
            if len(written) and not self._missing_data:
                hull = np.array([[written.min(), written.max()]])
                self.known_bytes.add(region, intervals.without(known, hull))

    def _rows_of(self, points: Iterable[Point]) -> Rows:
        return np.concatenate([NO_ROWS, *(self._points[point].rows for point in points)])

    def _skipped_iterations(self) -> bool:
        return any(each.skipped_iterations for each in self._points.values())

    def note_launcher(self) -> None:
        seen = self._tracer.collect()
        if seen.skipped_launches:
            self.trace.skipped_launches += seen.skipped_launches
            if not self._plan.has_counted_launches:
                # The launcher goes on with no block run, to count them.
                self._plan.has_counted_launches, self.state = True, State.MUST_RESTART
            self._note_skipped_launches()
        reads = bool(intervals.regions(seen.rows, Access.READ))
        if self.state is not State.RUNNING:
            self.trace.note(Approximation.MISLED_LAUNCHER, reads)
            return
        try:
            self._take(seen, in_launcher=True)
        except _Stop as stop:
            self.state = stop.state if self.state is State.RUNNING else self.state
            self.trace.note(Approximation.MISLED_LAUNCHER, reads)
        if len(seen.rows):
            whole = not (seen.rows[:, ACCESS] == Access.UNWATCHED_WRITE).any()
            self.trace.launches.append(launch := LaunchTrace((), whole, seen.rows))
            self.known_bytes.note_launch(len(self.trace.launches), launch, launch.rows)

    def _note_skipped_launches(self) -> None:
        self.trace.note(Approximation.SKIPPED_ITERATIONS)
        self.trace.launches.append(LaunchTrace(whole=False))
        self.known_bytes.note_skipped_launches()
        self._tell_what_is_known()

    def _take(self, seen: Observed, in_launcher: bool = False) -> bool:
        """Adds what ran to the trace, and tells whether what it wrote can be relied on."""
        trace = self.trace
        if seen.needs_values:
            self._plan.needs_values = True
            raise _Restart
        trace.accesses += seen.accesses
        self._rows_left -= len(seen.rows)
        trace.note(Approximation.SKIPPED_ITERATIONS, seen.skipped_iterations)
        trace.note(Approximation.GUESSED_BRANCH, seen.guessed)
        trace.digest += seen.digest + seen.atomics
        for index in {
            *intervals.regions(seen.rows, *Access),
            *(e.region for e in seen.events),
        }:
            if index >= 0:
                self.region(index)
        missing = self.known_bytes.missing(
            self._not_the_launchers_own(seen.rows) if in_launcher else seen.rows
        )
        trace.note(Approximation.PARTIAL_TOTALS, missing is not None or seen.inexact)
        ending = next((event for event in seen.events if event.ends_block), None)
        if ending and self._may_restart(ending.kind):
            self._plan.block_modes[self._number] = _NEXT_MODE[ending.kind]
            raise _Restart
        has_waited = bool(ending and ending.kind == Kind.NEEDS_DATA and seen.polled)
        if has_waited and self._blocks_are_alike and self._can_look_back():
            self._plan.looking_back.add(self._launch.grid)
            raise _Restart
        lacked = "what a loop sums" if missing is None else self.region(missing).name
        # Where data is followed, only an address or a branch can be misled by it.
        if missing is not None and in_launcher:
            trace.unsettled = f"the launcher reads {lacked}, which a sampled launch left incomplete"
            raise _Stop
        trace.events += [event for event in seen.events if not event.ends_block]
        if ending and (ending.kind == Kind.NEEDS_DATA or (seen.guessed and missing is not None)):
            if missing is None and seen.atomics:
                lacked = "a counter"
            if has_waited:
                lacked = "the blocks before it"
            trace.missing_data.append(replace(ending, text=lacked))
            self._missing_data = True
        elif ending and ending.kind == Kind.OVER_BUDGET:
            where = f" at {Path(ending.location).name}" if ending.location else ""
            trace.unsettled = f"a loop{where} is too long, and nothing shows how far it goes"
            raise _Stop
        elif ending:
            trace.events.append(ending)
            raise _Stop
        return not (ending or seen.inexact) and missing is None

    def _not_the_launchers_own(self, rows: Rows) -> Rows:
        """Returns the rows without the regions that the launcher has made since the last launch,
        which no block can have changed.
        """
        if not len(rows):
            return rows
        unknown = rows[rows[:, ACCESS] == Access.UNWATCHED_WRITE, REGION]
        return rows[(rows[:, REGION] < self._allocated) | np.isin(rows[:, REGION], unknown)]

    def _may_restart(self, kind: Kind) -> bool:
        if kind == Kind.OVER_BUDGET:
            return self._mode is not BlockMode.FEW_ITERATIONS and not self._runs_every_block
        return kind in _NEXT_MODE

    def _limits(self, count: int, weight: int) -> Limits:
        """Returns how much work so many blocks may do, in the launch's mode."""
        budget = max(0, min(self._budget - self.trace.accesses, _WHOLE_LAUNCH))
        budget = budget if self._rows_left > 0 or self._runs_every_block else 0
        together = max(_FEWEST_ITERATIONS, _BLOCK_ITERATIONS // self._threads)
        if self._runs_every_block:
            alone = together = _WHOLE_LAUNCH
        elif self._mode is BlockMode.WHOLE_BLOCKS:
            alone = together
        elif self._mode is BlockMode.FEW_ITERATIONS:
            alone = _FEWEST_ITERATIONS if self._opens_loops() else 0
        else:
            alone = _ITERATIONS
        long_after = _LONG_BLOCK if self._mode is BlockMode.ADAPTIVE and count == 1 else budget
        is_sampled = count == 1 and bool(self._points)
        return Limits(long_after, budget, alone, min(alone, together), weight, is_sampled)

    def _run(self, point: Point, count: int = 1, weight: int = 1) -> Observed:
        """Runs so many blocks from this one on. Each stands for `weight` in its atomic sums."""
        if self._look_back and point in self._points:
            return self._points[point]
        x, y, z, thread = point
        limits = self._limits(count, weight)
        first = x + self._shape[0] * (y + self._shape[1] * z)
        if self._look_back:
            self._prepare_look_back(first)
        self._tracer.run(
            first, count, thread if self._mode is BlockMode.SINGLE_THREADS else -1, limits
        )
        seen = self._trusting_library(self._tracer.collect())
        if not self._take(seen) or self._reads_back(seen):
            self._unsure.add(point)
        self._points[point] = seen
        return seen

    def _trusting_library(self, seen: Observed) -> Observed:
        """Returns what a block did, with a library's missing data excused.

        No part of a sort can be sampled, even on constant data, as each pass needs all the last.

        So a library's block that lacks data is taken to write all that its kernel was given.
        """
        others = [each for each in seen.events if each.kind != Kind.NEEDS_DATA]
        may_look_back = seen.polled and self._can_look_back()
        if not self._blocks_are_alike or may_look_back or len(others) == len(seen.events):
            return seen
        sizes = {each: self.region(each).nbytes for each in self._tracer.library_regions()}
        rows = [[0, each, Access.UNWATCHED_WRITE, 0, nbytes] for each, nbytes in sizes.items()]
        return replace(seen, rows=np.r_[seen.rows, rows], events=others) if rows else seen

    def _opens_loops(self) -> bool:
        """Tells whether a block with few iterations still runs the first ones of a long loop."""
        return not self._plan.ignores_data

    def _reads_back(self, seen: Observed) -> bool:
        """Tells whether a block may have read what its skipped iterations would have written."""
        return seen.skipped_iterations and any(
            self.region(region).role != "input"
            for region in intervals.regions(seen.rows, Access.READ)
        )

    def _rows(self, point: Point) -> Rows:
        # Running a block twice would be no launch that a GPU could make.
        return (self._points.get(point) or self._run(point)).rows

    def _ran_whole(self) -> bool:
        """Runs the first block and, if they are cheap, all the others."""
        first, blocks = self._run(ORIGIN), math.prod(self._launch.grid)
        cost = (first.accesses + self._threads) * blocks
        feeds_next = ORIGIN not in self._unsure and any(
            self.region(r).role == "scratch" for r in intervals.regions(first.rows, *WRITES)
        )
        affordable = _WHOLE_LAUNCH // 2 if feeds_next or self._runs_every_block else _CHEAP_LAUNCH
        if self._plan.ignores_data and not self._runs_every_block:
            affordable = min(affordable, _HOPELESS_LAUNCH)
        # A launch that was over budget has cost more than its first block shows, as in new pages.
        is_costly = cost > affordable or self._mode is BlockMode.FEW_ITERATIONS
        is_costly |= not self._runs_every_block and len(first.rows) * blocks > _MOST_ROWS // 2
        if (
            self._mode is BlockMode.SINGLE_THREADS
            or self._look_back
            or (blocks > 1 and (is_costly or self._missing_data))
        ):
            return False
        if blocks > 1:
            self._run((1, 0, 0, 0), blocks - 1)
        self._launch.whole = True
        return True

    def _sample(self) -> None:
        if self._ran_whole():
            return
        # A small size that cannot run whole shows only what wraps in it, which two blocks do too.
        for point in itertools.islice(self._far_points(), 1 if self._runs_every_block else None):
            self._rows(point)
        if not self._runs_every_block:
            self._visit_regions()

    def _visit_regions(self) -> None:
        rows = self._rows_of(self._points)
        # Writes first: the blocks that they lead to often cover the reads as well.
        for access in (Access.WRITE, Access.READ, Access.ATOMIC):
            for region in intervals.regions(rows, access) if not self._missing_data else ():
                self._visit(region, access)

    def _far_points(self) -> Iterable[Point]:
        last = tuple(size - 1 for size in self._shape)
        yield last
        yield from itertools.product(*({0, end} for end in last))
        if self._mode is BlockMode.SINGLE_THREADS:
            return
        # The last of an axis may be idle or ragged.
        yield tuple(max(0, end - 1) for end in last)
        yield (max(0, last[0] - 1), *last[1:])
        # Where a thread's number along x needs another bit.
        yield from (
            (x, 0, 0, 0) for x in (2**31 // self._threads, 2**32 // self._threads) if x < last[0]
        )

    def _visits_only_ends(self) -> bool:
        return self._skipped_iterations()

    def _visit(self, region: int, access: Access) -> None:
        """Finds and runs the blocks at the region's landmarks, and those whose bytes are wanted."""
        known: dict[Point, Intervals] = {}

        def touched(point: Point) -> Intervals:
            if point not in known:
                known[point] = intervals.of(self._rows(point), region, access)
            return known[point]

        def covered() -> Intervals:
            return intervals.merged(
                np.concatenate([touched(point) for point in list(self._points)])
            )

        far, marks = list(self._points)[1:], self.region(region).landmarks()
        if self._visits_only_ends():
            marks = [marks[0], marks[-1]]
        search, reached = Search(self._shape, touched), covered()
        missing = [
            byte for byte in marks if not (intervals.holds(reached, byte) or search.find(byte))
        ]
        if access == Access.WRITE and not self.trace.events:
            finer: Search | None = search
            for _ in range(_MOST_SPLITS):
                if missing and finer and (finer := finer.split()):
                    missing = [byte for byte in missing if not finer.find(byte)]
            while missing and search.climb(missing[-1], list(self._points)):
                missing.pop()
        if missing and access == Access.WRITE:
            # If far blocks have wrapped, some near block writes the same bytes.
            for point in far[:3]:
                if len(touched(point)):
                    search.find(int(touched(point)[0, 0]))
        # A block that leaves iterations out would give no right values.
        is_wanted = (self._number, region) in self._plan.wanted and not self._skipped_iterations()
        if access == Access.WRITE and is_wanted:
            lacking = intervals.without(self._plan.wanted[self._number, region], covered())
            for _ in range(_MOST_OWNERS):
                if not (len(lacking) and (owner := search.find(int(lacking[0, 0])))):
                    break
                lacking = intervals.without(lacking, intervals.merged(touched(owner)))
