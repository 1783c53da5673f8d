"""The ways in which one run of a launcher can be traced."""

import enum
from typing import NamedTuple


class Sampling(enum.Enum):
    """Says which blocks of each launch run."""

    # The grid's corners, and the blocks at each tensor's ends and boundaries. This is a probe.
    LANDMARKS = enum.auto()
    # All blocks, if that can be afforded at all. Small sizes run so, to show what is normal.
    EVERY_BLOCK = enum.auto()
    # Only the grid's corners, where index arithmetic is at its largest.
    CORNERS = enum.auto()
    # Only the last block, to see at the least cost which code a size runs.
    LAST_BLOCK = enum.auto()
    # None, to see whether the launcher takes a size.
    NO_BLOCK = enum.auto()
    # The corners, and the blocks at each tensor's ends, which a grid-stride loop puts anywhere.
    CORNERS_AND_ENDS = enum.auto()
    # The inputs are constant, so one block stands for all, and a count reaches its true size.
    CONSTANT_DATA = enum.auto()
    # The size's `even` parameters give all blocks one total, so a scan of them is a straight line.
    EVEN_DATA = enum.auto()


class BlockMode(enum.Enum):
    """Says how much of each sampled block runs."""

    # All of it, until one proves long. The launcher then runs again in another mode.
    ADAPTIVE = enum.auto()
    # One thread at a time. It suits a long block whose threads do not wait for each other.
    SINGLE_THREADS = enum.auto()
    # All of it, however long.
    WHOLE_BLOCKS = enum.auto()
    # All of its threads, with only a few iterations of each loop.
    FEW_ITERATIONS = enum.auto()


class TraceOptions(NamedTuple):
    """Says how one run of the launcher differs from an ordinary probe."""

    sampling: Sampling = Sampling.LANDMARKS
    # The peak of each narrow operation is noted, and each block runs again for the branches that
    # its data did not take.
    surveys: bool = False
    # Each branch goes the way that it would if no bits were lost.
    widened: bool = False
    # Floats are worked out even where no address depends on them.
    values: bool = False
    # The sites of arithmetic that is meant to wrap.
    hash_sites: frozenset[str] = frozenset()
    # Which of an autotuner's configurations the launcher takes.
    variant: int = 0
    # The most accesses, where fewer than the usual will do.
    budget: int | None = None
    # The last run was of the same call, and has counted the iterations of its loops of launches.
    launches_are_counted: bool = False
    # The longest such loop in which every launch runs.
    most_launches: int = 24

    @property
    def has_uniform_data(self) -> bool:
        """Tells whether the iterations of a loop are alike, and so are the blocks of a launch."""
        return self.sampling in (Sampling.CONSTANT_DATA, Sampling.EVEN_DATA)
