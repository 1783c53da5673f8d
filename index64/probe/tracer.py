"""What a probe asks of a back end: to run chosen blocks, and to say what they did."""

import enum
from collections.abc import Callable, Iterable, Sequence, Set
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from index64.model.errors import Unsupported
from index64.model.tensors import Values
from index64.probe.options import TraceOptions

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
    LONG_BLOCK = 9  # its threads are independent so far, and better run one at a time
    NEEDS_BLOCK = 10  # a thread that ran alone came to wait for others
    UNSUPPORTED = 11
    UNFOLLOWED = 12
    ROUNDING = 13  # a float has lost the units of an integer
    MISALIGNED = 14
    NEEDS_DATA = 15  # an address or a loop depends on what no sampled block produced


# Arithmetic that lost bits. The block goes on.
LOSSES = (Kind.SIGNED_OVERFLOW, Kind.UNSIGNED_WRAP, Kind.NARROWING, Kind.ROUNDING)


class Sink(enum.IntEnum):
    """Names what a value that had lost bits went on to decide."""

    NO_SINK = 0
    ADDRESS = 1
    BRANCH = 2
    LAUNCH = 3
    BYTES = 4
    VALUE = 5
    GENERATOR = 6  # it went into a hash or a random generator, whose numbers then repeat
    FLOAT = 7  # the launcher made a float of it


@dataclass(frozen=True)
class Arithmetic:
    """An operation whose result its type cannot hold."""

    # One of + - * <<, or None for a conversion, which has no right operand either.
    sign: str | None
    left: int
    right: int | None
    # As the kernel's language spells it.
    type: str

    def __str__(self) -> str:
        value = f"{self.left} {self.sign} {self.right}" if self.sign else self.left
        return f"{value} does not fit in {self.type}"


@dataclass(frozen=True)
class Event:
    kind: Kind
    block: int
    location: str | None = None
    # Of a trap: its message. Of a loss in a library: the user's line that has led there.
    text: str = ""
    region: int = -1
    # In bytes: where a stray access fell, or how far a loss has moved one.
    offset: int = 0
    access: Access = Access.READ
    column: int = 0
    sink: Sink = Sink.NO_SINK
    sink_location: str | None = None
    in_library: bool = False
    # Of a stray access: the block went on from the address that it was meant for.
    recovered: bool = False
    # Of a loss.
    arithmetic: Arithmetic | None = None
    # Nothing about the loss suggests a hash, so it is a mistake even if small sizes have it too.
    is_plain: bool = False
    # It shows only if data takes another way than that of the inputs.
    is_forced: bool = False

    @property
    def site(self) -> str:
        return f"{self.location}:{self.column}"

    @property
    def users_location(self) -> str | None:
        return (self.in_library and self.text) or self.location

    @property
    def ends_block(self) -> bool:
        return self.kind not in LOSSES and not self.recovered


@dataclass(frozen=True)
class Observed:
    """Holds what the launcher and some blocks have done."""

    rows: Rows
    events: Sequence[Event] = ()
    accesses: int = 0
    # Sums over the accesses and over the atomics, which are equal if those were.
    digest: int = 0
    atomics: int = 0
    # Iterations of a long loop were left out, and whether that can have changed what was written.
    skipped_iterations: bool = False
    inexact: bool = False
    # It branched on data that was not known.
    guessed: bool = False
    # It added integers with atomics.
    counts: bool = False
    # It read floats that an earlier block had left out, and cannot do without them.
    needs_values: bool = False
    # How many of the launcher's launches did not run.
    skipped_launches: int = 0
    # It made volatile reads, as a block does that waits for another.
    polled: bool = False


class Site(NamedTuple):
    """Says where an operation of 32 bits or fewer stands, and what it is."""

    location: str
    column: int
    # One of + - * <, or n for a narrowing, or f for a conversion to float.
    sign: str
    bits: int


class NarrowOperation(NamedTuple):
    """Holds what one run showed of such an operation."""

    site: Site
    # The largest magnitude of its exact result, or None if it did not run.
    peak: int | None
    # If it did not: the branch that went the other way, and whether a tensor's data decided that.
    guard: str | None = None
    is_behind_data: bool = False


class Comparison(NamedTuple):
    """The largest magnitudes that one run gave to the two sides of a test."""

    # Its line, its column and its number within the function.
    place: tuple[str, int, int]
    left: int
    right: int


class Limits(NamedTuple):
    # In accesses.
    long_after: int
    budget: int
    # The longest loop that is run whole: by a lone thread, and by threads that cooperate.
    iterations: int
    iterations_together: int
    # How many blocks each one stands for in its atomic sums.
    weight: int = 1
    # Other blocks of the launch will not run.
    sampled: bool = False


# Gets a launch's grid, and the threads in each block. Blocks run only within it.
# An empty grid says that the launcher has left out iterations of a loop of its own.
OnLaunch = Callable[[Sequence[int], int], None]


class Tracer(Protocol):
    """Runs chosen blocks of a launch, and says what they touched and where they lost bits.

    Its memory is in regions, numbered as they are allocated, that cost nothing until touched. A
    subclass inherits the defaults.
    """

    # What an operator's `launch` is given.
    kernel: Callable[..., Any]

    def watching(self, on_launch: OnLaunch, options: TraceOptions) -> AbstractContextManager[None]:
        """Returns the context of one run of the launcher. Its regions end with it."""

    def allocate(self, nbytes: int, period: torch.Tensor, writable: bool) -> torch.Tensor:
        """Returns the bytes of a new region, which repeat the period."""

    def run(self, first: int, count: int, thread: int, limits: Limits) -> None:
        """Runs blocks, numbered with x fastest: one thread of each, or all for -1."""

    def collect(self) -> Observed:
        """Returns what the launcher and the blocks did since they were last collected."""

    def contents(self, region: int, start: int, stop: int) -> torch.Tensor:
        """Returns these bytes. From then on they can be read through any view of the region."""

    def region_at(self, address: int) -> int:
        """Returns the region at an address, or -1.

        Only a launcher that allocates needs the `region_` methods.
        """
        return -1

    def region_bytes(self, region: int) -> int:
        """Returns a region's size, or -1 past the last region."""
        return -1

    def region_itemsize(self, region: int) -> int:
        """Returns the size of the elements of a region that the launcher allocated."""
        return 1

    def region_is_indexed(self, region: int) -> bool:
        """Tells whether data has decided where it was written or, if it is an input, read."""
        return False

    def is_in_library(self) -> bool:
        """Tells whether the running kernel is a library's, and not the user's."""
        return False

    def library_regions(self) -> Sequence[int]:
        """Returns the regions that the last block of a library's kernel was given to write."""
        return ()

    def region_line(self, region: int) -> str | None:
        """Returns the line at which a region was allocated."""
        return None

    def compute(self, region: int, dtype: torch.dtype, values: Values) -> None:
        """Makes the region's pages get these values when they are first touched."""
        raise Unsupported("a large input has no period")

    def know_only(self, region: int, known: NDArray[np.int64]) -> None:
        """Marks all of a region but these spans as unknown, since blocks that did not run would
        have written it.
        """
        return None

    def fill(self, region: int, start: int, stop: int, word: int, step: int = 0) -> None:
        """Makes the region's nth 8 bytes hold `word + n * step`.

        Only a run on uniform data asks for this.
        """
        return None

    def written(self, region: int) -> torch.Tensor:
        """Returns all of a region's bytes, of which only those that blocks have written may be
        read.
        """
        raise Unsupported("its probes cannot use even data")

    def variants(self) -> tuple[int, str]:
        """Returns how many configurations the launcher can take, and which the last run took."""
        return 1, ""

    def compiled_operations(self) -> int:
        """Returns the length of the code that the last run compiled, or found compiled."""
        return 0

    def coverage(self) -> Set[str]:
        """Returns a mark for each kernel that the last run launched, and each branch that
        it chose.
        """
        return frozenset()

    def comparisons(self) -> Iterable[Comparison]:
        """Returns those by which this run may have chosen an algorithm."""
        return ()

    def operations(self) -> Iterable[NarrowOperation]:
        """Returns the narrow operations of each function that the last survey has run."""
        return ()

    def backed_bytes(self) -> int:
        return 0
