"""Samples launches on constant data, where one block can stand for all that are like it.

That drives counts, sums and scans to their true size in a few blocks.
"""

import math
from collections.abc import Sequence

import numpy as np

from index64.probe import intervals
from index64.probe.options import BlockMode
from index64.probe.sampling import Sampler
from index64.probe.tracer import Access

# Between them they pass most tests of a value. Each input takes the nearest that it can hold.
CONSTANTS = (1, 0, 2**31, -(2**31))
_FEWEST_BLOCKS = 8


class ConstantDataSampler(Sampler):
    _blocks_are_alike = True

    def _usual_mode(self) -> BlockMode:
        return BlockMode.FEW_ITERATIONS

    def on_launch(self, grid: Sequence[int], threads: int) -> None:
        self._exact: dict[int, intervals.Intervals] = {}
        super().on_launch(grid, threads)

    def _sample(self) -> None:
        blocks = math.prod(self._launch.grid)
        if blocks < _FEWEST_BLOCKS:
            for block in range(blocks):
                self._run(self._point(block))
            self._launch.whole = True
            return
        middle, late = blocks // 2, blocks - 2
        _, one, other = (self._run(self._point(block)) for block in (0, middle, late))
        if one.atomics and one.atomics == other.atomics and not self._look_back:
            # All but the last block, which takes the last ticket if blocks draw them.
            self._run(self._point(1), weight=blocks - 4)
            for region in intervals.regions(one.rows, Access.ATOMIC):
                self._exact[region] = np.array([[0, self.region(region).nbytes]])
        for region in intervals.regions(one.rows, Access.WRITE):
            spans = [intervals.of(each.rows, region, Access.WRITE) for each in (one, other)]
            if len(spans[0]) == len(spans[1]) == 1:
                self._repeat(region, spans[0][0].tolist(), spans[1][0].tolist(), middle, late)
        # Blocks in the middle may lack what a scan left out. The last one decides.
        self.trace.missing_data.clear()
        self._run(self._point(blocks - 1))

    def _repeat(
        self, region: int, one: list[int], other: list[int], middle: int, late: int
    ) -> None:
        """Fills in for the unsampled blocks, if blocks write one number over and over, side by
        side.
        """
        length = one[1] - one[0]
        if other[0] - one[0] != length * (late - middle) or other[1] - other[0] != length:
            return
        first, second = (bytes(self._tracer.contents(region, *s).numpy()) for s in (one, other))
        unit, start = math.gcd(length, one[0], 8), one[0] - length * (middle - 1)
        if first == second == first[:unit] * (length // unit) and start >= 0:
            word = int.from_bytes(first[:unit] * (8 // unit), "little")
            self._tracer.fill(region, start, other[0], word)
            self._exact[region] = np.array([[start, other[0]]])

    def _end_launch(self) -> None:
        # What is not known is followed value by value here, so each block's writes stand.
        self.known_bytes.note_launch(self._number, self._launch, self._launch.rows)
        for region, spans in self._exact.items():
            self.known_bytes.add(region, spans)
