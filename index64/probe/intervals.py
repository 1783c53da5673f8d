"""Sets of bytes, as arrays of (start, stop) in rising order."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from index64.probe.tracer import ACCESS, REGION, START, Access, Rows

Intervals = NDArray[np.int64]
NONE: Intervals = np.empty((0, 2), dtype=np.int64)


def _of_kind(rows: Rows, accesses: Sequence[Access]) -> NDArray[np.bool_]:
    if len(accesses) == 1:
        return np.equal(rows[:, ACCESS], int(accesses[0]))
    return (1 << rows[:, ACCESS]) & sum(1 << access for access in accesses) != 0  # type: ignore[no-any-return]


def regions(rows: Rows, *accesses: Access) -> list[int]:
    if not len(rows):
        return []
    found: list[int] = np.bincount(rows[:, REGION], _of_kind(rows, accesses)).nonzero()[0].tolist()
    return found


def of(rows: Rows, region: int, *accesses: Access) -> Intervals:
    """Returns the bytes of a region that these rows touch, in order.

    Those of several blocks may overlap.
    """
    chosen = rows[:, START:].compress(_of_kind(rows, accesses) & (rows[:, REGION] == region), 0)
    return _in_order(chosen)


def _in_order(intervals: Intervals) -> Intervals:
    return intervals.take(intervals[:, 0].argsort(kind="stable"), 0)


def merged(intervals: Intervals) -> Intervals:
    if len(intervals) < 2:
        return intervals
    starts, stops = _in_order(intervals).T
    reach = np.maximum.accumulate(stops)
    edges = np.ones(len(starts) + 1, dtype=bool)
    np.greater(starts[1:], reach[:-1], out=edges[1:-1])
    return np.column_stack([starts[edges[:-1]], reach[edges[1:]]])


def holds(disjoint: Intervals, byte: int) -> bool:
    after = int(disjoint[:, 0].searchsorted(byte, side="right"))
    return after > 0 and byte < int(disjoint[after - 1, 1])


def covers(disjoint: Intervals, others: Intervals) -> bool:
    if not len(disjoint):
        return not len(others)
    before = disjoint[:, 0].searchsorted(others[:, 0], side="right") - 1
    return bool(((before >= 0) & (others[:, 1] <= disjoint[before, 1])).all())


def first_overlap(intervals: Intervals) -> int | None:
    repeated = intervals[1:, 0] < np.maximum.accumulate(intervals[:, 1])[:-1]
    return int(intervals[1:, 0][repeated][0]) if repeated.any() else None


def first_gap(disjoint: Intervals, nbytes: int) -> int | None:
    gap = 0 if not len(disjoint) or disjoint[0, 0] > 0 else int(disjoint[0, 1])
    return gap if gap < nbytes else None


def reach(intervals: Intervals) -> int:
    return int(intervals[:, 1].max(initial=0))


def without(disjoint: Intervals, others: Intervals) -> Intervals:
    """Returns the bytes that are in the first set and not in the second, which is disjoint too."""
    if not (len(others) and len(disjoint)):
        return disjoint
    first, past = (
        others[:, 1].searchsorted(disjoint[0, 0]),
        others[:, 0].searchsorted(disjoint[-1, 1]),
    )
    others = others[first:past]
    # A stable sort merges the two rising runs, where np.unique would hash every edge.
    edges = np.sort(np.r_[disjoint.ravel(), others.ravel()], kind="stable")
    kept = members(disjoint, edges[:-1]) & ~members(others, edges[:-1]) & (edges[:-1] < edges[1:])
    return merged(np.stack([edges[:-1][kept], edges[1:][kept]], axis=1))


def members(disjoint: Intervals, positions: NDArray[np.int64]) -> NDArray[np.bool_]:
    return (disjoint.ravel().searchsorted(positions, side="right") % 2).astype(bool)
