"""What one run of a launcher showed under a probe."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from index64.model.verdict import Verdict
from index64.probe import intervals
from index64.probe.intervals import Intervals
from index64.probe.tracer import NO_ROWS, Access, Comparison, Event, NarrowOperation, Rows


class Approximation(enum.Flag):
    """Names a way in which a traced run differs from what a GPU would have done."""

    NONE = 0
    # Iterations of a long loop were left out, or launches of a long loop of them.
    SKIPPED_ITERATIONS = enum.auto()
    # A branch depended on data that no sampled block had produced, and went one way by chance.
    GUESSED_BRANCH = enum.auto()
    # Something counted, summed or read what only the whole launch would have made.
    PARTIAL_TOTALS = enum.auto()
    # The launcher read what the probe had left unfinished, so what it did next means nothing.
    MISLED_LAUNCHER = enum.auto()


@dataclass(frozen=True)
class Region:
    """A tensor, or memory that the launcher allocated."""

    name: str
    nbytes: int
    itemsize: int | None
    # Scratch memory is likely to be read by the next launch.
    role: Literal["input", "inout", "output", "scratch"]

    def landmarks(self) -> list[int]:
        """Returns the bytes at both ends, and on both sides of each boundary."""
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
    """Holds all that one run showed. The judge makes a verdict of it."""

    # How the launcher's call ended.
    launched: Verdict
    regions: dict[int, Region] = field(default_factory=dict)
    # Launches and, with no grid, what the launcher touched between them.
    launches: list[LaunchTrace] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)

    # Where the run falls short of a whole one.
    approximations: Approximation = Approximation.NONE
    # Why no block ran from some point on, so that the run settles nothing.
    unsettled: str | None = None
    # Where an address or a loop waited for data that no sampled block produced.
    missing_data: list[Event] = field(default_factory=list)
    # What was read although blocks that did not run might have changed it.
    stale_data: str | None = None
    # By region: bytes whose values rest on missing data, or on iterations that were left out.
    unsure: dict[int, Intervals] = field(default_factory=dict)
    skipped_launches: int = 0

    # All floats were worked out, and not only those that an address depends on.
    has_values: bool = False
    # The outputs of which some values were compared, and why the others' were not.
    compared: set[str] = field(default_factory=set)
    values_reason: str | None = None
    # A wrong value that is final, and one that an unsampled block might yet overwrite.
    wrong: Verdict | None = None
    maybe_wrong: Verdict | None = None
    # By region: a wrong value that is only what the launcher filled it with beforehand.
    wrong_fill: dict[int, Verdict] = field(default_factory=dict)

    # The regions in which data decided where to write or, in an input, where to read.
    indexed: frozenset[int] = frozenset()
    # It is equal for two runs that made the same accesses and wrote the same values.
    digest: int = 0
    accesses: int = 0
    backed_bytes: int = 0
    # The size of all that the launcher allocated.
    allocated: int = 0
    # The largest element offset that a kernel touched, in any region.
    reached: int = 0
    # These five are as the `Tracer` methods of the same names give them.
    variants: tuple[int, str] = (1, "")
    compiled_operations: int = 0
    coverage: frozenset[str] = frozenset()
    operations: Sequence[NarrowOperation] = ()
    comparisons: Sequence[Comparison] = ()

    def has(self, approximation: Approximation) -> bool:
        return approximation in self.approximations

    def note(self, approximation: Approximation, applies: bool = True) -> None:
        if applies:
            self.approximations |= approximation

    @property
    def whole(self) -> bool:
        return not self.skipped_launches and all(launch.whole for launch in self.launches)

    def touched(self, region: int, *accesses: Access, since: int = 0) -> Intervals:
        rows: Rows = np.concatenate([NO_ROWS, *(each.rows for each in self.launches[since:])])
        return intervals.merged(intervals.of(rows, region, *accesses))

    def kernels_only(self) -> "Trace":
        """Returns the trace without the launcher's own fills and copies."""
        return replace(self, launches=[launch for launch in self.launches if launch.grid])
