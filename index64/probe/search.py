"""Finds the block that touches a given byte, from nothing but what other blocks touched."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from index64.probe.intervals import Intervals, holds

# A place in the grid: x, y, z and, where threads run one at a time, the thread.
Point = tuple[int, ...]

# Enough to halve an axis of 2^31 at every second step.
_MOST_STEPS = 66
_MOST_HOPS = 4
_MOST_IDLE = 4
_LONGEST_STEP = 512


def _moved(point: Point, axis: int, to: int) -> Point:
    return (*point[:axis], to, *point[axis + 1 :])


class Search:
    """`touched(point)` runs a point, once, and gives the bytes that it touched in one tensor."""

    def __init__(self, shape: Sequence[int], touched: Callable[[Point], Intervals]) -> None:
        self._shape = shape
        self._touched = touched
        self._origin: Point = (0,) * len(shape)
        slopes = {}
        for axis, size in enumerate(shape):
            line = partial(_moved, self._origin, axis)
            first = self._first_busy(line, 0, size)
            if first and (second := self._first_busy(line, first[0] + 1, size)):
                slopes[axis] = (second[1] - first[1]) // (second[0] - first[0])
        # The axis that moves furthest goes first, as the digits of a number do.
        self._slopes = sorted(slopes.items(), key=lambda entry: -abs(entry[1]))

    def _first_busy(
        self, line: Callable[[int], Point], start: int, stop: int
    ) -> tuple[int, int] | None:
        """Returns a step along the line and its lowest byte, past a few idle points such as empty
        rows.
        """
        for step in range(start, min(stop, start + _MOST_IDLE)):
            if len(touched := self._touched(line(step))):
                return step, int(touched[0, 0])
        return None

    def find(self, byte: int) -> Point | None:
        touched = self._touched(self._origin)
        # A block that reaches past the byte strides over the tensor: only its phase is wrong.
        strides = len(touched) and touched[0, 0] <= byte < touched[-1, 1] + self._stride(touched)
        found = self._hop(self._origin, byte) if strides else None
        return found or self._hop(self._descend(byte), byte) or self._in_the_last_iteration(byte)

    def _in_the_last_iteration(self, byte: int) -> Point | None:
        """Finds the block that a grid-stride loop takes furthest, where gaps make hops miss."""
        touched = self._touched(self._origin)
        # Twice what the slopes give, since they leave out some of the gaps.
        one_iteration = 2 * sum(abs(slope) * self._shape[axis] for axis, slope in self._slopes)
        if (
            len(touched)
            and 0 <= byte - touched[-1, 1] < one_iteration < touched[-1, 1] - touched[0, 0]
        ):
            return self.climb(byte, [self._origin])
        return None

    def split(self) -> "Search | None":
        """Returns the same grid with one axis as two, where a kernel divides a block's number."""
        for axis, slope in self._slopes:
            if period := self._period(axis, slope):
                break
        else:
            return None
        size = self._shape[axis]

        def touched(point: Point) -> Intervals:
            step = min(point[axis] + period * point[-1], size - 1)
            return self._touched(_moved(point[:-1], axis, step))

        return Search((*_moved(tuple(self._shape), axis, period), -(-size // period)), touched)

    def _period(self, axis: int, slope: int) -> int | None:
        """Returns the first step along an axis that departs from its slope."""
        size, first = self._shape[axis], self._touched(self._origin)

        def departs(step: int) -> bool:
            touched = self._touched(_moved(self._origin, axis, step))
            return not len(touched) or int(touched[0, 0]) != int(first[0, 0]) + step * slope

        if not (len(first) and departs(size - 1)):
            return None
        period = bisect_left(range(size), True, key=departs)
        return period if 1 < period < size - 1 else None

    def climb(self, byte: int, starts: Iterable[Point]) -> Point | None:
        """Finds a byte's block by any step that gets nearer.

        It serves for tiles in an order of their own.
        """

        def distance(point: Point) -> float:
            if not len(touched := self._touched(point)):
                return math.inf
            return int(np.maximum(touched[:, 0] - byte, byte + 1 - touched[:, 1]).min())

        best, tries = min(starts, key=distance), 0
        for axis, size in enumerate(self._shape):
            step = min(_LONGEST_STEP, 1 << (size - 1).bit_length() >> 1)
            while step and tries < _MOST_STEPS and 0 < distance(best) < math.inf:
                around = (best[axis] + each for each in (0, step, -step))
                nearest = min((_moved(best, axis, to % size) for to in around), key=distance)
                best, step, tries = nearest, step // 2 if nearest == best else step, tries + 2
        return best if distance(best) <= 0 else None

    @staticmethod
    def _stride(touched: Intervals) -> int:
        return int(touched[-1, 0] - touched[-2, 0]) if len(touched) > 1 else 0

    def _descend(self, byte: int) -> Point:
        """Returns the last point that starts at or before the byte, taking one axis at a time."""
        point = self._origin
        for axis, slope in self._slopes:
            if slope < 0:
                point = _moved(point, axis, self._shape[axis] - 1)
        for axis, slope in self._slopes:
            point = self._along(point, axis, slope, byte)
        return point

    def _along(self, point: Point, axis: int, slope: int, byte: int) -> Point:
        size = self._shape[axis]

        def at(step: int) -> Point:
            return _moved(point, axis, size - 1 - step if slope < 0 else step)

        first = self._first_busy(at, 0, size)
        if first is None or first[1] > byte:
            return point
        (low, low_byte), start, high, high_byte = first, first[1], size, None
        stalls = 0
        for _ in range(_MOST_STEPS):
            if high - low <= 1 or holds(self._touched(at(low)), byte):
                break
            halving = stalls >= 2
            if halving:
                step = (low + high) // 2
            elif high_byte is not None:
                step = low + (byte - low_byte) * (high - low) // (high_byte - low_byte)
            elif low_byte > start:
                step = low + (byte - low_byte) * low // (low_byte - start)
            else:
                step = low + (byte - low_byte) // abs(slope) if slope else high
            step, before = min(max(step, low + 1), high - 1), high - low
            found = self._first_busy(at, step, high)
            # A point that is idle, or has wrapped back to lower addresses, is too far along.
            if found and low_byte <= found[1] <= byte:
                low, low_byte = found
            else:
                high, high_byte = step, found[1] if found and found[1] > byte else None
            stalls = 1 if halving else stalls + 1 if 2 * (high - low) > before else 0
        return at(low)

    def _shifted(self, point: Point, distance: int) -> Point:
        """Returns the point whose accesses lie `distance` bytes on, if all points are alike."""
        for axis, slope in self._slopes:
            if slope:
                steps, distance = divmod(distance, abs(slope))
                to = point[axis] + (steps if slope > 0 else -steps)
                point = _moved(point, axis, to % self._shape[axis])
        return point

    def _hop(self, start: Point, byte: int) -> Point | None:
        """Moves from a point so that its nearest access, below or above, lands on the byte."""
        for side in (-1, 0):
            point = start
            for _ in range(_MOST_HOPS):
                touched = self._touched(point)
                if holds(touched, byte):
                    return point
                nearest = int(touched[:, 0].searchsorted(byte, side="right")) + side
                if not 0 <= nearest < len(touched):
                    break
                point = self._shifted(point, byte - int(touched[nearest, 0]))
        return None
