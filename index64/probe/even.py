"""Samples launches on data that makes all blocks count alike.

Their totals are then equal, and a scan of them rises in a straight line. Where the sampled blocks
bear that out, the line is written for the others, so that the next launch meets its true offsets.
"""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from index64.probe import intervals
from index64.probe.intervals import Intervals
from index64.probe.options import BlockMode
from index64.probe.sampling import Sampler, State
from index64.probe.search import Point
from index64.probe.tracer import Access, Observed

_FEWEST_POINTS = 3


def line_through(memory: NDArray[np.uint8], spans: Intervals) -> tuple[int, int] | None:
    """Returns a word and a step as `Tracer.fill` takes them, if the integers in these spans lie on
    a line.

    Of the last span only the first integer must: a ragged tile and the sum of all come after it.
    """
    for size in (8, 4):
        lengths = np.r_[np.diff(spans[:-1]).ravel() // size, 1]
        if (spans % size).any() or lengths.sum() < _FEWEST_POINTS:
            continue
        before = lengths.cumsum() - lengths
        places = np.repeat(spans[:, 0] // size - before, lengths) + np.arange(lengths.sum())
        values = memory[: spans[-1, 1]].view(f"i{size}")[places].astype(np.int64)
        step = int(values[-1] - values[0]) // int(places[-1] - places[0])
        if values.min() >= 0 and (values == values[0] + (places - places[0]) * step).all():
            first = int(values[0]) - int(places[0]) * step
            if size == 4:
                first, step = first + (first + step << 32), 2 * step + (2 * step << 32)
            return first % 2**64, step % 2**64
    return None


class EvenSampler(Sampler):
    _blocks_are_alike = True

    def _usual_mode(self) -> BlockMode:
        return BlockMode.FEW_ITERATIONS

    def _opens_loops(self) -> bool:
        return math.prod(self._launch.grid) > 1  # a lone block scans totals, which are all equal

    def _reads_back(self, seen: Observed) -> bool:
        return False  # what no iteration has written is unknown, and is followed as such

    def _far_points(self) -> Iterable[Point]:
        yield from super()._far_points()
        yield tuple(size // 2 for size in self._shape)

    def _visit(self, region: int, access: Access) -> None:
        if self.region(region).role != "scratch":
            super()._visit(region, access)

    def _end_launch(self) -> None:
        super()._end_launch()
        launch = self._launch
        if launch.whole:
            return
        # That blocks are alike is the operator's word, so only a loss of bits proves a fault.
        self.trace.stale_data = "counts that were taken to be even"
        if intervals.regions(launch.rows, Access.ATOMIC):
            self.trace.unsettled = "its blocks share a counter, which takes the whole launch"
            self.state = State.STOPPED if self.state is State.RUNNING else self.state
        for region in intervals.regions(launch.rows, Access.WRITE):
            spans = intervals.merged(intervals.of(launch.rows, region, Access.WRITE))
            is_sure = intervals.covers(self.known_bytes.known[region], spans)
            if self.region(region).role == "scratch" and len(spans) > 1 and is_sure:
                self._bridge(region, spans)

    def _bridge(self, region: int, spans: Intervals) -> None:
        if line := line_through(self._tracer.written(region).numpy(), spans):
            start, stop = int(spans[0, 1]), int(spans[-1, 0])
            self._tracer.fill(region, start, stop, *line)
            self.known_bytes.add(region, np.array([[start, stop]]))
