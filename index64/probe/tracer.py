"""What a probe asks of a back end: to run chosen blocks, and to say what they did."""

import enum
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray

# One row for each run of bytes that a block touched. The launcher is block -1.
Rows = NDArray[np.int64]
BLOCK, REGION, ACCESS, START, STOP = range(5)
NO_ROWS: Rows = np.empty((0, 5), dtype=np.int64)


class Access(enum.IntEnum):
    READ = 0
    WRITE = 1
    ATOMIC = 2
    UNWATCHED_WRITE = 3


WRITES = (Access.WRITE, Access.ATOMIC, Access.UNWATCHED_WRITE)


class Kind(enum.IntEnum):
    SIGNED_OVERFLOW = 0
    UNSIGNED_WRAP = 1
    NARROWING = 2
    OUT_OF_BOUNDS = 3
    WRITE_TO_INPUT = 4
    WILD_ACCESS = 5
    TRAP = 6
    ENDLESS_LOOP = 7
    OVER_BUDGET = 8
    LONG_BLOCK = 9
    NEEDS_BLOCK = 10
    UNSUPPORTED = 11
    UNFOLLOWED = 12


# Hashes wrap on purpose, so these explain a failure and never make one.
NOTES = (Kind.UNSIGNED_WRAP, Kind.NARROWING)


@dataclass(frozen=True)
class Event:
    kind: Kind
    block: int
    location: str | None = None
    text: str = ""
    region: int = -1
    offset: int = 0
    access: Access = Access.READ


@dataclass(frozen=True)
class Harvest:
    rows: Rows
    events: Sequence[Event] = ()
    accesses: int = 0
    loops_backwards: bool = False


# Gets a launch's grid, and the threads in each block. Blocks run only within it.
OnLaunch = Callable[[Sequence[int], int], None]


class Tracer(Protocol):
    """Its memory is in regions, numbered as they are allocated, that cost nothing until touched."""

    # What an operator's `launch` is given.
    kernel: Callable[..., Any]

    def watching(self, on_launch: OnLaunch) -> AbstractContextManager[None]:
        """One run of the launcher. Its regions end with it."""

    def allocate(self, nbytes: int, period: torch.Tensor, writable: bool) -> torch.Tensor:
        """The bytes of a new region, which repeat the period."""

    def run(self, first: int, count: int, thread: int, long_after: int, budget: int) -> None:
        """Runs blocks, numbered with x fastest: one thread of each, or all for -1."""

    def harvest(self) -> Harvest:
        """What the launcher and the blocks did since the last harvest."""

    def region_at(self, address: int) -> int:
        """Negative if there is none."""

    def region_bytes(self, region: int) -> int: ...

    def back(self, region: int, start: int, stop: int) -> None:
        """Makes these bytes readable from Python."""

    def backed_bytes(self) -> int: ...
