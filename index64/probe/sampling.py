"""Chooses and runs the blocks of each launch, as the real launcher makes it."""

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
from index64.probe.knowledge import Knowledge, Plan, Style
from index64.probe.look_back import OPENING_BLOCKS, LookBack
from index64.probe.search import Point, Search
from index64.probe.trace import LaunchTrace, Region, Trace
from index64.probe.tracer import (
    ACCESS,
    NO_ROWS,
    REGION,
    WRITES,
    Access,
    Harvest,
    Kind,
    Limits,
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
# The most rounds of one loop that a thread runs, and that a block's threads run between them.
_ROUNDS, _BLOCK_ROUNDS, _FEWEST_ROUNDS = 1024, 2**18, 16
# A library's kernel with more would hardly run whole, and its own long loops are not under test.
_MANY_BLOCKS = 1024
_MOST_OWNERS, _MOST_SPLITS = 512, 3
_NEXT_STYLE: dict[Kind, Style] = {
    Kind.LONG_BLOCK: "threads",
    Kind.NEEDS_BLOCK: "blocks",
    Kind.OVER_BUDGET: "hasty",
}
ORIGIN: Point = (0, 0, 0, 0)


class Stop(Exception):
    """Nothing more can be learnt from this run of the launcher."""


class Sampler:
    # Whether the data makes every block count the same.
    _blocks_are_alike = False

    def __init__(
        self,
        tracer: Tracer,
        regions: dict[int, Region],
        plan: Plan,
        thorough: bool,
        budget: int | None,
    ) -> None:
        self.trace = Trace(Verdict(), regions)
        self.knowledge = Knowledge(self.trace)
        self.restart = False
        self.stopped = False
        self._look_back: LookBack | None = None
        self._tracer, self._plan, self._thorough = tracer, plan, thorough
        self._allocated = len(regions)
        self._budget = min(budget or _BUDGET, _BUDGET)

    def region(self, index: int) -> Region:
        if index not in self.trace.regions:
            nbytes, line = self._tracer.region_bytes(index), self._tracer.region_line(index)
            by = f"at {Path(line).name}" if line else "by the launcher"
            name = f"the {format_size(nbytes)} allocated {by}"
            self.trace.regions[index] = Region(name, nbytes, None, "scratch")
        return self.trace.regions[index]

    def on_launch(self, grid: Sequence[int], threads: int) -> None:
        self.note_launcher()
        if self.stopped:
            return
        while self._tracer.region_bytes(self._allocated) >= 0:
            self._allocated += 1
        self._launch = launch = LaunchTrace(tuple(grid), whole=False)
        self.trace.launches.append(launch)
        self._number, self._threads = len(self.trace.launches), threads
        self._style = self._plan.styles.get(self._number, self._usual_style())
        self._shape = (*grid, threads if self._style == "threads" else 1)
        self._points: dict[Point, Harvest] = {}
        self._unsure: set[Point] = set()
        self._starved, self._look_back = False, None
        self._tell_what_is_known()
        try:
            if self._launch.grid in self._plan.looking_back:
                self._open_look_back()
            self._sample()
        except Stop:
            self.stopped = True
        launch.whole &= not (self._starved or self._skipped_rounds())
        launch.rows = self._rows_of(self._points)
        earlier = dict(self.knowledge.known) if self._blocks_are_alike else {}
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
        self.trace.stale = "totals that were worked out for the blocks that did not run"
        for block in self._look_back.blocks_at_limits():
            if block < math.prod(self._launch.grid):
                self._rows(self._point(block))

    def _prepare_look_back(self, block: int) -> None:
        incomplete = self.knowledge.incomplete()
        for region, *span in self._look_back.prepare(block) if self._look_back else ():
            if region in incomplete:
                self.knowledge.add(region, np.array([span]))
        self._tell_what_is_known()

    def _usual_style(self) -> Style:
        if self._thorough:
            return "blocks"
        if self._tracer.is_in_library() and math.prod(self._launch.grid) > _MANY_BLOCKS:
            return "hasty"
        return "hasty" if self._plan.is_hopeless and self.knowledge.known else "auto"

    def _tell_what_is_known(self) -> None:
        for region, known in self.knowledge.incomplete().items():
            self._tracer.know_only(region, known)

    def _end_launch(self) -> None:
        sure = self._rows_of(point for point in self._points if point not in self._unsure)
        self.knowledge.note_launch(self._number, self._launch, sure)
        unsure = self._rows_of(self._unsure)
        for region in intervals.regions(unsure, *WRITES):
            spans = np.r_[
                self.trace.unsure.get(region, NONE), intervals.of(unsure, region, *WRITES)
            ]
            self.trace.unsure[region] = intervals.merged(spans)
        if not self._launch.whole and any(each.counts for each in self._points.values()):
            self.trace.has_totals = True

    def _keep_beyond_launch(self, earlier: Mapping[int, Intervals]) -> None:
        """Blocks that are alike write nothing before the first one's bytes or after the last's."""
        for region, known in earlier.items():
            written = intervals.of(self._launch.rows, region, *WRITES)
            if len(written) and not self._starved:
                hull = np.array([[written.min(), written.max()]])
                self.knowledge.add(region, intervals.without(known, hull))

    def _rows_of(self, points: Iterable[Point]) -> Rows:
        return np.concatenate([NO_ROWS, *(self._points[point].rows for point in points)])

    def _skipped_rounds(self) -> bool:
        return any(each.skipped_rounds for each in self._points.values())

    def note_launcher(self) -> None:
        harvest = self._tracer.harvest()
        if harvest.skipped_launches:
            self.trace.skipped_launches += harvest.skipped_launches
            self._note_skipped_launches()
        reads = bool(intervals.regions(harvest.rows, Access.READ))
        if self.stopped:
            self.trace.launcher_misled |= reads
            return
        try:
            self._take(harvest, in_launcher=True)
        except Stop:
            self.stopped = True
            self.trace.launcher_misled |= reads
        if len(harvest.rows):
            whole = not (harvest.rows[:, ACCESS] == Access.UNWATCHED_WRITE).any()
            self.trace.launches.append(launch := LaunchTrace((), whole, harvest.rows))
            self.knowledge.note_launch(len(self.trace.launches), launch, launch.rows)

    def _note_skipped_launches(self) -> None:
        if not self._plan.has_counted_launches:
            # The launcher goes on with no block run, to count them.
            self._plan.has_counted_launches = self.restart = self.stopped = True
        self.trace.skipped_rounds = True
        self.trace.launches.append(LaunchTrace(whole=False))
        self.knowledge.note_skipped_launches()
        self._tell_what_is_known()

    def _take(self, harvest: Harvest, in_launcher: bool = False) -> bool:
        """Whether what was written can be relied on."""
        trace = self.trace
        if harvest.needs_values:
            self._plan.needs_values = self.restart = True
            raise Stop
        trace.accesses += harvest.accesses
        trace.skipped_rounds |= harvest.skipped_rounds
        trace.guessed |= harvest.guessed
        trace.digest += harvest.digest + harvest.atomics
        for index in {
            *intervals.regions(harvest.rows, *Access),
            *(e.region for e in harvest.events),
        }:
            if index >= 0:
                self.region(index)
        missing = self.knowledge.missing(
            self._not_the_launchers_own(harvest.rows) if in_launcher else harvest.rows
        )
        trace.has_totals |= missing is not None or harvest.inexact
        ending = next((event for event in harvest.events if event.ends_block), None)
        if ending and self._may_restart(ending.kind):
            self._plan.styles[self._number], self.restart = _NEXT_STYLE[ending.kind], True
            raise Stop
        has_waited = bool(ending and ending.kind == Kind.NEEDS_DATA and harvest.polled)
        if has_waited and self._blocks_are_alike and self._can_look_back():
            self._plan.looking_back.add(self._launch.grid)
            self.restart = True
            raise Stop
        lacked = "what a loop sums" if missing is None else self.region(missing).name
        # Where data is followed, only an address or a branch can be misled by it.
        if missing is not None and in_launcher:
            trace.unsettled = f"the launcher reads {lacked}, which a sampled launch left incomplete"
            raise Stop
        trace.events += [event for event in harvest.events if not event.ends_block]
        if ending and (ending.kind == Kind.NEEDS_DATA or (harvest.guessed and missing is not None)):
            if missing is None and harvest.atomics:
                lacked = "a counter"
            if has_waited:
                lacked = "the blocks before it"
            trace.starved.append(replace(ending, text=lacked))
            self._starved = True
        elif ending and ending.kind == Kind.OVER_BUDGET:
            where = f" at {Path(ending.location).name}" if ending.location else ""
            trace.unsettled = f"a loop{where} is too long, and nothing shows how far it goes"
            raise Stop
        elif ending:
            trace.events.append(ending)
            raise Stop
        return not (ending or harvest.inexact) and missing is None

    def _not_the_launchers_own(self, rows: Rows) -> Rows:
        """What it has allocated and filled since the last launch, no block can have changed."""
        if not len(rows):
            return rows
        unknown = rows[rows[:, ACCESS] == Access.UNWATCHED_WRITE, REGION]
        return rows[(rows[:, REGION] < self._allocated) | np.isin(rows[:, REGION], unknown)]

    def _may_restart(self, kind: Kind) -> bool:
        if kind == Kind.OVER_BUDGET:
            return self._style != "hasty" and not self._thorough
        return kind in _NEXT_STYLE

    def _run(self, point: Point, count: int = 1, weight: int = 1) -> Harvest:
        if self._look_back and point in self._points:
            return self._points[point]
        x, y, z, thread = point
        budget = max(0, min(self._budget - self.trace.accesses, _WHOLE_LAUNCH))
        together = max(_FEWEST_ROUNDS, _BLOCK_ROUNDS // self._threads)
        hasty = _FEWEST_ROUNDS if self._opens_loops() else 0
        rounds = {"blocks": together, "hasty": hasty}.get(self._style, _ROUNDS)
        limits = Limits(
            _LONG_BLOCK if self._style == "auto" and count == 1 else budget,
            budget,
            *((_WHOLE_LAUNCH,) * 2 if self._thorough else (rounds, min(rounds, together))),
            weight,
            sampled=count == 1 and bool(self._points),
        )
        first = x + self._shape[0] * (y + self._shape[1] * z)
        if self._look_back:
            self._prepare_look_back(first)
        self._tracer.run(first, count, thread if self._style == "threads" else -1, limits)
        harvest = self._trusting_library(self._tracer.harvest())
        if not self._take(harvest) or self._reads_back(harvest):
            self._unsure.add(point)
        self._points[point] = harvest
        return harvest

    def _trusting_library(self, harvest: Harvest) -> Harvest:
        """No part of a sort can be sampled, even on constant data, as each pass needs all the last.

        So a library's block that lacks data is taken to write all that its kernel was given.
        """
        others = [each for each in harvest.events if each.kind != Kind.NEEDS_DATA]
        may_look_back = harvest.polled and self._can_look_back()
        if not self._blocks_are_alike or may_look_back or len(others) == len(harvest.events):
            return harvest
        sizes = {each: self.region(each).nbytes for each in self._tracer.library_regions()}
        rows = [[0, each, Access.UNWATCHED_WRITE, 0, nbytes] for each, nbytes in sizes.items()]
        return replace(harvest, rows=np.r_[harvest.rows, rows], events=others) if rows else harvest

    def _opens_loops(self) -> bool:
        """Whether a hasty block runs the opening rounds of a long loop."""
        return not self._plan.is_hopeless

    def _reads_back(self, harvest: Harvest) -> bool:
        """After rounds were left out, a block may read back what they would have written."""
        return harvest.skipped_rounds and any(
            self.region(region).role != "input"
            for region in intervals.regions(harvest.rows, Access.READ)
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
        affordable = _WHOLE_LAUNCH // 2 if feeds_next or self._thorough else _CHEAP_LAUNCH
        if self._plan.is_hopeless and not self._thorough:
            affordable = min(affordable, _HOPELESS_LAUNCH)
        # A launch that was over budget has cost more than its first block shows, as in new pages.
        is_costly = cost > affordable or self._style == "hasty"
        if (
            self._style == "threads"
            or self._look_back
            or (blocks > 1 and (is_costly or self._starved))
        ):
            return False
        if blocks > 1:
            self._run((1, 0, 0, 0), blocks - 1)
        self._launch.whole = True
        return True

    def _sample(self) -> None:
        if self._ran_whole():
            return
        for point in self._far_points():
            self._rows(point)
        self._visit_regions()

    def _visit_regions(self) -> None:
        rows = self._rows_of(self._points)
        # Writes first: the blocks that they lead to often cover the reads as well.
        for access in (Access.WRITE, Access.READ, Access.ATOMIC):
            for region in intervals.regions(rows, access) if not self._starved else ():
                self._visit(region, access)

    def _far_points(self) -> Iterable[Point]:
        last = tuple(size - 1 for size in self._shape)
        yield last
        yield from itertools.product(*({0, end} for end in last))
        if self._style == "threads":
            return
        # The last of an axis may be idle or ragged.
        yield tuple(max(0, end - 1) for end in last)
        yield (max(0, last[0] - 1), *last[1:])
        # Where a thread's number along x needs another bit.
        yield from (
            (x, 0, 0, 0) for x in (2**31 // self._threads, 2**32 // self._threads) if x < last[0]
        )

    def _visits_only_ends(self) -> bool:
        return self._skipped_rounds()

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
        # A block that leaves rounds out would give no right values.
        is_wanted = (self._number, region) in self._plan.wanted and not self._skipped_rounds()
        if access == Access.WRITE and is_wanted:
            lacking = intervals.without(self._plan.wanted[self._number, region], covered())
            for _ in range(_MOST_OWNERS):
                if not (len(lacking) and (owner := search.find(int(lacking[0, 0])))):
                    break
                lacking = intervals.without(lacking, intervals.merged(touched(owner)))
