"""Inputs with structure: each is a function of flat position, so any part can be made alone."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import torch

# Odd times a power of two, so that an offset that has wrapped reads other values.
INDEX_PERIOD = 5 * 2**14
UNIFORM_PERIOD = 19 * 2**14
_SHORT_SEGMENT = 16
_SMALL_COORDINATES = 8


@runtime_checkable
class Bounded(Protocol):
    """Marks contents of which any slice suits another size that has the same bound."""

    @property
    def bound(self) -> int: ...


@runtime_checkable
class SuitsAnySize(Protocol):
    """Marks contents that do no harm at whatever size a kernel is given them."""

    suits_any_size: bool


class ComparedByValue:
    """Marks contents that give the same values wherever their fields are equal."""


def noise(position: torch.Tensor, bound: int) -> torch.Tensor:
    """Returns well-mixed int64 values from 0 to `bound - 1`, the same for the same positions."""
    mixed = (position + 1) * 0x2545F4914F6CDD1D
    mixed = (mixed ^ (mixed >> 29)) * 0x5851F42D4C957F2D
    mixed = (mixed ^ (mixed >> 32)) & (2**63 - 1)
    # A division costs more than all the rest.
    return mixed & (bound - 1) if bound.bit_count() == 1 else mixed % bound


@dataclass(frozen=True)
class Positions(ComparedByValue):
    """Gives indices below `bound`. The first and the last are the largest that there can be."""

    bound: int
    last: int

    def __call__(self, position: torch.Tensor) -> torch.Tensor:
        values = noise(position, self.bound)
        values[position == 1] = 0
        values[(position == 0) | (position == self.last)] = self.bound - 1
        return values

    @property
    def limits(self) -> tuple[float, float] | None:
        """Returns the least and the greatest value, if all elements may have the same one."""
        return 0, self.bound - 1


@dataclass(frozen=True)
class DistinctPositions(Positions):
    """Gives distinct indices that are spread evenly, and taken from the two ends in turn."""

    def __call__(self, position: torch.Tensor) -> torch.Tensor:
        rank = torch.where(position % 2 == 0, position // 2, self.last - position // 2)
        return self.bound - 1 - rank * ((self.bound - 1) // max(self.last, 1))

    @property
    def limits(self) -> None:
        return None


@dataclass(frozen=True)
class ColumnOfPositions(ComparedByValue):
    """Rows whose other columns hold small whole numbers, as the boxes of a detector do."""

    positions: Positions
    column: int
    width: int

    def __call__(self, position: torch.Tensor) -> torch.Tensor:
        values = noise(position, _SMALL_COORDINATES)
        is_position = position % self.width == self.column
        values[is_position] = self.positions(position[is_position] // self.width)
        return values

    @property
    def bound(self) -> int:
        return self.positions.bound


@dataclass(frozen=True)
class Lengths(ComparedByValue):
    bound: int
    last: int

    def __call__(self, position: torch.Tensor) -> torch.Tensor:
        return Positions(self.bound, self.last)(position) + 1

    @property
    def limits(self) -> tuple[float, float]:
        return 1, self.bound


@dataclass(frozen=True)
class Offsets(ComparedByValue):
    """Gives the starts of short segments around one that has all the rest.

    Its length passes each boundary that the total passes, and so do the starts of those after it.
    """

    segments: int
    total: int

    def __call__(self, position: torch.Tensor) -> torch.Tensor:
        count, total = self.segments, self.total
        if total < count:
            # The first and the last are not empty, so a grid's corners reach both ends of the data.
            return torch.where(position < count, position.clamp(max=max(total - 1, 0)), total)
        step = min(total // count, _SHORT_SEGMENT)
        uneven = (position % 3) * (position < count) * (step > 2)
        late = total - (count - position) * step
        return torch.where(2 * position < count, position * step, late) + uneven

    @property
    def pieces(self) -> tuple[int, tuple[int, ...]]:
        """Returns a period over which the values rise evenly, and the positions at which that
        changes.
        """
        count, total = self.segments, self.total
        if total < count:
            return 1, (max(total - 1, 0), count)
        return 3, ((count + 1) // 2, count)


@dataclass(frozen=True)
class Given(ComparedByValue):
    values: tuple[int | float, ...]

    def __call__(self, position: torch.Tensor) -> torch.Tensor:
        is_real = any(isinstance(each, float) for each in self.values)
        return torch.tensor(self.values, dtype=torch.float64 if is_real else torch.int64)[position]


@dataclass(frozen=True)
class Uniform(ComparedByValue):
    low: int | float
    high: int | float
    is_whole: bool
    # As for positions: wherever this is equal, any slice of the values suits another size.
    bound = 0

    def __call__(self, position: torch.Tensor) -> torch.Tensor:
        if self.is_whole:
            return noise(position, int(self.high) - int(self.low) + 1) + int(self.low)
        share = noise(position, 2**24).double() / 2**24
        return self.low + (share * (self.high - self.low) if self.high > self.low else 0 * share)

    @property
    def limits(self) -> tuple[float, float]:
        return self.low, self.high
