"""The signs of an unsigned wrap, which stays in bounds: parts of a tensor that nothing touches."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from index64.model.results import Cause
from index64.model.units import format_size, nearest_boundary
from index64.probe import intervals
from index64.probe.intervals import Intervals
from index64.probe.trace import Approximation, LaunchTrace, Region, Trace
from index64.probe.tracer import ACCESS, BLOCK, REGION, START, STOP, WRITES, Access

# In elements. Less than this past a boundary may be padding that nothing needs to touch.
_MARGIN = 64
# In bytes.
_NEAR_A_LIMIT = 2**31 - 2**20
_GRID_LIMIT = 65_535


@dataclass(frozen=True)
class Gap:
    cause: Cause
    reason: str
    # False if some block that was not sampled might still fill it.
    certain: bool
    unread: tuple[str, int] | None = None
    # False if a whole launch would not show it either.
    confirmable: bool = True
    # Data decides what is read, or where the writes go and they went far. A gap is then no sign.
    is_scattered: bool = False


def _accesses(region: Region) -> tuple[Access, ...]:
    return (Access.READ,) if region.role == "input" else WRITES


def went_far_in(trace: Trace, index: int, *accesses: Access) -> bool:
    """Tells whether the region was touched past its last boundary, or else past its middle."""
    region = trace.regions[index]
    marks = region.landmarks()
    far = (marks[-2] or region.nbytes // 2) if marks else 0
    return intervals.reach(trace.touched(index, *accesses)) >= far


def _closing_blocks(trace: Trace, launch: LaunchTrace) -> list[int]:
    """Returns the last block of a launch, and those that write the end of an output."""
    blocks = [math.prod(launch.grid) - 1]
    for index, region in trace.regions.items():
        if region.role in ("output", "inout"):
            at_end = launch.rows[launch.rows[:, STOP] == region.nbytes]
            blocks += at_end[at_end[:, REGION] == index, BLOCK].tolist()
    return blocks


def _touched_by_closers(trace: Trace, index: int) -> Intervals:
    found = [
        intervals.of(
            launch.rows[np.isin(launch.rows[:, BLOCK], _closing_blocks(trace, launch))],
            index,
            *_accesses(trace.regions[index]),
        )
        for launch in trace.launches
        if launch.grid
    ]
    return np.concatenate([np.empty((0, 2), dtype=np.int64), *found])


def _blocks_draw_tickets(trace: Trace) -> bool:
    """Tells whether blocks take their work from a counter, so that they do other work
    when few run.
    """
    counters = (intervals.regions(launch.rows, Access.ATOMIC) for launch in trace.launches)
    return any(trace.regions[index].role == "scratch" for each in counters for index in each)


def _wrapped_end(trace: Trace, index: int, smalls: Sequence[Trace]) -> int | None:
    """Returns how far short, by a multiple of 2^32, the block that owns the end at small sizes
    stops.
    """
    if not smalls or _blocks_draw_tickets(trace):
        return None
    if any(
        intervals.reach(_touched_by_closers(small, index)) != small.regions[index].nbytes
        for small in smalls
    ):
        return None
    short = trace.regions[index].nbytes - _touched_by_closers(trace, index)[:, 1]
    wrapped = short[short % 2**32 == 0]
    # A tile that does reach the end has rows that stop short of it too.
    return int(wrapped[0]) if len(wrapped) and wrapped.all() else None


def _written_twice(trace: Trace, index: int) -> tuple[int, list[int]] | None:
    """Returns a byte to which two blocks of one launch made plain writes, and those blocks."""
    for launch in trace.launches:
        byte = intervals.first_overlap(intervals.of(launch.rows, index, Access.WRITE))
        if launch.grid and byte is not None:
            rows = launch.rows[
                (launch.rows[:, REGION] == index) & (launch.rows[:, ACCESS] == Access.WRITE)
            ]
            blocks = rows[(rows[:, START] <= byte) & (byte < rows[:, STOP]), BLOCK]
            return byte, sorted(blocks.tolist())[:2]
    return None


def _first_missing(
    trace: Trace, index: int, must_fill: bool, smalls: Callable[[], Sequence[Trace]]
) -> int | None:
    """Returns a byte that should have been touched and was not."""
    region = trace.regions[index]
    touched, size = trace.touched(index, *_accesses(region)), region.itemsize or 1
    if trace.whole:
        missing = intervals.first_gap(touched, region.nbytes)
    else:
        marks = region.landmarks()
        marks = [*marks[:1], *marks[-1:]] if trace.has(Approximation.SKIPPED_ITERATIONS) else marks
        missing = next((m for m in marks if not intervals.holds(touched, m)), None)
    if missing is None or must_fill:
        return missing
    reach = intervals.reach(touched)
    marks = [m for m in region.landmarks()[2:-1:2] if reach <= m <= region.nbytes - _MARGIN * size]
    if trace.whole and reach <= min(region.nbytes // 2, region.nbytes - _MARGIN * size):
        marks.append(reach)
    if region.role == "input" and not marks:
        return None
    spans = [
        (small.touched(index, *_accesses(region)), small.regions[index].nbytes)
        for small in smalls()
    ]
    if not spans:
        return None
    if region.role != "input" and all(intervals.first_gap(*each) is None for each in spans):
        return missing
    reaches_end = all(intervals.reach(t) > max(0, nbytes - _MARGIN * size) for t, nbytes in spans)
    return min(marks) if marks and reaches_end else None


def _alike(trace: Trace, index: int, smalls: Sequence[Trace]) -> list[Trace]:
    """Returns the small traces in which this region is the same tensor."""
    name = trace.regions[index].name
    return [s for s in smalls if index in s.regions and s.regions[index].name == name]


def fill_is_overwritten(trace: Trace, index: int, smalls: Sequence[Trace]) -> bool:
    """Tells whether, at small sizes, kernels leave nothing of what the launcher filled a region
    with.
    """
    alike = _alike(trace, index, smalls)
    return bool(alike) and all(
        intervals.first_gap(s.kernels_only().touched(index, Access.WRITE), s.regions[index].nbytes)
        is None
        for s in alike
    )


def _may_stop_by_design(trace: Trace, index: int) -> bool:
    """Tells whether the reading of an input ends where no type and no grid has its limit."""
    reach = intervals.reach(trace.touched(index, Access.READ))
    return reach < _NEAR_A_LIMIT and bool(reach % _GRID_LIMIT)


def _gap(
    trace: Trace, index: int, missing: int, smalls: Sequence[Trace], prefilled: bool = False
) -> Gap:
    region = trace.regions[index]
    size = region.itemsize or 1
    element, is_input = missing // size, region.role == "input"
    place = f"element {element:,} of {region.name} ({nearest_boundary(element, size)})"
    reason = f"{place} is never {'read' if is_input else 'written'}"
    reason += " by a kernel" if prefilled else ""
    short = _wrapped_end(trace, index, smalls)
    twice = _written_twice(trace, index)
    if twice and (not smalls or any(_written_twice(small, index) for small in smalls)):
        twice = None
    if twice:
        blocks = " and ".join(map(str, twice[1]))
        reason += f", and blocks {blocks} both write element {twice[0] // size:,}"
    elif short:
        reason += f": the block that owns the end at small sizes stops {format_size(short)} short"
    # A scatter rightly leaves the fill in places, and may repeat itself. A wrap shows both signs.
    certain = (short and twice) if prefilled else (trace.whole or short or twice)
    certain = certain and not trace.has(Approximation.GUESSED_BRANCH)
    unread = (region.name, -(-missing // 4096) * 4096) if is_input else None
    if is_input and index in trace.indexed:
        return Gap("unread", reason, certain=False, unread=unread, is_scattered=True)
    if is_input and not short and _may_stop_by_design(trace, index):
        reason = f"{region.name} is never read past its start"
        return Gap("unread", reason, certain=False, confirmable=False)
    is_scattered = index in trace.indexed and went_far_in(trace.kernels_only(), index, *WRITES)
    if is_scattered and region.role == "inout" and not (short or twice):
        certain = False  # at a small size the indices may happen to name every row
    cause: Cause = "unread" if is_input else "unwritten"
    return Gap(cause, reason, bool(certain), unread, is_scattered=is_scattered)


def _gap_under_fill(
    trace: Trace, index: int, has_golden: bool, smalls: Callable[[], Sequence[Trace]]
) -> Gap | None:
    """Returns a gap in what kernels write that a memset of the launcher's has hidden."""
    kernels = trace.kernels_only()
    if not any(len(intervals.of(e.rows, index, *WRITES)) for e in trace.launches if not e.grid):
        return None
    missing = _first_missing(kernels, index, True, smalls)
    if missing is None or not fill_is_overwritten(trace, index, smalls()):
        return None
    gap = _gap(kernels, index, missing, [small.kernels_only() for small in smalls()], True)
    return replace(gap, confirmable=has_golden)


def gaps(
    trace: Trace, has_golden: bool, small_traces: Callable[[], Sequence[Trace]]
) -> Iterator[Gap]:
    for index, region in trace.regions.items():
        # With a golden, a read from the wrong place shows as a wrong value.
        if region.role == "scratch" or (region.role == "input" and has_golden):
            continue

        def smalls(index: int = index) -> list[Trace]:
            return _alike(trace, index, small_traces())

        missing = _first_missing(trace, index, has_golden and region.role == "output", smalls)
        if missing is not None:
            yield _gap(trace, index, missing, smalls())
        # With a golden, a launch that ran whole has been judged by its values.
        elif not (has_golden and trace.whole) and (
            hidden := _gap_under_fill(trace, index, has_golden, smalls)
        ):
            yield hidden
