"""Runs only the corners of each grid, which is where narrow arithmetic is at its largest."""

import itertools

from index64.probe.options import BlockMode
from index64.probe.sampling import Sampler
from index64.probe.search import Point
from index64.probe.tracer import Observed


class CornerSampler(Sampler):
    """Runs the corners. They show what operations reach, and not what is left unwritten."""

    def _usual_mode(self) -> BlockMode:
        return BlockMode.FEW_ITERATIONS

    def _reads_back(self, seen: Observed) -> bool:
        return False  # what no iteration has written is unknown, and is followed as such

    def _corners(self) -> list[Point]:
        last = tuple(size - 1 for size in self._shape)
        # The last block of a grid may be idle or ragged.
        corners = [
            *itertools.product(*({0, end} for end in last)),
            tuple(max(0, e - 1) for e in last),
        ]
        return sorted(set(corners), reverse=True)

    def _sample(self) -> None:
        for point in self._corners():
            self._rows(point)
        self._launch.whole = len(self._points) == self._shape[0] * self._shape[1] * self._shape[2]


class LastBlockSampler(CornerSampler):
    """Runs only the last block, which shows at the least cost which code a size runs."""

    def _corners(self) -> list[Point]:
        return super()._corners()[:1]

    def _opens_loops(self) -> bool:
        return False


class NoBlockSampler(CornerSampler):
    """Runs the launcher alone, which shows whether it takes a size."""

    def _corners(self) -> list[Point]:
        return []


class EndSampler(CornerSampler):
    """Adds the blocks at the ends of each tensor, which a grid-stride loop puts anywhere."""

    def _visits_only_ends(self) -> bool:
        return True

    def _sample(self) -> None:
        super()._sample()
        if not self._launch.whole:
            self._visit_regions()
