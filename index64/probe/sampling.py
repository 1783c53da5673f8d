"""Chooses and runs the blocks of each launch, as the real launcher makes it."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from index64.model.verdict import Verdict
from index64.probe import intervals
from index64.probe.intervals import Intervals
from index64.probe.search import Point, Search
from index64.probe.trace import LaunchTrace, Region, Trace
from index64.probe.tracer import (
    ACCESS,
    NO_ROWS,
    NOTES,
    WRITES,
    Access,
    Harvest,
    Kind,
    Rows,
    Tracer,
)

# All in watched loads and stores.
_CHEAP_LAUNCH = 300_000
_WHOLE_LAUNCH = 8_000_000
_LONG_BLOCK = 200_000
_BUDGET = 24_000_000

# How the blocks of a launch are run: whole while they are short, by single threads, or whole.
Style = Literal["auto", "threads", "blocks"]


class Stop(Exception):
    """Nothing more can be learnt from this run of the launcher."""


class Sampler:
    def __init__(
        self, tracer: Tracer, regions: dict[int, Region], styles: dict[int, Style], thorough: bool
    ) -> None:
        self._tracer, self._regions, self._given = tracer, regions, len(regions)
        self.trace = Trace(Verdict(), regions)
        self.restart = False
        self.stopped = False
        self._styles = styles
        self._thorough = thorough
        self._budget = _BUDGET
        # For regions that a sampled launch left incomplete: the bytes that it did write.
        self._valid: dict[int, Intervals] = {}
        self._written: set[int] = set()
        self._written_since_sampling: set[int] = set()
        self._sampled_any = False

    def region(self, index: int) -> Region:
        if index not in self._regions:
            name, nbytes = f"allocation {index - self._given + 1}", self._tracer.region_bytes(index)
            self._regions[index] = Region(name, nbytes, None, "scratch")
        return self._regions[index]

    def on_launch(self, grid: Sequence[int], threads: int) -> None:
        self.note_launcher()
        if self.stopped:
            return
        launch = LaunchTrace(tuple(grid), whole=False)
        self.trace.launches.append(launch)
        self._style = self._styles.get(len(self.trace.launches), "auto")
        self._shape = (*grid, threads if self._style == "threads" else 1)
        self._points: dict[Point, Rows] = {}
        try:
            self._sample(launch, threads)
        except Stop:
            self.stopped = True
        launch.rows = np.concatenate([NO_ROWS, *self._points.values()])
        self._note_writes(launch)

    def note_launcher(self) -> None:
        harvest = self._tracer.harvest()
        reads = bool(intervals.regions(harvest.rows, Access.READ))
        if self.stopped:
            self.trace.launcher_misled |= reads
            return
        try:
            self._take(harvest)
        except Stop:
            self.stopped = True
            self.trace.launcher_misled |= reads
        if len(harvest.rows):
            whole = not (harvest.rows[:, ACCESS] == Access.UNWATCHED_WRITE).any()
            self.trace.launches.append(LaunchTrace((), whole, harvest.rows))
            self._note_writes(self.trace.launches[-1])

    def _note_writes(self, launch: LaunchTrace) -> None:
        self._sampled_any |= not launch.whole
        if not launch.whole:
            self._written_since_sampling.clear()
        for region in intervals.regions(launch.rows, *WRITES):
            self._written.add(region)
            self._written_since_sampling.add(region)
            written = intervals.of(launch.rows, region, Access.WRITE)
            if not launch.whole:
                self._valid[region] = intervals.merged(written)
            elif region in self._valid:
                self._valid[region] = intervals.merged(np.r_[self._valid[region], written])

    def _incomplete_read(self, rows: Rows) -> int | None:
        if not self._sampled_any:
            return None
        for region in intervals.regions(rows, Access.READ, Access.ATOMIC):
            needed = intervals.of(rows, region, Access.READ, Access.ATOMIC)
            if region in self._valid and not intervals.covers(self._valid[region], needed):
                return int(region)
            # A block that was not sampled may be the only one to write it.
            role = self.region(region).role
            if region not in self._written and role in ("output", "scratch"):
                return int(region)
            if role != "input" and region not in self._written_since_sampling:
                self.trace.stale = self.region(region).name
        return None

    def _take(self, harvest: Harvest) -> None:
        self._budget -= harvest.accesses
        self.trace.loops_backwards |= harvest.loops_backwards
        for index in {
            *intervals.regions(harvest.rows, *Access),
            *(e.region for e in harvest.events),
        } - {-1}:
            self.region(index)
        kinds = {event.kind for event in harvest.events}
        if (region := self._incomplete_read(harvest.rows)) is not None:
            name = self.region(region).name
            self.trace.unsettled = (
                f"a later step reads {name}, which a sampled launch left incomplete"
            )
            raise Stop
        if kinds & {Kind.LONG_BLOCK, Kind.NEEDS_BLOCK}:
            self._styles[len(self.trace.launches)] = (
                "threads" if Kind.LONG_BLOCK in kinds else "blocks"
            )
            self.restart = True
            raise Stop
        self.trace.events += [event for event in harvest.events if event.kind != Kind.OVER_BUDGET]
        if Kind.OVER_BUDGET in kinds:
            self.trace.unsettled = "a block's loop is too long for a probe"
        # An overflow in the launcher usually has its consequence in the next launch.
        if any(
            e.kind not in NOTES and (e.block >= 0 or e.kind != Kind.SIGNED_OVERFLOW)
            for e in harvest.events
        ):
            raise Stop

    def _run(self, point: Point, count: int = 1) -> int:
        x, y, z, thread = point
        first = x + self._shape[0] * (y + self._shape[1] * z)
        budget = max(0, min(self._budget, _WHOLE_LAUNCH))
        if math.prod(self._shape) == 1 and any(
            self.region(r).role == "scratch" for r in self._valid
        ):
            # A lone block after a sampled launch nearly always scans what that left incomplete.
            budget = min(budget, _CHEAP_LAUNCH)
        long_after = _LONG_BLOCK if self._style == "auto" and count == 1 else budget
        only_thread = thread if self._style == "threads" else -1
        self._tracer.run(first, count, only_thread, long_after, budget)
        harvest = self._tracer.harvest()
        self._take(harvest)
        self._points[point] = harvest.rows
        return harvest.accesses

    def _rows(self, point: Point) -> Rows:
        # Running a block twice would be no launch that a GPU could make.
        if point not in self._points:
            self._run(point)
        return self._points[point]

    def _sample(self, launch: LaunchTrace, threads: int) -> None:
        origin, blocks = (0, 0, 0, 0), math.prod(launch.grid)
        cost = (self._run(origin) + threads) * blocks
        rows = self._points[origin]
        written = intervals.regions(rows, *WRITES)
        feeds_next = any(self.region(region).role == "scratch" for region in written)
        affordable = _WHOLE_LAUNCH // 2 if feeds_next or self._thorough else _CHEAP_LAUNCH
        if self._style != "threads" and (cost <= affordable or blocks == 1):
            if blocks > 1:
                self._run((1, 0, 0, 0), blocks - 1)
            launch.whole = True
            return
        for point in self._far_points(threads):
            self._rows(point)
        rows = np.concatenate(list(self._points.values()))
        seen = [
            (r, a)
            for a in (Access.WRITE, Access.READ, Access.ATOMIC)
            for r in intervals.regions(rows, a)
        ]
        # Writes first: the blocks that they lead to often cover the reads as well.
        for region, access in seen:
            self._visit_landmarks(region, access)

    def _far_points(self, threads: int) -> Iterable[Point]:
        last = tuple(size - 1 for size in self._shape)
        yield last
        if self._style == "threads":
            return
        yield from itertools.product(*({0, end} for end in last))
        yield (max(0, last[0] - 1), *last[1:])
        # Where a thread's number along x needs another bit.
        yield from ((x, 0, 0, 0) for x in (2**31 // threads, 2**32 // threads) if x < last[0])

    def _visit_landmarks(self, region: int, access: Access) -> None:
        known: dict[Point, Intervals] = {}

        def touched(point: Point) -> Intervals:
            if point not in known:
                known[point] = intervals.of(self._rows(point), region, access)
            return known[point]

        def reached(byte: int) -> bool:
            return any(intervals.holds(touched(point), byte) for point in list(self._points))

        far = list(self._points)[1:]
        search = Search(self._shape, touched)
        missing = [
            byte
            for byte in self.region(region).landmarks()
            if not (reached(byte) or search.find(byte))
        ]
        if missing and access == Access.WRITE:
            # If far blocks have wrapped, some near block writes the same bytes.
            for point in far[:3]:
                if len(touched(point)):
                    search.find(int(touched(point)[0, 0]))
