"""Which bytes hold what they would after whole launches, and which blocks could make more."""

from dataclasses import dataclass, field

import numpy as np

from index64.probe import intervals
from index64.probe.intervals import NONE, Intervals
from index64.probe.options import BlockMode
from index64.probe.trace import LaunchTrace, Trace
from index64.probe.tracer import WRITES, Access, Rows

_MOST_WANTED_BYTES = 2**18


@dataclass
class Plan:
    """Holds what earlier runs of one launcher have taught, by the number of each launch."""

    # No block will be run for what later launches read, so long loops over it add nothing.
    ignores_data: bool = False
    # Something has read floats that were left out, so all are worked out from now on.
    needs_values: bool = False
    # A run has counted the iterations of each loop of launches, so that its last ones can be run.
    has_counted_launches: bool = False
    # The grids of the launches whose blocks wait on those before them.
    looking_back: set[tuple[int, ...]] = field(default_factory=set)
    block_modes: dict[int, BlockMode] = field(default_factory=dict)
    # By launch and region: bytes that a later launch reads, whose blocks are to be run.
    wanted: dict[tuple[int, int], Intervals] = field(default_factory=dict, compare=False)

    def want(self, demands: dict[tuple[int, int], Intervals]) -> bool:
        """Asks for the blocks that write these bytes, and tells whether that adds any that can be
        afforded.
        """
        added = False
        for key, spans in demands.items():
            before = self.wanted.get(key, NONE)
            joined = intervals.merged(np.r_[before, spans])
            if np.diff(joined).sum() <= _MOST_WANTED_BYTES and not intervals.covers(before, joined):
                self.wanted[key], added = joined, True
        return added


class KnownBytes:
    """Tracks, launch by launch, which bytes of each region can be trusted."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        # For regions that a sampled launch left incomplete: the bytes that are right.
        self.known: dict[int, Intervals] = {}
        self.demands: dict[tuple[int, int], Intervals] = {}
        self._producers: dict[int, int] = {}
        self._written: set[int] = set()
        self._written_since_sampling: set[int] = set()
        self._sampled_any = False

    def note_launch(self, number: int, launch: LaunchTrace, sure_rows: Rows) -> None:
        self._sampled_any |= not launch.whole
        if not launch.whole:
            self._written_since_sampling.clear()
        for region in intervals.regions(launch.rows, *WRITES):
            self._written.add(region)
            self._written_since_sampling.add(region)
            sure = intervals.merged(intervals.of(sure_rows, region, Access.WRITE))
            if not launch.whole or len(sure_rows) < len(launch.rows):
                self.known[region], self._producers[region] = sure, number
            elif region in self.known:
                self.add(region, sure)

    def note_skipped_launches(self) -> None:
        """Marks all that was written as unknown, since the skipped launches would have written it
        too.
        """
        self._sampled_any = True
        for region in self._written:
            self.known[region] = NONE
            self._producers.pop(region, None)

    def add(self, region: int, spans: Intervals) -> None:
        self.known[region] = intervals.merged(np.r_[self.known.get(region, NONE), spans])

    def incomplete(self) -> dict[int, Intervals]:
        """Returns the known bytes of each region that is not all known.

        A block that was not sampled may be the only one to write a region.
        """
        roles = self._trace.regions.items() if self._sampled_any else ()
        blank = (i for i, r in roles if i not in self._written and r.role in ("output", "scratch"))
        return dict.fromkeys(blank, NONE) | self.known

    def missing(self, rows: Rows) -> int | None:
        """Returns a region of which these rows read bytes that are not known."""
        if not self._sampled_any:
            return None
        found, incomplete = None, self.incomplete()
        for region in intervals.regions(rows, Access.READ, Access.ATOMIC):
            is_input = self._trace.regions[region].role == "input"
            needed = intervals.merged(intervals.of(rows, region, Access.READ, Access.ATOMIC))
            if region in incomplete and not intervals.covers(incomplete[region], needed):
                found = region
                if region in self._producers:
                    key = self._producers[region], region
                    lacking = intervals.without(needed, incomplete[region])
                    self.demands[key] = np.r_[self.demands.get(key, NONE), lacking]
            elif region not in self._written_since_sampling and not is_input:
                self._trace.stale_data = self._trace.regions[region].name
        return found
