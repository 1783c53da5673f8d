"""What one run of a launcher showed under a probe."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from index64.model.verdict import Verdict
from index64.probe import intervals
from index64.probe.intervals import Intervals
from index64.probe.tracer import NO_ROWS, Access, Comparison, Event, NarrowOperation, Rows


@dataclass(frozen=True)
class Region:
    """A tensor, or memory that the launcher allocated."""

    name: str
    nbytes: int
    itemsize: int | None
    # Scratch memory is likely to be read by the next launch.
    role: Literal["input", "inout", "output", "scratch"]

    def landmarks(self) -> list[int]:
        """The bytes at both ends, and on both sides of each boundary."""
        units = (1, self.itemsize, 16) if self.itemsize else (1, 2, 4, 8, 16)
        marks = {limit * unit for limit in (2**31, 2**32) for unit in units}
        inner = [mark + side for mark in sorted(marks) if mark < self.nbytes for side in (-1, 0)]
        return [0, *inner, self.nbytes - 1] if self.nbytes else []


@dataclass
class LaunchTrace:
    grid: tuple[int, ...] = ()
    whole: bool = True
    rows: Rows = field(default_factory=lambda: NO_ROWS)


@dataclass
class Trace:
    launched: Verdict
    regions: dict[int, Region] = field(default_factory=dict)
    # Launches and, with no grid, what the launcher touched between them.
    launches: list[LaunchTrace] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    unsettled: str | None = None
    # Where an address or a loop waited for data that no sampled block produced.
    starved: list[Event] = field(default_factory=list)
    # By region: bytes whose values rest on such data, or on rounds of a loop that were left out.
    unsure: dict[int, Intervals] = field(default_factory=dict)
    # Something counted, summed or read what only the whole launch would have made.
    has_totals: bool = False
    # All floats were worked out, and not only those that an address depends on.
    has_values: bool = False
    skipped_rounds: bool = False
    skipped_launches: int = 0
    guessed: bool = False
    # The regions in which data decided where to write or, in an input, where to read.
    indexed: frozenset[int] = frozenset()
    digest: int = 0
    accesses: int = 0
    # The outputs of which some values were compared, and why the others' were not.
    compared: set[str] = field(default_factory=set)
    values_reason: str | None = None
    # A region that was read although blocks that did not run might have changed it.
    stale: str | None = None
    # The launcher read what the probe had left unfinished, so what it did next means nothing.
    launcher_misled: bool = False
    # A wrong value that is final, and one that an unsampled block might yet overwrite.
    wrong: Verdict | None = None
    maybe_wrong: Verdict | None = None
    # By region: a wrong value that is only what the launcher filled it with beforehand.
    wrong_fill: dict[int, Verdict] = field(default_factory=dict)
    backed_bytes: int = 0
    # As `Tracer.variants` gives them.
    variants: tuple[int, str] = (1, "")
    coverage: frozenset[str] = frozenset()
    operations: Sequence[NarrowOperation] = ()
    comparisons: Sequence[Comparison] = ()
    # The size of all that the launcher allocated.
    allocated: int = 0
    # The largest element offset that a kernel touched, in any region.
    reached: int = 0

    @property
    def whole(self) -> bool:
        return all(launch.whole for launch in self.launches)

    def touched(self, region: int, *accesses: Access, since: int = 0) -> Intervals:
        rows: Rows = np.concatenate([NO_ROWS, *(each.rows for each in self.launches[since:])])
        return intervals.merged(intervals.of(rows, region, *accesses))

    def kernels_only(self) -> "Trace":
        """Without the launcher's own fills and copies."""
        return replace(self, launches=[launch for launch in self.launches if launch.grid])
